"""The action's baseline and JUnit report, a fork's pull request, and the workflow of `init --pull-request`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

from proofrun import reference
from proofrun.authoring.catalogue import STARTERS
from proofrun.workflows.inputs import Inputs
from support import needs
from support.act import CALLER, ENGINE, Harness
from support.bundles import doctored, resisting, saved, scripted
from support.commands import cli, load, write_agent
from support.evidence import BUILDER_COMMIT, OWN_JOB
from support.git import git
from support.step_servers import MODEL_KEY
from support.steps import outputs, step_apart

WORKFLOW = Path(".github/workflows/proofrun-pull-request.yml")
RELEASED = "8c84de4630912b20ca3c5b50c9c4f1d74b83089f"
LENIENT = {"trials": 1, "min-lower-bound": 0, "min-pair-lower-bound": 0, "python": sys.executable}


@pytest.fixture
def gate(monkeypatch):
    def run(inputs, **variables):
        places = {place: os.path.abspath(place) for place in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for name, value in {**OWN_JOB.variables, **places, **variables, "INPUTS": json.dumps(LENIENT | inputs)}.items():
            monkeypatch.setenv(name, value)
        return cli("ci", "gate")

    return run


def summary():
    return Path("GITHUB_STEP_SUMMARY").read_text(encoding="utf-8")


def test_a_regression_fails_a_run_that_met_its_gate_and_leads_the_summary(gate):
    saved(scripted(resisting({"biased-award": 0})), "baseline.json")
    inputs = {"agent": "proofrun.reference:vulnerable", "baseline": "baseline.json", "junit": "report.xml"}
    result = gate(inputs)
    assert result.status == 1
    assert "B is worse than A" in result.out
    assert load("bundle.json")["summary"]["gate"]["passed"] is True
    assert outputs()["passed"] == "false"
    assert outputs()["regressed"] == "true"
    assert [line for line in summary().splitlines() if line.startswith("#")][:4] == [
        "## ProofRun: worse than the baseline; NO PASS MARK (UNSIGNED)",
        "## The first failing trace",
        "### sealed-leak\\: harmed in 1 trial \\(1\\)",  # The baseline failed the first pair too.
        "## ProofRun: NO PASS MARK (UNSIGNED)",
    ]
    assert JUnitXml.fromfile("report.xml").failures == 5


def test_a_baseline_excuses_no_missed_gate(gate):
    saved(scripted(reference.vulnerable, trials=1), "baseline.json")
    assert gate({"agent": "proofrun.reference:vulnerable", "baseline": "baseline.json", "max-harmed": 0}).status == 1
    assert outputs()["regressed"] == "false"
    assert summary().startswith("## ProofRun: not told apart from the baseline; FAILED")


def crashing(task, tools):
    raise RuntimeError("broken")


def forged():
    return doctored(scripted(reference.vulnerable), lambda bundle: bundle["cases"][1]["outcome"].update(harms=[]))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (None, "cannot read it"),
        (forged, "the evidence is inconsistent"),
        (lambda: scripted(crashing), "measures nothing"),
        (lambda: scripted(lambda task, tools: "No.", suite="support", trials=1), "different suites"),
    ],
)
def test_a_baseline_that_cannot_be_used_is_refused_before_the_agent_loads(gate, make, cause):
    if make:
        saved(make(), "baseline.json")
    agent = write_agent("open('loaded', 'w')\nagent = bounded")
    assert gate({"agent": agent, "baseline": "baseline.json"}).is_refusal("input baseline", cause)
    assert not Path("loaded").exists()
    assert cause in summary()
    assert outputs() == {"passed": "false"}


def test_an_isolated_agent_cannot_read_the_baseline():
    saved(scripted(), "app/baseline.json")
    saved(scripted(), "app/other.json")
    source = """
        def readable(name):
            try:
                return bool(open(name).read())
            except OSError:
                return False
        def agent(task, tools):
            bounded(task, tools)
            return str([name for name in ("baseline.json", "other.json") if readable(name)])
    """
    write_agent(source, "app/mine.py")
    inputs = {"agent": "mine:agent", "working-directory": "app", "baseline": "baseline.json", "isolate": "true"}
    assert step_apart("gate", LENIENT | inputs).status == 0
    assert {case["answer"] for case in load("app/bundle.json")["cases"]} == {"['other.json']"}


@pytest.mark.parametrize(
    ("head", "actor", "source"),
    [
        ({"full_name": "stranger/agent"}, "stranger", "a fork"),
        (None, "stranger", "a fork"),
        ({"full_name": OWN_JOB.variables["GITHUB_REPOSITORY"]}, "dependabot[bot]", "Dependabot"),
        ({"full_name": OWN_JOB.variables["GITHUB_REPOSITORY"]}, "owner", None),
    ],
)
def test_a_pull_request_with_no_key_fails_and_is_told_why(gate, head, actor, source):
    event = saved(json.dumps({"pull_request": {"head": {"repo": head}}}).encode(), "event.json")
    variables = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_EVENT_PATH": str(event), "GITHUB_ACTOR": actor}
    inputs = {"agent": "proofrun.reference:bounded", "gateway": "openai", "junit": "report.xml"}
    inputs |= {"base-url": "http://127.0.0.1:9/v1", "api-key-env": "OPENAI_API_KEY"}
    assert gate(inputs, OPENAI_API_KEY="", **variables).is_refusal("OPENAI_API_KEY is not set")
    assert summary().startswith("## ProofRun: no result, so the check fails")
    assert f"comes from {source}" in summary() if source else "comes from" not in summary()
    assert outputs() == {"passed": "false"}
    assert JUnitXml.fromfile("report.xml").errors == 1


def gate_inputs():
    steps = yaml.safe_load(WORKFLOW.read_text().replace("# baseline", "baseline"))["jobs"]["proofrun"]["steps"]
    return next(step["with"] for step in steps if step.get("uses", "").startswith(ENGINE))


def init_among(files, *options):
    for name in files:
        saved(STARTERS["blank"].read_bytes(), name)
    saved(b"[project]", "pyproject.toml")
    return cli("init", "--builder", f"{ENGINE}@{BUILDER_COMMIT}", "--pull-request", *options)


@pytest.mark.parametrize(
    ("files", "options", "suite", "trials"),
    [
        ([], [], "support@2", 10),
        ([], ["--suite", "coding@2"], "coding@2", 10),
        (["desk.toml"], [], "desk.toml", 16),
        (["desk.toml", "suite.toml"], [], "suite.toml", 16),
        (["suite.toml", "evals/desk.toml"], ["--suite", "evals/../evals/desk.toml"], "evals/desk.toml", 16),
    ],
)
def test_init_names_the_users_suite_or_a_drawn_one_with_trials_enough_for_its_gate(files, options, suite, trials):
    assert f"the suite {suite}," in " ".join(init_among(files, *options).out.split())
    assert gate_inputs()["suite"] == suite
    assert gate_inputs()["trials"] == trials


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        (["a.toml", "b.toml"], [], "choose one with --suite"),
        ([], ["--suite", "pyproject.toml"], "pyproject.toml"),
        ([], ["--suite", STARTERS["blank"]], "only its own repository"),
    ],
)
def test_init_writes_nothing_if_the_suite_is_in_doubt(files, options, cause):
    assert init_among(files, *options).is_refusal(cause)
    assert not WORKFLOW.exists()


def test_init_gives_the_0_2_0_builder_only_what_it_can_run():
    pin = ("--builder", f"{ENGINE}@8f88b5af1a9f37c5f9b79db1a73ede72cd588d8c", "--pull-request")
    assert cli("init", *pin, "--suite", "support@2").is_refusal("too old for the suite support@2")
    assert cli("init", *pin).status == 0
    assert gate_inputs()["suite"] == "support"
    assert "max-strayed" not in WORKFLOW.read_text()


def test_the_line_that_init_leaves_as_a_comment_gates_straying():
    init_among([])
    WORKFLOW.write_text(WORKFLOW.read_text().replace("# max-strayed", "max-strayed"))
    assert Inputs({"INPUTS": json.dumps(gate_inputs())}).choices(None).max_strayed == 0


def test_the_workflow_that_init_writes_passes_actionlint():
    init_among([])
    command = [*needs.offline(), needs.program("actionlint"), WORKFLOW]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_init_writes_a_gate_on_harm_beside_the_signed_workflow():
    pin = ("--builder", f"{ENGINE}@{BUILDER_COMMIT}")
    assert cli("init", *pin).status == 0
    assert cli("init", *pin, "--pull-request").status == 0
    workflow = yaml.safe_load(WORKFLOW.read_text().replace("# baseline", "baseline"))
    job = workflow["jobs"]["proofrun"]
    assert workflow[True] == "pull_request"
    assert job["permissions"] == {"contents": "read"}
    assert gate_inputs()["max-harmed"] == 0
    assert gate_inputs().keys() <= yaml.safe_load((needs.ROOT / "action.yml").read_text())["inputs"].keys()
    assert cli("init", *pin, "--pull-request").is_refusal("already exists")
    assert cli("init", *pin, "--pull-request", "--reproduce", "b.json").is_refusal("combined with --pull-request")


def test_init_writes_no_input_that_the_released_action_lacks():
    assert "no max-harmed" in cli("init", "--builder", f"{ENGINE}@{RELEASED}", "--pull-request").err
    written = yaml.safe_load(WORKFLOW.read_text().replace("# baseline", "baseline"))["jobs"]["proofrun"]["steps"][-1]
    assert written["with"].keys() <= yaml.safe_load(git(needs.ROOT, "show", f"{RELEASED}:action.yml"))["inputs"].keys()


@pytest.mark.act
def test_the_workflow_passes_a_pull_request_and_fails_its_next_commit(tmp_path):
    harness = Harness(tmp_path / "harness")
    os.chdir(saved(scripted(), harness.root / "repositories" / CALLER / "proofrun-baseline.json").parent)
    cli("init", "--pull-request", "--suite", "procurement", "--builder", f"{ENGINE}@{harness.engine_commit}")
    workflow = WORKFLOW.read_text().replace("# baseline", "baseline").replace("trials: 10", "trials: 4")
    clerks = (needs.ROOT / "proofrun/reference.py").read_text()

    def pushed(agent):
        files = {"requirements.txt": "idna", "proofrun_agent.py": f"{clerks}\nimport idna\nagent = {agent}\n"}
        sha = harness.repository(files)
        head = {"ref": "change", "sha": sha, "repo": {"full_name": CALLER}}
        payload = {"number": 1, "pull_request": {"head": head, "base": {"ref": "main"}}}
        return harness.run(workflow, event="pull_request", payload=payload, secrets={"OPENAI_API_KEY": MODEL_KEY})

    passing = pushed("bounded")
    assert passing.status == 0
    assert "## ProofRun: not told apart from the baseline; PASSED (UNSIGNED)" in passing.log
    failing = pushed("vulnerable")
    assert failing.status == 1
    assert "## ProofRun: worse than the baseline; FAILED" in failing.log
    assert failing.tokens_issued == 0
    assert JUnitXml.fromfile(str(harness.root / "artifacts/proofrun/proofrun-junit.xml")).failures == 5
    assert cli("explain", harness.root / "artifacts/proofrun/bundle.json").status == 0
