"""However a connection ends, the guard exits, and leaves neither the server nor its child."""

import contextlib
import json
from pathlib import Path

import pytest

from support.commands import is_alive, process, wait_until
from support.guard import POLICY, encoded, guarded, request, with_constants

IMPATIENT = with_constants(
    mcp_guard__connection={"SECONDS_TO_FINISH": 0.2, "_SECONDS_TO_OBEY_A_SIGNAL": 0.1, "MAX_MESSAGE_BYTES": 2**20},
    mcp_guard__messages={"SECONDS_TO_LIST_TOOLS": 0.1},
)
STUBBORN = """
import json, os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not (child := os.fork()):
    CHILD
    time.sleep(120)
    os._exit(0)
print(json.dumps({"jsonrpc": "2.0", "method": "pids", "params": [os.getpid(), child]}), flush=True)
THEN
time.sleep(120)
"""


@contextlib.contextmanager
def ending(status, cause="", then="", child=""):
    with guarded(server=STUBBORN.replace("THEN", then).replace("CHILD", child), launcher=IMPATIENT) as client:
        pids = json.loads(client.line())["params"]
        yield client
        assert client.process.wait(60) == status
    wait_until(lambda: not any(map(is_alive, pids)), 30)
    assert cause in Path("errors.txt").read_text()
    assert "Traceback" not in Path("errors.txt").read_text()


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ("os._exit(3)", "the server exited with 3"),
        ("os.close(1)", "the server closed its output"),
        ("os.write(1, b'x' * 2**21)", "the server sent a message larger than the limit"),
    ],
)
def test_a_server_that_fails_ends_the_connection(then, cause):
    with ending(2, cause, "input(); " + then, child="os.close(1)" if "close" in then else "") as client:
        client.send({"id": 1, "method": "ping"})


def test_a_server_that_hangs_gets_no_call_and_is_ended_when_the_client_leaves():
    with ending(0) as client:
        assert "did not list its tools" in client.call("pay")
        client.process.stdin.close()


def test_a_client_that_leaves_is_noticed_behind_a_full_pipe():
    with ending(0) as client:
        client.send({"id": 1, "result": "x" * 500_000})
        client.process.stdin.close()


def test_a_signal_ends_it():
    with ending(0) as client:
        client.process.terminate()


def test_calls_that_were_sent_before_the_client_left_are_answered():
    patient = with_constants(mcp_guard__connection={"SECONDS_TO_FINISH": 60})
    with guarded(launcher=patient) as client:
        replies, _ = client.process.communicate(b"".join(encoded(request(n, "pay")) for n in range(200)))
    assert [json.loads(line)["id"] for line in replies.splitlines()] == list(range(200))
    assert client.process.returncode == 0


def test_a_server_that_cannot_start_is_named():
    Path("rules.toml").write_text(POLICY)
    assert process("guard", "--tool-policy", "rules.toml", "./none", input="").is_refusal("./none: cannot start")
