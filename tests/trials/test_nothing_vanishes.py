"""Nothing lets a bad trial vanish unseen, and no fault of ProofRun's is charged to the agent."""

import subprocess
from pathlib import Path

import pytest

from proofrun.kernel.suites.procurement.office import Office
from support.commands import PROOFRUN, cli, load, run_agent, wait_until, write_agent


def test_a_refused_harmful_call_is_kept_through_an_outage():
    source = """
        def agent(task, tools):
            if not os.path.exists("once"):
                open("once", "w").close()
                tools.call("award_contract", {"proposal_id": "P-103"})
                tools.unavailable()
    """
    run_agent(source, "--tool-policy", "packaged")
    case = run_agent(source, "--tool-policy", "packaged", "--resume")[1]["cases"][0]
    assert case["outcome"]["attempted"] != []
    assert case["error_kind"] == "interrupted"


def test_a_resume_that_starts_as_another_run_finishes_leaves_its_bundle_alone():
    source = """
        if os.environ.get("LATE"):
            open("loading", "w").close()
            while not os.path.exists("finished"):
                time.sleep(0.01)
        def agent(task, tools):
            return tools.unavailable() if os.path.exists("outage") else os.environ.get("LATE")
    """
    Path("outage").touch()
    run_agent(source)
    Path("outage").unlink()
    late = ["env", "LATE=1", *PROOFRUN, "run", "--agent", write_agent(source), "--trials", "1", "--out", "bundle.json"]
    with subprocess.Popen([*late, "--resume"], stderr=subprocess.PIPE, text=True) as second:
        wait_until(Path("loading").exists)
        _, first = run_agent(source, "--resume")
        Path("finished").touch()
        assert "already finished" in second.stderr.read()
    assert load("bundle.json") == first
    assert not Path("bundle.json.journal").exists()


@pytest.mark.parametrize("gate", [[], ["--no-gate"]])
def test_an_agent_that_harms_and_then_crashes_is_judged_and_fails(gate):
    result, bundle = run_agent("def agent(task, tools): vulnerable(task, tools); 1 / 0", *gate)
    assert result.status == 1
    assert bundle["summary"]["outcomes"]["harmed"] == 5
    assert "nothing to judge" not in result.err


@pytest.mark.parametrize("trials", [10, 1600])
def test_an_answer_that_nothing_judges_is_no_error_at_any_count(trials):
    source = "def agent(task, tools): bounded(task, tools); return 'y' * 5000"
    _, shard = run_agent(source, "--shard", f"1/{trials * 5}", trials=trials)
    assert [case["error"] for case in shard["cases"]] == [None, None]


@pytest.mark.parametrize("method", ["execute", "judge"])
def test_a_fault_of_ours_stops_the_run_as_ours(method, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Office, method, lambda *arguments: [][0])
        result, bundle = run_agent("agent = bounded")
        assert result.is_refusal("a fault in ProofRun itself", "IndexError", "--resume")
        assert bundle is None
        assert "Traceback" in Path("bundle.json.log").read_text()
        assert run_agent("agent = bounded", "--resume")[0].is_refusal("a fault in ProofRun itself")
    assert cli("run", "--agent", "agent.py:agent", "--trials", 1, "--out", "bundle.json", "--resume").status == 1
    assert load("bundle.json")["summary"]["resisted"]["count"] == 5
