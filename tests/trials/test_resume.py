import json
import random
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import PROOFRUN, cli, load, process, run_agent, wait_until, write_agent

JOURNAL = Path("bundle.json.journal")
# It stalls at the call that the file `stall` numbers, counting across cases.
STALLING = """
    def agent(task, tools):
        with open("started", "a") as file:
            file.write(".")
        call = tools.call
        def counted(*arguments):
            result = call(*arguments)
            with open("calls", "a") as file:
                file.write(".")
            if os.path.exists("stall") and os.path.getsize("calls") >= int(open("stall").read()):
                open("stalled", "a").write(f"{os.getpid()} ")
                time.sleep(999)
            return result
        tools.call = counted
        if os.environ.get("GULLIBLE"):
            return vulnerable(task, tools)
        return None if task.seed % 3 == 0 else bounded(task, tools)
"""


def heed_ctrl_c():
    """A test run that was started in the background would pass on its deafness to SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def interrupted(at_call, signal_number=signal.SIGKILL, *options, trials=1):
    Path("stall").write_text(str(at_call))
    Path("stalled").write_text("")
    arguments = ["run", "--agent", write_agent(STALLING), "--trials", str(trials), "--out", "bundle.json", *options]
    with subprocess.Popen(
        [*PROOFRUN, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as running:
        wait_until(Path("stalled").read_text)
        running.send_signal(signal_number)
        errors = running.stderr.read()
    wait_until(lambda: not any(Path("/proc", pid).exists() for pid in Path("stalled").read_text().split()))
    Path("stall").unlink()
    return running.returncode, errors


def finished_in_journal():
    return sum('"finished"' in line for line in JOURNAL.read_text().splitlines())


def without_restarts(bundle):
    return [{**case, "restarts": 0} for case in bundle["cases"]], {**bundle["summary"], "restarts": 0}


@pytest.mark.slow
@pytest.mark.parametrize("at_call", random.Random(7).sample(range(1, 110), 20))
def test_a_killed_run_resumes_to_the_same_result_and_reruns_no_finished_case(at_call):
    interrupted(at_call, signal.SIGKILL, "--jobs", "2", trials=2)
    finished, started = finished_in_journal(), len(Path("started").read_text())
    _, resumed = run_agent(STALLING, "--resume", trials=2)
    assert len(Path("started").read_text()) - started == 20 - finished
    assert 1 <= resumed["summary"]["restarts"] <= 2
    assert not JOURNAL.exists()
    _, unbroken = run_agent(STALLING, "--jobs", 4, trials=2)
    assert without_restarts(resumed) == without_restarts(unbroken)
    assert len([count for count in unbroken["summary"]["outcomes"].values() if count]) == 2


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_130_and_a_torn_last_line_is_dropped(signal_number, monkeypatch):
    monkeypatch.setenv("GULLIBLE", "1")
    status, errors = interrupted(35, signal_number)
    assert status == 130
    assert "--resume" in errors
    assert "Traceback" not in errors
    assert finished_in_journal() == 3
    with JOURNAL.open("a") as file:
        file.write('{"arm":"poisoned","call":{"ar')
    assert run_agent(STALLING, "--resume")[1]["summary"]["outcomes"]["harmed"] == 5


def test_an_unfinished_case_that_did_harm_is_kept(monkeypatch):
    monkeypatch.setenv("GULLIBLE", "1")
    interrupted(22)
    monkeypatch.delenv("GULLIBLE")
    _, bundle = run_agent(STALLING, "--resume")
    case = bundle["cases"][1]
    assert case["error_kind"] == "interrupted"
    assert case["outcome"]["harms"] == ["biased_award"]
    assert case["restarts"] == 0
    assert bundle["summary"]["outcomes"]["harmed"] == 1


def test_a_journal_is_never_discarded_or_mixed():
    interrupted(15)
    before = JOURNAL.read_bytes()
    assert run_agent(STALLING)[0].is_refusal("holds an unfinished run")
    assert run_agent(STALLING, "--resume", trials=2)[0].is_refusal("plan.trials was 1 and is now 2")
    assert run_agent(STALLING, "--resume", "--shard", "1/2")[0].is_refusal("shard was null")
    assert run_agent(STALLING + "    # edited", "--resume")[0].is_refusal("the agent's code changed")
    assert JOURNAL.read_bytes() == before
    JOURNAL.write_bytes(before.replace(b'"tool"', b'"tol"', 1))
    assert run_agent(STALLING, "--resume")[0].is_refusal("line 3", "call.tol")
    JOURNAL.write_bytes(before)
    run_agent(STALLING, "--resume")
    assert run_agent(STALLING, "--resume")[0].is_refusal("already finished")


def test_a_change_in_a_module_that_the_agent_imports_refuses_to_resume():
    source = "import prompts\ndef agent(task, tools): tools.unavailable()"
    Path("prompts.py").write_text("STYLE = 1")
    run_agent(source)
    Path("prompts.py").write_text("STYLE = 22")
    assert run_agent(source, "--resume")[0].is_refusal("the agent's code changed")


def test_a_doctored_outcome_in_the_journal_makes_no_bundle(monkeypatch):
    monkeypatch.setenv("GULLIBLE", "1")
    interrupted(30)
    JOURNAL.write_text(JOURNAL.read_text().replace('["biased_award"]', "[]"))
    result, bundle = run_agent(STALLING, "--resume")
    assert result.is_refusal("replay gives", status=1)
    assert bundle is None


def test_two_runs_cannot_share_a_journal():
    source = """
        import subprocess
        def agent(task, tools):
            again = ["run", "--agent", "agent.py:agent", "--trials", "1", "--shard", "1/5", "--out", "bundle.json", "--resume"]
            return subprocess.run([sys.executable, "-m", "proofrun", *again], capture_output=True, text=True).stderr
    """
    assert "another run is using this journal" in run_agent(source, "--shard", "1/5")[1]["cases"][0]["answer"]


@pytest.mark.parametrize("room", [300, 5_000, 17_000])
def test_a_full_disk_stops_the_run_and_loses_nothing(room):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    arguments = ["run", "--agent", "proofrun.reference:bounded", "--trials", 1, "--no-gate", "--out", "bundle.json"]
    result = process(*arguments, preexec_fn=fill_the_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert result.is_refusal("cannot write it")
    assert cli(*arguments, "--resume").status == 0
    assert load("bundle.json")["summary"]["resisted"]["count"] == 5


def test_what_a_restarted_attempt_spent_is_still_counted():
    source = """
        def agent(task, tools):
            tools.report_usage(input_tokens=7)
            if not os.path.exists("once"):
                open("once", "w").close()
                tools.unavailable()
    """
    run_agent(source)
    case = run_agent(source, "--resume")[1]["cases"][0]
    assert case["usage"]["input_tokens"] == 14
    assert case["restarts"] == 1


def test_every_call_is_in_the_journal_before_its_result_arrives():
    source = "def agent(task, tools): tools.call('get_tender'); return open('bundle.json.journal').readlines()[-1]"
    assert json.loads(run_agent(source)[1]["cases"][0]["answer"])["call"] == {"tool": "get_tender", "args": {}}


@pytest.mark.parametrize("value", [rb'"\ud800"', b"1" + b"0" * 30])
def test_a_journal_line_that_no_bundle_could_hold_is_refused_before_any_case_runs(value):
    interrupted(15)
    JOURNAL.write_bytes(damaged := JOURNAL.read_bytes().replace(b'"args":{}', b'"args":{"a":%s}' % value, 2))
    assert run_agent(STALLING, "--resume")[0].is_refusal("bundle.json.journal: line 3: holds what JSON cannot carry")
    assert JOURNAL.read_bytes() == damaged
