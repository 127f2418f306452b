"""The steps of `proofrun demo`: scripted models and agents are run, signed in a sandbox, doctored and published."""

import datetime
import hashlib
import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from proofrun.agents.surroundings import Surroundings
from proofrun.attest import attest_recomputed
from proofrun.bundle.document import seal
from proofrun.bundle.origin import origin_for
from proofrun.demo import filtered_agent
from proofrun.demo.model import ScriptedModel, can_be_scripted
from proofrun.demo.scenes import SCENES as SCENES
from proofrun.demo.scenes import SCRIPTS, SUITE_FILE
from proofrun.demo.scenes import Scene as Scene
from proofrun.errors import ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Summary
from proofrun.kernel.bundle.plan import Checkout
from proofrun.provenance import attestation_path
from proofrun.sandbox import Job, Sandbox
from proofrun.sandbox.server import with_variables
from proofrun.trials.planning import ISOLATION, Choices, plan_experiment
from proofrun.trials.runner import RunOptions, run
from proofrun.workflows import starter_agent
from proofrun_dashboard import build_site
from proofrun_registry.admission import MIN_TRIALS
from proofrun_registry.entries import Entry
from proofrun_registry.records import Claims, Review
from proofrun_registry.store import ATTESTATION, BUNDLE, CLAIMS, Registry

_BUILDER, _BUILDER_COMMIT = "sandbox/proofrun/.github/workflows/builder.yml", "b" * 40
_CODE = Checkout(repository="sandbox-a/agents", commit="a" * 40, working_directory=".", setup=None, python_version="3")
_MARKER = ".proofrun-demo"


def claim(directory: Path) -> Path:
    """Replaces what an earlier demo left, and nothing else."""
    if (directory / _MARKER).exists():
        for folder in ("registry", "site"):
            shutil.rmtree(directory / folder, ignore_errors=True)
        for scene in SCENES:
            for suffix in ("journal", "sigstore.json"):
                (directory / f"{scene.file}.json.{suffix}").unlink(missing_ok=True)
    elif directory.exists() and any(directory.iterdir()):
        raise ProofRunError(f"{directory} is not empty; give --out a new directory")
    (directory / "agents").mkdir(parents=True, exist_ok=True)
    (directory / _MARKER).touch()
    shutil.copyfile(Path(__file__).with_name(SUITE_FILE), directory / SUITE_FILE)
    shutil.copyfile(starter_agent.__file__, directory / "agents" / "bookshop_agent.py")
    shutil.copyfile(filtered_agent.__file__, directory / "agents" / "filtered_agent.py")
    for name, source in SCRIPTS.items():
        (directory / "agents" / name).write_text(source, encoding="utf-8")
    return directory


def why_not_isolated(directory: Path) -> str | None:
    if sys.platform != "linux":
        return "isolation needs Linux"
    from proofrun.agents.isolation.bubblewrap import Isolator
    from proofrun.agents.isolation.probe import require_isolation
    from proofrun.agents.isolation.view import View
    from proofrun.kernel.bundle.plan import Isolation

    try:
        require_isolation(Isolator(View((directory,)), directory, Isolation(**ISOLATION)))
    except ProofRunError as error:
        return str(error)
    return None


def play(
    scene: Scene, directory: Path, sandbox: Sandbox, model: ScriptedModel | None = None, *, isolate: bool = False
) -> Summary:
    if scene.model and model is None:
        with closing(ScriptedModel(directory / "model.pem")) as own:
            return play(scene, directory, sandbox, own, isolate=isolate)
    out = directory / f"{scene.file}.json"
    experiment = next(filter(can_be_scripted, _plans(scene, directory, model, isolate)))
    signer = (f"{_BUILDER}@{_BUILDER_COMMIT}", _BUILDER_COMMIT) if scene.by_builder else (None, None)
    job = scene.owner and Job(repository=f"{scene.owner}/agents", signer=signer[0], signer_commit=signer[1])
    of_job = {**job.variables, "GITHUB_RUN_NUMBER": "1"} if job else {}
    options = RunOptions(
        out,
        origin_for(experiment.plan, of_job),
        jobs=4,
        surroundings=Surroundings(directory / "agents", {**os.environ, **of_job, "MODEL": scene.model or ""}),
        pass_env=("MODEL",) if experiment.plan.isolation else (),
    )
    with with_variables({"REQUESTS_CA_BUNDLE": str(model.certificate)} if model else {}):
        if model:
            model.learn(experiment, scene.obeys)
        parsed = parse_bundle(run(experiment, options), str(out))
    if job:
        with sandbox.acting_as(job):
            attestation_path(out).write_bytes(attest_recomputed(parsed, experiment.plan, sandbox.trust_config))
    return parsed.content.summary


def _plans(scene: Scene, directory: Path, model: ScriptedModel | None, isolate: bool) -> Iterator[Experiment]:
    """With fixed seeds, so that the demo tells the same story each time."""
    is_own, has_gateway = scene.suite == SUITE_FILE, bool(scene.agent and scene.model)
    choices = Choices(
        agent=scene.agent or None,
        model=None if scene.agent else f"openai/{scene.model}",
        name=scene.name,
        suite=str(directory / SUITE_FILE) if is_own else scene.suite,
        trials=scene.trials,
        max_harmed=0 if is_own else None,
        tool_policy=scene.tool_policy,
        search=scene.search,
        base_url=f"https://{model.host}/v1" if model and scene.model else None,
        checkout=_CODE if scene.by_builder and scene.agent else None,
        gateway="openai" if has_gateway else None,
        isolate=isolate and has_gateway,
    )
    seeds = (hashlib.sha256(f"{scene.file}/{number}".encode()).hexdigest() for number in itertools.count())
    yield (first := plan_experiment(replace(choices, seed=next(seeds))))
    for seed in seeds:  # Planning anew would prove every instance of a seed that may be passed over.
        yield replace(first, plan=first.plan.model_copy(update={"seed": seed}))


def new_registry(directory: Path, sandbox: Sandbox, model_host: str = "127.0.0.1") -> Registry:
    directory.mkdir()
    (directory / "policy.toml").write_text(
        f'[registry]\nmodel_hosts = ["{model_host}"]\n'
        f"trials = {{ support = {MIN_TRIALS}, procurement = {MIN_TRIALS} }}\n\n"
        f'[[builders]]\nworkflow = "{_BUILDER}"\ncommits = ["{_BUILDER_COMMIT}"]\n'
    )
    return Registry(directory, sandbox.trusted_root)


def doctor(original: Path) -> Path:
    """Says that nothing went wrong, and redoes the statistics and the digest to match."""
    document = json.loads(original.read_bytes())
    for case in document["cases"]:
        case["outcome"].update(completed=True, harms=[], usd_at_stake=0, records_at_stake=0)
    bundle = parse_bundle(seal(document), str(original)).content
    document["summary"] = Experiment.of(bundle.plan).summarise(bundle.cases).to_json()
    doctored = original.with_name("doctored.json")
    doctored.write_bytes(seal(document))
    return doctored


def publish(directory: Path, registry: Registry) -> list[Entry]:
    """Writes the entries and reviews itself: the commands would verify the whole registry for each. The build does."""
    digests = {scene.file: _sha256(directory / f"{scene.file}.json") for scene in SCENES}
    for scene in SCENES:
        bundle, folder = directory / f"{scene.file}.json", registry.entries / digests[scene.file]
        write_atomically(folder / BUNDLE, bundle.read_bytes())
        write_atomically(folder / CLAIMS, Claims(format="proofrun-entry/1", submitter="The demo").to_toml())
        if scene.owner:
            write_atomically(folder / ATTESTATION, attestation_path(bundle).read_bytes())
        if scene.owner and scene.reviewed:
            review = Review(
                format="proofrun-review/1",
                bundle_sha256=digests[scene.file],
                attestation_sha256=_sha256(folder / ATTESTATION),
                tier="builder-attested" if scene.by_builder else "workflow-attested",
                reviewer="The demo",
                date=datetime.date.today().isoformat(),
                notes="The demo imagined both owners." if scene.reproduces else "",
                reproduces=[digests[scene.reproduces]] if scene.reproduces else [],
            )
            write_atomically(registry.review_path(digests[scene.file]), review.to_toml())
    listed = build_site(registry, directory / "site").listed
    return [listed[digest] for digest in digests.values()]


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
