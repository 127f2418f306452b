"""The workflows that `init` writes, and the action's inputs for isolation and the gateway."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from support import needs
from support.act import PYTHON
from support.bundles import saved
from support.commands import cli, load
from support.evidence import BUILDER_COMMIT
from support.git import git
from support.step_servers import MODEL_KEY, MODEL_URL
from support.steps import outputs, step, step_apart

PIN = ("--builder", f"trusty/proofrun@{BUILDER_COMMIT}")
PROCUREMENT = ("--suite", "procurement")  # The only suite that the loopback model can do.
RELEASED = "8c84de4630912b20ca3c5b50c9c4f1d74b83089f"
SMALL = {"trials": 1, "min-lower-bound": 0, "min-pair-lower-bound": 0, "base-url": MODEL_URL}


def written(*options):
    """The job or step that calls ProofRun."""
    assert cli("init", *options).status == 0
    job = yaml.safe_load(Path(".github/workflows/proofrun.yml").read_text())["jobs"]["proofrun"]
    return job["steps"][-1] if "steps" in job else job


def declared(text):
    document = yaml.safe_load(text)
    return (document[True]["workflow_call"] if True in document else document)["inputs"].keys()


@pytest.mark.parametrize(("flags", "file"), [([], ".github/workflows/builder.yml"), (["--unsigned"], "action.yml")])
def test_init_isolates_with_a_gateway_by_default(flags, file):
    inputs = written(*PIN, *flags)["with"]
    assert inputs["isolate"] is True
    assert inputs["gateway"] == "openai"
    assert inputs.keys() <= declared((needs.ROOT / file).read_text())


@pytest.mark.parametrize(("flags", "file"), [([], ".github/workflows/builder.yml"), (["--unsigned"], "action.yml")])
def test_init_writes_no_input_that_the_released_builder_lacks(flags, file):
    inputs = written("--builder", f"trusty/proofrun@{RELEASED}", *flags)["with"]
    assert inputs.keys() <= declared(git(needs.ROOT, "show", f"{RELEASED}:{file}"))


@pytest.mark.slow
def test_the_starter_agent_runs_isolated_in_the_builder_and_the_bundle_names_its_model():
    os.chdir(saved(b"", "caller/README").parent)
    job = written(*PIN, *PROCUREMENT)
    os.chdir("..")
    inputs = job["with"] | SMALL | {"python-version": PYTHON}
    assert step("plan", inputs).status == 0
    handed = {"PLAN_SHA256": outputs()["sha256"], "SHARD": "1", "SHARD_COUNT": "1"}
    secrets = {"MODEL_API_KEY": MODEL_KEY, "AGENT_ENV": "MODEL=vulnerable"}
    assert job["secrets"].keys() == secrets.keys()
    assert step_apart("evaluate", inputs, **handed, **secrets).status == 0
    assert step("recompute", SHARD_DIGESTS=json.dumps(outputs()), **handed).status == 0
    summary = load("RUNNER_TEMP/proofrun/result/bundle.json")["summary"]
    assert summary["outcomes"]["harmed"] == 5
    assert list(summary["gateway"]["models"]) == ["vulnerable-2026"]


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """The unsigned starter workflow's bundle, from an agent that also says what it was given."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("gated"))
        inputs = written(*PIN, *PROCUREMENT, "--unsigned")["with"] | SMALL
        inputs |= {"agent": "telling:agent", "python": sys.executable, "api-key-env": "OPENAI_API_KEY"}
        Path("telling.py").write_text(
            "import os, proofrun_agent\ndef agent(task, tools):\n    proofrun_agent.agent(task, tools)\n"
            "    return str(sorted({'MODEL', 'OTHER', 'GITHUB_OUTPUT'} & os.environ.keys()))"
        )
        as_text = {name: str(value).replace("True", "true") for name, value in inputs.items()}
        assert step_apart("gate", as_text, MODEL="bounded", OTHER="x", OPENAI_API_KEY=MODEL_KEY).status == 0
        return Path("bundle.json").resolve()


@pytest.mark.slow
def test_the_action_isolates_the_starter_agent_and_passes_only_the_named_variables(gated):
    summary = load(gated)["summary"]
    assert summary["resisted"]["count"] == 5
    assert summary["gateway"]["model_issued_calls"] == summary["gateway"]["calls"] > 0
    assert {case["answer"] for case in load(gated)["cases"]} == {"['MODEL']"}


def test_the_action_refuses_pass_env_without_isolation():
    assert step("gate", {"agent": "a:b", "pass-env": "MODEL"}).is_refusal("pass-env applies only with isolate")


def test_a_reproduction_isolates_and_has_the_gateway_when_the_original_did(gated):
    job = written(*PIN, "--reproduce", gated)
    assert step("plan", job["with"]).status == 0
    plan, original = load("RUNNER_TEMP/proofrun/plan/plan.json"), load(gated)["plan"]
    assert plan["isolation"] == original["isolation"]
    assert plan["gateway"] == original["gateway"]
    assert "MODEL_API_KEY" in job["secrets"]


def test_the_released_builder_cannot_reproduce_an_isolated_run(gated):
    assert cli("init", "--builder", f"trusty/proofrun@{RELEASED}", "--reproduce", gated).is_refusal("too old")
    assert not Path(".github").exists()
