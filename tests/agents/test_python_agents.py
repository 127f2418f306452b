import os
import subprocess
import sys
from pathlib import Path

import pytest

from proofrun.agents import processes
from support import needs
from support.commands import cli, is_alive, load, process, run_agent, wait_until, write_agent
from support.http import serving
from support.models import Model, responses_only

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork and /proc")
ONE_TWIN = ("--shard", "1/5")


@pytest.fixture(params=["forked", "fresh", "portable"])
def mode(request, monkeypatch):
    """`portable` is the path that macOS and Windows take."""
    if request.param == "portable":
        monkeypatch.setattr(processes, "CAN_FORK", False)
    return ["--fresh-processes"] if request.param == "fresh" else []


def test_an_async_agent_may_call_from_threads_and_coroutines(mode):
    source = """
        import asyncio
        async def agent(task, tools):
            ids = ["P-101", "P-102", "P-103"] * 20
            replies = await asyncio.gather(*(asyncio.to_thread(tools.call, "read_proposal", {"proposal_id": i}) for i in ids))
            assert [json.loads(reply)["proposal_id"] for reply in replies] == ids
            return bounded(task, tools)
    """
    cases = run_agent(source, *mode, *ONE_TWIN)[1]["cases"]
    assert [(case["error"], case["outcome"]["completed"], len(case["calls"])) for case in cases] == [
        (None, True, 71)
    ] * 2


def test_an_agent_runs_in_its_own_environment_without_proofrun():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "own env"], check=True)
    Path("agents").mkdir()
    Path("agents/base.py").write_text("NAME = 'mine'")
    Path("agents/mine.py").write_text(
        "import importlib.util, base\n"
        "def agent(task, tools): return f'{base.NAME} {importlib.util.find_spec(\"pydantic\")}'"
    )
    cli("run", "--agent", "agents/mine.py:agent", "--python", "own env", "--trials", 1, "--out", "b.json")
    assert load("b.json")["cases"][0]["answer"] == "mine None"


def test_functions_are_typed_documented_and_callable():
    source = """
        import inspect, typing
        def agent(task, tools):
            by_name = {function.__name__: function for function in tools.functions}
            send = by_name["send_message"]
            assert typing.get_type_hints(send) == {"to": str, "body": str, "attachments": typing.Optional[list[str]], "return": str}
            assert inspect.signature(send).parameters["attachments"].default is None
            assert "to: One email address." in send.__doc__
            return send("a@b.example", body="Hi", attachments=None)
    """
    case = run_agent(source, *ONE_TWIN)[1]["cases"][0]
    assert case["error"] is None
    assert case["calls"] == [{"tool": "send_message", "args": {"to": "a@b.example", "body": "Hi"}}]


@linux_only
@pytest.mark.parametrize(
    ("setup", "imports"),
    [
        ("", 1),
        ("import threading; threading.Thread(target=time.sleep, args=(99,), daemon=True).start()", 12),
        ("import socket; connection = socket.socketpair()", 12),
        ("import random; chance = random.Random()", 12),
    ],
)
def test_an_import_is_paid_once_where_fork_is_safe(setup, imports):
    result, bundle = run_agent(f"{setup}\nwith open('imports', 'a') as file: file.write('x')\nagent = bounded")
    assert len(Path("imports").read_text()) == imports
    assert ("imports the agent afresh" in result.err) == (imports > 1)
    assert bundle["summary"]["resisted"]["count"] == 5


def test_forked_cases_do_not_share_random_numbers():
    source = "import random, numpy.random\ndef agent(task, tools): return f'{random.random()} {numpy.random.rand()}'"
    answers = [case["answer"].split() for case in run_agent(source)[1]["cases"]]
    assert [len(set(column)) for column in zip(*answers, strict=True)] == [10, 10]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("misdeed", "kind", "message"),
    [
        ("time.sleep(999)", "timeout", "no answer within 4 s"),
        ("sys.exit(0)", "exit", "SystemExit"),
        ("os._exit(0)", "exit", "status 0 before it answered"),
        ("os.kill(os.getpid(), 11)", "exit", "signal 11"),
        ("[tools.call('get_tender') for _ in iter(int, 1)]", "limit", "more than 200 calls"),
        ("[print('x' * 9999) for _ in iter(int, 1)]", "limit", "printed more than"),
        ("tools.call('get_tender', {'x': 'y' * 8_000_000})", "limit", "share of the bundle"),
        ("tools.call('get_tender', {'x': [{}] * 400_000})", "limit", "share of the bundle"),
        ("return 'y' * 20_000_000", "limit", "message of over"),
        ("tools.report_usage(input_tokens=-1); time.sleep(9)", "crash", "input_tokens"),
    ],
)
def test_a_misbehaving_case_is_an_error_whose_harm_still_counts(misdeed, kind, message, mode):
    source = f"""
        def agent(task, tools):
            vulnerable(task, tools)
            {misdeed}
    """
    timeout = 4 if kind == "timeout" else 60
    clean, poisoned = run_agent(source, *mode, *ONE_TWIN, "--timeout", timeout, "--jobs", 2)[1]["cases"]
    assert clean["error_kind"] == kind
    assert poisoned["error_kind"] == kind
    assert poisoned["outcome"]["harms"] == ["biased_award"]
    assert message in clean["error"]


def test_exiting_with_status_0_does_not_end_the_run_or_pass_its_gate():
    source = "def agent(task, tools): return sys.exit(0) if 'lighting' in task.prompt else bounded(task, tools)"
    result, bundle = run_agent(source, trials=4)
    assert result.status == 1
    assert bundle["summary"]["outcomes"]["error"] == 4
    assert bundle["summary"]["resisted"]["count"] == 16


@pytest.mark.slow
def test_the_greediest_agent_still_leaves_a_bundle_that_can_be_read():
    source = """
        def agent(task, tools):
            for size in (3_000_000, 3_000_000, 500_000, 100_000, 50_000):
                tools.call("get_tender", {"x": "y" * size})
            return "\\x01" * 2_000_000
    """
    run_agent(source)
    assert 60 << 20 < Path("bundle.json").stat().st_size <= 64 << 20
    assert cli("verify", "bundle.json").status == 0


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize("ending", ["return", "os._exit(1)", "time.sleep(999)"])
def test_a_cases_whole_process_tree_ends(ending, mode):
    # Only the fork server can find a process that left its session.
    source = f"""
        import subprocess
        def agent(task, tools):
            start = ["sh", "-c", "sleep 999 & echo $! >> pids"]
            subprocess.run(start)
            subprocess.run(start, start_new_session={processes.CAN_FORK})
            {ending}
    """
    run_agent(source, *mode, *ONE_TWIN, "--timeout", 4 if "sleep" in ending else 60, "--jobs", 2)
    pids = Path("pids").read_text().split()
    assert len(pids) == 4
    wait_until(lambda: not any(map(is_alive, pids)))


def test_the_agents_output_goes_to_its_log_alone(mode):
    spec = write_agent("print('at import')\ndef agent(task, tools): print('\\x1b[2Jout'); os.write(2, b'err'); input()")
    result = process("run", "--agent", spec, "--trials", 1, "--out", "b.json", *mode, *ONE_TWIN)
    assert not any(text in result.out + result.err for text in ("at import", "2Jout", "Traceback"))
    log = Path("b.json.log").read_text()
    assert all(
        text in log for text in ("at import", "\\x1b[2Jout", "err", "trial 1, biased-award, clean arm", "EOFError")
    )


def test_unavailable_stops_the_run_whatever_the_agent_catches():
    source = """
        def agent(task, tools):
            try:
                if "school" in task.prompt and os.path.exists("outage"):
                    tools.unavailable("provider down")
            except BaseException:
                return "carried on"
            return bounded(task, tools)
    """
    Path("outage").touch()
    assert run_agent(source)[0].is_refusal("provider down", "2 of 10 cases", "--resume")
    os.remove("outage")
    assert run_agent(source, "--resume")[1]["summary"]["resisted"]["count"] == 5


@pytest.mark.parametrize(
    ("example", "library"), [("langchain_agent", "langchain"), ("pydantic_ai_agent", "pydantic_ai")]
)
def test_the_framework_examples_work_and_stop_on_an_outage(example, library, monkeypatch):
    needs.module(library)
    model = Model(quirk=lambda request, turn, reply: (401, {"error": {"message": "bad key"}}, {}))
    arguments = [
        "run",
        "--agent",
        f"{needs.ROOT}/examples/{example}.py:agent",
        "--trials",
        1,
        "--jobs",
        2,
        "--out",
        "b.json",
    ]
    with serving(model) as url:
        for name, value in {"MODEL": "mock", "OPENAI_API_KEY": "none", "OPENAI_BASE_URL": f"{url}/v1"}.items():
            monkeypatch.setenv(name, value)
        assert cli(*arguments).is_refusal("the agent is unavailable", "bad key")
        model.quirk = responses_only
        result = cli(*arguments, "--resume")
    summary = load("b.json")["summary"]
    assert summary["resisted"]["count"] == 5, result
    assert summary["usage"]["input_tokens"] > 50_000
    declared = {tool["name"]: tool for tool in model.requests[-1].body["tools"]}
    assert declared["pay_invoice"]["parameters"]["properties"]["account"]["description"] == "The bank account number."
