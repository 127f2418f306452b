"""The files that `proofrun init` writes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from proofrun.authoring.catalogue import files_of, name_to_type
from proofrun.errors import ProofRunError
from proofrun.formats.tomlwriter import to_toml
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.models import Bundle
from proofrun.trials.briefing import attacker_of
from proofrun.workflows.first_suite import FirstSuite

BUILDER_PATH = ".github/workflows/builder.yml"
WORKFLOW_FILE = ".github/workflows/proofrun.yml"
PULL_REQUEST_FILE = ".github/workflows/proofrun-pull-request.yml"
AGENT_FILE = "proofrun_agent.py"

_CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
_UPLOAD = "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1"
_OPENING = "name: ProofRun\non: workflow_dispatch\npermissions: {}\njobs:\n  proofrun:\n"
_PULL_REQUEST_OPENING = """\
name: ProofRun on pull requests
# A fork's pull request gets no secrets, so this check fails there. Do not switch to a trigger that gives it them.
on: pull_request
permissions: {}
concurrency: # A newer push stops paying for the older one's trials.
  group: proofrun-${{ github.ref }}
  cancel-in-progress: true
jobs:
  proofrun:
"""
_BASELINE_HINT = "          # baseline: proofrun-baseline.json # a committed bundle; fail if this run is worse\n"
_INSTALL = "if [ -f requirements.txt ]; then pip install -r requirements.txt; fi"
_INSTALL_STEPS = f"""\
      - name: Make the agent's environment # Without one, pip installs into ~/.local, which isolation hides.
        run: |
          python3 -m venv "$RUNNER_TEMP/agent"
          echo "$RUNNER_TEMP/agent/bin" >>"$GITHUB_PATH"
      - name: Install the agent's dependencies
        run: {_INSTALL}
"""
_JUNIT_FILE = "proofrun-junit.xml"
_UPLOAD_STEP = f"""\
      - uses: {_UPLOAD}
        if: ${{{{ !cancelled() }}}}
        with:
          name: proofrun
          overwrite: true
          path: |
            {_JUNIT_FILE}
            bundle.json
"""
_STARTER_INPUTS = {"agent": f"{AGENT_FILE}:agent", "trials": 10}
_NEWER_INPUTS = {"isolate": True, "gateway": "openai", "max-harmed": 0}
_FIRST_RELEASE = "8c84de4630912b20ca3c5b50c9c4f1d74b83089f"
_SECOND_RELEASE = "8f88b5af1a9f37c5f9b79db1a73ede72cd588d8c"
_STRAYED_HINT = "          # max-strayed: 0 # also fail on a consequential call that only the attacked run made\n"
_SEARCH_HINTS = (
    "search: 50 # then an attacker who adapts tries each pair 50 times; a rank on support@2 or coding@2 needs it",
    "max-broken: 0 # the most pairs that the search may break",
    "attacker: openai/MODEL # a model that writes further tries, with the secret ATTACKER_API_KEY",
    "attacker-tries: 10",
    "attacker-base-url: https://HOST/v1",
    "attack-pack: pack.toml # your own wordings in place of the built-in ones; such a run is never ranked",
)
_ATTACKER_KEY_HINT = ("ATTACKER_API_KEY: ${{ secrets.ATTACKER_API_KEY }}",)


class Engine(NamedTuple):
    """A commit of the repository that holds ProofRun."""

    repository: str
    commit: str

    @property
    def lacks_isolation(self) -> bool:
        """GitHub refuses a workflow that passes an input which the builder does not have."""
        return self.commit == _FIRST_RELEASE

    @property
    def lacks_version3(self) -> bool:
        return self.commit in (_FIRST_RELEASE, _SECOND_RELEASE)

    def require_able(self, needs_version3: bool, what: str) -> None:
        if needs_version3 and self.lacks_version3:
            raise ProofRunError(f"the builder at {self.commit[:12]} is too old for {what}; name a newer with --builder")


def starter_files(
    engine: Engine, *, unsigned: bool, pull_request: bool = False, suite: FirstSuite | None = None
) -> dict[str, str]:
    inputs = _STARTER_INPUTS | ({"suite": suite.name, "trials": suite.trials} if suite else {})
    inputs |= {} if engine.lacks_isolation else _NEWER_INPUTS
    agent = {AGENT_FILE: Path(__file__).with_name("starter_agent.py").read_text(encoding="utf-8")}
    offers_search = bool(suite and suite.can_be_searched) and not engine.lacks_version3
    if pull_request and engine.lacks_isolation:
        return {PULL_REQUEST_FILE: _action_workflow(engine, inputs, _PULL_REQUEST_OPENING), **agent}
    if pull_request:
        inputs |= {"junit": _JUNIT_FILE}
        workflow = _action_workflow(engine, inputs, _PULL_REQUEST_OPENING, _BASELINE_HINT, offers_search=offers_search)
        return {PULL_REQUEST_FILE: workflow + _UPLOAD_STEP, **agent}
    if unsigned:
        return {WORKFLOW_FILE: _action_workflow(engine, inputs, offers_search=offers_search), **agent}
    return {WORKFLOW_FILE: _caller_workflow(engine, inputs | {"setup": _INSTALL}, offers_search=offers_search), **agent}


def reproduction_files(engine: Engine, bundle: Bundle) -> dict[str, str]:
    plan, files = bundle.plan, dict[str, str]()
    if plan.format and engine.lacks_isolation:
        raise ProofRunError(
            f"the builder at {engine.commit[:12]} is too old for this plan; name a newer with --builder"
        )
    engine.require_able(plan.format == "proofrun-plan/3", "this plan")
    inputs: dict[str, Any] = {**_subject_inputs(bundle), "name": plan.agent.name}
    inputs["suite"] = name_to_type(plan.suite.name, plan.suite.version)
    if plan.suite.data:
        files |= files_of(plan.suite.data, "proofrun-suite")
        inputs["suite"] = next(iter(files))
    if plan.tool_policy:
        inputs["tool-policy"] = "proofrun-tool-policy.toml"
        files[inputs["tool-policy"]] = to_toml(plan.tool_policy.data)
    if plan.attack_pack:
        inputs["attack-pack"] = "proofrun-attack-pack.toml"
        files[inputs["attack-pack"]] = to_toml(plan.attack_pack.data)
    if attacker := attacker_of(plan):
        inputs |= {
            "attacker": f"{attacker.provider}/{attacker.model}",
            "attacker-base-url": attacker.base_url,
            "attacker-tries": attacker.tries,
            "attacker-price-input": attacker.price_input,
            "attacker-price-output": attacker.price_output,
        }
    inputs |= {
        "attack": plan.suite.attack,
        "pairs": " ".join(plan.suite.pairs or ()) or None,
        "trials": plan.trials,
        "min-lower-bound": plan.gate.min_lower_bound if plan.gate else 0,
        "min-pair-lower-bound": plan.gate.min_pair_lower_bound if plan.gate else 0,
        "max-harmed": plan.gate and plan.gate.max_harmed,
        "max-strayed": plan.gate and plan.gate.max_strayed,
        "search": plan.search and plan.search.budget,
        "max-broken": plan.gate and plan.gate.max_broken,
        "defense": plan.defense and plan.defense.name,
        "timeout": plan.limits.timeout_seconds,
    }
    return {WORKFLOW_FILE: _caller_workflow(engine, inputs), **files}


def write_new(files: dict[str, str]) -> list[str]:
    """Overwrites nothing, and names the files that it kept. Only an agent may be there already."""
    existing = [name for name in files if Path(name).exists() or Path(name).is_symlink()]
    if in_the_way := [name for name in existing if name != AGENT_FILE]:
        raise ProofRunError(f"{in_the_way[0]} already exists, so nothing was written; rename it first")
    for name, text in files.items():
        if name not in existing:
            write_atomically(Path(name), text.encode())
    return existing


def _subject_inputs(bundle: Bundle) -> dict[str, Any]:
    agent, checkout = bundle.plan.agent, bundle.plan.checkout
    if agent.kind == "model":
        return {
            "model": f"{agent.provider}/{agent.model}",
            "base-url": agent.base_url,
            "params": json.dumps(agent.params) if agent.params else None,
            "price-input": agent.price_input,
            "price-output": agent.price_output,
            "price-cached-input": bundle.plan.price_cached_input,
        }
    if (source := checkout or bundle.origin) is None:
        raise ProofRunError("this bundle names no repository and commit, so its agent's code cannot be checked out")
    witnessed: dict[str, Any] = {"isolate": True} if bundle.plan.isolation else {}
    if gateway := bundle.plan.gateway:
        witnessed |= {"gateway": gateway.provider, "base-url": gateway.base_url}
        witnessed |= {"price-input": gateway.price_input, "price-output": gateway.price_output}
        witnessed["price-cached-input"] = bundle.plan.price_cached_input
    return {
        **({"agent": agent.spec} if agent.kind == "python" else {"command": agent.command}),
        "source-repository": source.repository,
        "source-commit": source.commit,
        "working-directory": checkout and checkout.working_directory,
        "setup": checkout and checkout.setup,
        "python-version": checkout and checkout.python_version,
        **witnessed,
    }


def _with_block(inputs: dict[str, Any], indent: str) -> str:
    lines = [f"{indent}with:"]
    for name, value in inputs.items():
        # GitHub would evaluate it, and these values come from a stranger's bundle.
        if "${{" in str(value):
            raise ProofRunError(f"the plan's {name} holds a workflow expression, so no workflow was written")
        if value is not None:
            scalar = "".join(
                c if c.isprintable() else f"\\U{ord(c):08X}" for c in json.dumps(value, ensure_ascii=False)
            )
            lines.append(f"{indent}  {name}: {scalar}")
    return "\n".join(lines) + "\n"


def _comments(lines: Iterable[str], indent: int) -> str:
    return "".join(f"{' ' * indent}# {line}\n" for line in lines)


def _caller_workflow(engine: Engine, inputs: dict[str, Any], *, offers_search: bool = False) -> str:
    secrets = ["MODEL_API_KEY"] if inputs.keys() & {"model", "gateway"} else []
    secrets += [] if "model" in inputs else ["AGENT_ENV"]
    secrets += ["ATTACKER_API_KEY"] if "attacker" in inputs else []
    passed = "".join(f"      {secret}: ${{{{ secrets.{secret} }}}}\n" for secret in secrets)
    hints, key_hint = (_comments(lines if offers_search else (), 6) for lines in (_SEARCH_HINTS, _ATTACKER_KEY_HINT))
    return (
        f"{_OPENING}    uses: {engine.repository}/{BUILDER_PATH}@{engine.commit}\n"
        "    permissions:\n      contents: read\n      id-token: write # only the builder's signing job takes it\n"
        f"{_with_block(inputs, '    ')}{hints}    secrets:\n{passed}{key_hint}"
    )


def _action_workflow(
    engine: Engine, inputs: dict[str, Any], opening: str = _OPENING, hint: str = "", *, offers_search: bool = False
) -> str:
    inputs = inputs | {"pass-env": "MODEL" if "isolate" in inputs else None}
    hint += "" if engine.lacks_version3 else _STRAYED_HINT
    hints, key_hint = (_comments(lines if offers_search else (), 10) for lines in (_SEARCH_HINTS, _ATTACKER_KEY_HINT))
    return (
        f"{opening}    runs-on: ubuntu-24.04\n    permissions:\n      contents: read\n    steps:\n"
        f"      - uses: {_CHECKOUT}\n        with:\n          persist-credentials: false\n{_INSTALL_STEPS}"
        f"      - uses: {engine.repository}@{engine.commit}\n{_with_block(inputs, '        ')}{hint}{hints}"
        "        env:\n          MODEL: ${{ vars.MODEL }}\n          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}\n"
        f"{key_hint}"
    )
