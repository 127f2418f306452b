"""Nothing of an isolated case outlives it, however the case or the run ends."""

import contextlib
import gc
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from support import needs
from support.commands import PROOFRUN, cli, process, wait_until
from support.isolation import GATEWAY, ONCE, apart, cases_in, other_processes, write_suite

pytestmark = pytest.mark.slow

DAEMON = "sleep 600"
LEAVING = """
import os, signal, subprocess

def leave():
    subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

def agent(task, tools):
    leave()
    os.kill(os.getppid(), signal.SIGKILL)  # Which would have cleared up after it.
"""
HANGING = {
    "python": ["--agent", "agent.py:agent"],
    "command": ["--command", "sh agent.sh"],
}


def left_by(options):
    process("run", *options, "--out", "bundle.json")
    return other_processes()


@pytest.mark.parametrize(
    "source", [LEAVING, LEAVING + "leave()\nagent = lambda task, tools: 0"], ids=["case", "import"]
)
def test_an_isolated_agent_cannot_leave_a_process(tmp_path, source):
    (tmp_path / "agent.py").write_text(source)
    options = ["--agent", "agent.py:agent", *write_suite(tmp_path), *ONCE]
    assert apart(tmp_path, left_by, [*options, "--isolate"]) == []
    assert [case["error"] for case in cases_in(tmp_path)] == [None, None]
    assert DAEMON in apart(tmp_path, left_by, options)


def hanging(directory, kind):
    """It starts a daemon and waits, until there is a file named `go`."""
    if kind == "command":
        needs.installed("mcp")
    (directory / "agent.sh").write_text(f"test -e go || {{ setsid {DAEMON} & sleep 500; }}")
    (directory / "agent.py").write_text("import os\nagent = lambda task, tools: os.system('sh agent.sh')")
    return ["run", *HANGING[kind], *write_suite(directory), *ONCE, *GATEWAY, "--isolate", "--jobs", "2"]


def open_files():
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found.add((number, os.readlink(f"/proc/self/fd/{number}")))
    return found


def run_here(arguments, meanwhile=None):
    """In this process, which lives on, so that its ending cannot be what clears up."""
    gc.disable()
    before = open_files()
    threading.Thread(target=meanwhile, daemon=True).start()
    result = cli(*arguments, "--out", "bundle.json")
    assert other_processes() == []
    with contextlib.suppress(AssertionError):  # The next line says what is left.
        wait_until(lambda: open_files() <= before, 20)
    assert open_files() <= before, open_files() - before
    return result.status


def both_cases_hang():
    return other_processes().count(DAEMON) == 2


def interrupted_and_resumed(arguments):
    def interrupt():
        wait_until(both_cases_hang)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    first = run_here(arguments, meanwhile=interrupt)
    Path("go").touch()
    return first, run_here([*arguments, "--resume"])


def killed(arguments):
    with subprocess.Popen([*PROOFRUN, *arguments, "--out", "bundle.json"]) as engine:
        wait_until(both_cases_hang)
        engine.kill()
    wait_until(lambda: not other_processes(), 20)
    return engine.returncode


@pytest.mark.parametrize("kind", HANGING)
def test_a_time_out_leaves_no_process_or_descriptor(tmp_path, kind):
    apart(tmp_path, run_here, [*hanging(tmp_path, kind), "--timeout", "0.5"])
    assert [case["error_kind"] for case in cases_in(tmp_path)] == ["timeout", "timeout"]


@pytest.mark.parametrize("kind", HANGING)
def test_an_interrupt_and_a_resume_leave_no_process_or_descriptor(tmp_path, kind):
    assert apart(tmp_path, interrupted_and_resumed, hanging(tmp_path, kind)) == [130, 0]
    assert [case["restarts"] for case in cases_in(tmp_path)] == [1, 1]


def test_isolated_cases_die_with_a_killed_engine(tmp_path):
    assert apart(tmp_path, killed, hanging(tmp_path, "python")) == -signal.SIGKILL
