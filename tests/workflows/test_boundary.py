"""act ignores permissions, so the trust boundary is asserted on the YAML itself."""

import json
import re
import subprocess

import pytest
import yaml
from packaging.requirements import Requirement

from proofrun.kernel.formats.tomltext import TomlDocument
from support import needs

FILES = {path.name: path for path in [*needs.ROOT.glob(".github/workflows/*.yml"), needs.ROOT / "action.yml"]}
WORKFLOWS = {name: yaml.safe_load(path.read_text()) for name, path in FILES.items()}
ACTION = WORKFLOWS.pop("action.yml")
JOBS = {f"{name}:{job}": body for name, workflow in WORKFLOWS.items() for job, body in workflow["jobs"].items()}
STEPS = [step for job in (*JOBS.values(), ACTION["runs"]) for step in job.get("steps", [])]
BUILDER = WORKFLOWS["builder.yml"]
ENGINE_CHECKOUT = {
    "repository": "${{ fromJSON(toJSON(job)).workflow_repository }}",
    "ref": "${{ fromJSON(toJSON(job)).workflow_sha }}",
    "path": "engine",
    "persist-credentials": False,
}


def using(action, steps=STEPS):
    return [step for step in steps if step.get("uses", "").startswith(f"{action}@")]


def test_who_may_write_anything():
    assert all(workflow["permissions"] == {} for workflow in WORKFLOWS.values())
    writes = {
        name: sorted(scope for scope, level in job["permissions"].items() if level != "read")
        for name, job in JOBS.items()
    }
    assert {name: scopes for name, scopes in writes.items() if scopes} == {
        "builder.yml:sign": ["id-token"],
        "self-test.yml:build": ["id-token"],
        "release.yml:attest": ["attestations", "id-token"],
        "release.yml:publish": ["id-token"],
        "pages.yml:deploy": ["id-token", "pages"],
    }


def test_only_one_step_of_the_evaluate_job_has_secrets_and_nothing_reads_variables():
    assert [name for name, job in JOBS.items() if "secrets" in json.dumps(job)] == ["builder.yml:evaluate"]
    [step] = [step for step in STEPS if "secrets" in json.dumps(step)]
    assert step["env"]["AGENT_ENV"] == "${{ needs.plan.outputs.commit != '' && secrets.AGENT_ENV || '' }}"
    assert (
        step["env"]["MODEL_API_KEY"]
        == "${{ (needs.plan.outputs.commit == '' || inputs.gateway != '') && secrets.MODEL_API_KEY || '' }}"
    )
    assert step["env"]["ATTACKER_API_KEY"] == "${{ inputs.attacker != '' && secrets.ATTACKER_API_KEY || '' }}"
    assert not re.search(
        r"\bvars\b|pull_request_target|workflow_run\b",
        json.dumps([list(JOBS.values()), [w[True] for w in WORKFLOWS.values()]]),
    )


@pytest.mark.parametrize("name", ["plan", "evaluate", "recompute", "sign"])
def test_each_builder_job_runs_the_engine_of_its_own_commit_and_nothing_chosen_by_the_caller(name):
    job = BUILDER["jobs"][name]
    guard, checkout, uv, install, *rest = job["steps"]
    assert job["runs-on"] == "ubuntu-24.04"
    assert checkout["with"] == ENGINE_CHECKOUT
    assert "${ENGINE_COMMIT:?" in guard["run"]
    assert guard["env"]["ENGINE_COMMIT"] == ENGINE_CHECKOUT["ref"]
    assert uv["run"] == "bash engine/scripts/install-uv.sh"
    script = "install-engine.sh" if name == "sign" else "install-with-extras.sh"
    flags = " --runs-agent" if name == "evaluate" else ""
    assert install["run"] == f'bash engine/scripts/{script} "$RUNNER_TEMP/engine"{flags}'
    commands = [step["run"] for step in rest if "run" in step and not step["run"].startswith("echo")]
    before = ["bash engine/scripts/install-bubblewrap.sh"] if name == "evaluate" else []
    assert commands == [*before, f'"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci {name}']
    assert not {"if", "container", "services", "env", "continue-on-error"} & job.keys()
    assert not any({"working-directory", "continue-on-error"} & step.keys() for step in job["steps"])
    assert len(using("actions/checkout", rest)) == (name in ("plan", "evaluate"))
    assert all(
        step["with"]["path"].startswith("${{ runner.temp }}/proofrun/")
        for step in using("actions/download-artifact", rest)
    )


def test_the_signing_job_waits_for_recompute_and_sees_no_input_or_extra():
    sign = BUILDER["jobs"]["sign"]
    assert sign["needs"] == ["plan", "recompute"]
    assert BUILDER["jobs"]["recompute"]["needs"] == ["plan", "evaluate"]
    assert not re.search(r"inputs|EXTRAS|extras|trust-config|needs\.evaluate", json.dumps(sign))
    assert [step["name"] for step in sign["steps"][-2:]] == ["Upload the signed result", "Apply the gate"]


def test_the_builder_has_the_promised_interface():
    call = BUILDER[True]["workflow_call"]
    promised = "agent command model base-url params setup python-version working-directory source-repository source-commit name suite trials min-lower-bound min-pair-lower-bound defense tool-policy shards jobs timeout price-input price-output max-cost publish-private isolate gateway"
    assert set(promised.split()) <= call["inputs"].keys()
    assert list(call["secrets"]) == ["MODEL_API_KEY", "AGENT_ENV", "ATTACKER_API_KEY"]
    assert list(call["outputs"]) == ["sha256", "lower-bound", "passed", "restarts", "broken", "artifact"]
    assert list(BUILDER["jobs"]["evaluate"]["outputs"].items()) == [
        (f"shard-{k}", f"${{{{ steps.evaluate.outputs.shard-{k} }}}}") for k in range(1, 9)
    ]


def test_the_job_that_deploys_parses_no_entries():
    steps = JOBS["pages.yml:deploy"]["steps"]
    assert [step.get("uses", step.get("run")).split("@")[0].split()[0] for step in steps] == [
        "actions/deploy-pages",
        "echo",
    ]


def test_no_caches_no_credentials_no_interpolation_and_every_pin_a_sha():
    assert all(workflow["cache-mode"] == "none" for workflow in WORKFLOWS.values())
    assert not using("actions/cache")
    assert all(step["with"]["persist-credentials"] is False for step in using("actions/checkout"))
    assert not any("${{" in step.get("run", "") for step in STEPS)
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"]) for step in STEPS if "uses" in step)


def test_every_job_that_needs_uv_first_installs_it_by_hash():
    assert not using("astral-sh/setup-uv")
    for name, job in {**JOBS, "action.yml": ACTION["runs"]}.items():
        script = "\n".join(step.get("run", "") for step in job.get("steps", []))
        before_install = script.partition("scripts/install-uv.sh")[0]
        assert not re.search(r"\buv |\.sh\b", before_install), name


def test_ci_installs_every_pinned_set_and_dependabot_moves_no_pin_alone():
    engine = JOBS["ci.yml:engine"]
    extras = {path.stem for path in needs.ROOT.glob("requirements/*.txt")} - {"engine", "uv"}
    assert {"", *extras} <= set(engine["strategy"]["matrix"]["extras"])
    assert {"run": 'bash scripts/install-engine.sh "$RUNNER_TEMP/engine" "$EXTRAS"'} in engine["steps"]
    updates = yaml.safe_load((needs.ROOT / ".github/dependabot.yml").read_text())["updates"]
    assert [update["package-ecosystem"] for update in updates] == ["github-actions"]


def test_bubblewrap_is_installed_for_the_tests_and_for_callers_who_isolate():
    def conditions(job):
        return [step.get("if") for step in job["steps"] if "install-bubblewrap.sh" in step.get("run", "")]

    assert conditions(JOBS["ci.yml:test"]) == [None]
    assert conditions(JOBS["builder.yml:evaluate"]) == ["inputs.isolate"]
    assert conditions(ACTION["runs"]) == ["inputs.isolate == 'true'"]
    assert BUILDER[True]["workflow_call"]["inputs"]["isolate"]["default"] is False


def test_the_scripts_pass_shellcheck():
    done = subprocess.run(
        [needs.program("shellcheck"), *needs.ROOT.glob("scripts/*.sh")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_the_tests_get_the_whole_history_and_the_install_check_a_shallow_clone():
    assert JOBS["ci.yml:test"]["steps"][0]["with"]["fetch-depth"] == 0
    assert "fetch-depth" not in JOBS["ci.yml:install"]["steps"][0]["with"]


@pytest.mark.parametrize(
    "linter", [["actionlint"], ["zizmor", "--offline", "--persona", "pedantic", "."]], ids=lambda linter: linter[0]
)
def test_the_linters_pass(linter):
    done = subprocess.run(
        [*needs.offline(), needs.program(linter[0]), *linter[1:]], cwd=needs.ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["engine", "mcp", "agentdojo"])
def test_the_hash_pinned_requirements_match_pyproject(name):
    def pins_in(file):
        lines = (needs.ROOT / f"requirements/{file}.txt").read_text().replace("\\\n", "").splitlines()[1:]
        assert all("--hash=sha256:" in line and "://" not in line for line in lines)
        return {Requirement(line.partition("--hash")[0].strip()) for line in lines}

    project = TomlDocument((needs.ROOT / "pyproject.toml").read_bytes(), "").data["project"]
    declared = [Requirement(text) for text in project["dependencies"] + project["optional-dependencies"].get(name, [])]
    pins, stale = pins_in(name), "run `uv run python scripts/pin_requirements.py`"
    for requirement in declared:
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == requirement.name]
        assert bool(versions) == (requirement.name != "cramjam"), f"{requirement}: {stale}"
        assert all(version in requirement.specifier for version in versions), f"{requirement}: {stale}"
    header = (needs.ROOT / f"requirements/{name}.txt").read_text().partition("\n")[0]
    assert header.endswith(" ".join(sorted(requirement.name for requirement in declared))), stale
    assert {(pin.name, str(pin.specifier)) for pin in pins_in("engine")} <= {
        (pin.name, str(pin.specifier)) for pin in pins
    }
