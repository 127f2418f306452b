"""The builder's first job: fixes the plan before any caller code runs."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from proofrun.errors import ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Origin
from proofrun.kernel.bundle.plan import Checkout
from proofrun.kernel.checks import names
from proofrun.kernel.formats.model import validate
from proofrun.trials.planning import plan_experiment
from proofrun.workflows.handover import MAX_SHARDS, PLAN_FILE
from proofrun.workflows.inputs import Inputs

DEFAULT_PYTHON = "3.12"
_CODE_INPUTS = ("setup", "python-version", "working-directory", "source-repository", "source-commit")
_WOULD_BE_PUBLISHED = (
    "this repository is private, or GitHub did not say that it is public. Signing puts these in Sigstore's public "
    "log for good: the repository's and owner's names and ids, the branch or tag, the commit, the workflow's path, "
    "the run's number, the bundle's digest, and the plan (the agent or model, its endpoint and parameters, and the "
    "set-up command). Set `publish-private: true` to accept that, or use the unsigned action: "
    "`proofrun init --unsigned`"
)


def fix_plan(
    environment: Mapping[str, str], origin: Origin, caller: Path, out: Path
) -> tuple[Experiment, dict[str, str]]:
    """Writes the plan into `out`, and gives the job's outputs."""
    inputs = Inputs(environment)
    if environment.get("REPOSITORY_IS_PRIVATE") != "false" and not inputs.flag("publish-private"):
        raise ProofRunError(_WOULD_BE_PUBLISHED)
    checkout = _checkout(inputs, origin)
    # Verdicts say that the builder drew the seed, so nothing that the caller gives may reach it.
    experiment = plan_experiment(replace(inputs.choices(caller), checkout=checkout, seed=None))
    shards = inputs.whole("shards", min(MAX_SHARDS, len(experiment.case_keys()) // 2)) or 1
    inputs.jobs()
    inputs.max_cost(experiment.plan)
    data = experiment.plan.to_bytes()
    write_atomically(out / PLAN_FILE, data)
    return experiment, {
        "sha256": hashlib.sha256(data).hexdigest(),
        # Random, because two calls in one run may have the very same inputs.
        "artifact": f"proofrun-{secrets.token_hex(8)}",
        "attempt": str(origin.run_attempt),
        "shards": str(list(range(1, shards + 1))),
        "shard-count": str(shards),
        "repository": checkout.repository if checkout else "",
        "commit": checkout.commit if checkout else "",
    }


def _checkout(inputs: Inputs, origin: Origin) -> Checkout | None:
    if inputs.text("model"):
        if name := next(filter(inputs.text, _CODE_INPUTS), None):
            raise ProofRunError(f"input {name} cannot be combined with model, since no caller code runs then")
        return None
    repository, commit = inputs.text("source-repository"), inputs.text("source-commit")
    if bool(repository) != bool(commit):
        raise ProofRunError("give both source-repository and source-commit, or neither")
    try:
        source = (names.repository(repository), names.commit(commit)) if repository and commit else None
    except ValueError as error:
        raise ProofRunError(f"inputs source-repository and source-commit: one {error}") from None
    described = {
        "repository": source[0] if source else origin.repository,
        "commit": source[1] if source else origin.commit,
        "working_directory": inputs.text("working-directory") or ".",
        "setup": inputs.text("setup"),
        "python_version": inputs.text("python-version") or DEFAULT_PYTHON,
    }
    # uv runs outside isolation, and would take a path as a program to run.
    if inputs.switch("isolate") and not re.fullmatch(r"3(\.[0-9]{1,3}){0,2}t?", str(described["python_version"])):
        raise ProofRunError("input python-version: with isolate, this must be a version number such as 3.12")
    return validate(Checkout, described, "the inputs")
