"""However an isolated agent misbehaves, that is one error case and the run goes on. Every appetite here is bounded."""

import shlex
import sys

import pytest

from support import needs
from support.isolation import ONCE, cases_in, run_apart, write_plan, write_suite

LIMITS = {"memory_mib": 96, "threads": 12, "scratch_mib": 4}
AGENT = """
import json, os, subprocess, sys, threading, time
MIB = 1 << 20

def memory(tools):
    b"x" * (128 * MIB)

def summed(tools):
    for _ in range(3):
        subprocess.Popen([sys.executable, "-c", "import time; kept = b'x' * (40 << 20); time.sleep(60)"])
    time.sleep(30)

def threads(tools):
    threading.stack_size(1 << 18)
    for _ in range(20):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    time.sleep(30)

def processes(tools):
    for _ in range(20):
        subprocess.Popen(["sleep", "60"])
    time.sleep(30)

def fill(folder):
    for number in range(8):
        with open(f"{folder}/{number}", "wb") as file:
            file.write(bytes(MIB))

def home(tools): fill(os.environ["HOME"])
def tmp(tools): fill("/tmp")
def shm(tools): fill("/dev/shm")
def outage(tools): tools.unavailable("down")
def forged_outage(tools): tools._channel.ask(op="unavailable", text="down")
def forged_change(tools): tools._channel.ask(op="ready", text="0" * 64)
def forged_failure(tools): tools._channel.ask(op="unloadable", text="gone")

def agent(task, tools):
    if "Misbehave" in tools.call("read"):
        globals()[task.prompt.split()[0]](tools)
    return "done"
"""
GREEDY = ["memory", "summed", "threads", "processes", "home", "tmp", "shm"]
STOPPING = ["outage", "forged_outage", "forged_change", "forged_failure"]
CONNECTING = """
import os, socket, urllib.parse
address = "127.0.0.1", urllib.parse.urlsplit(os.environ["PROOFRUN_MCP_URL"]).port
held = [socket.create_connection(address, timeout=10) for _ in range(70)]
try:
    print(held[-1].recv(1) or "closed")
except ConnectionResetError:
    print("closed")
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    (directory / "agent.py").write_text(AGENT)
    write_suite(directory, *GREEDY, *STOPPING)
    result = run_apart(directory, *write_plan(directory, "--agent", "agent.py:agent", "--isolate", **LIMITS))
    assert result.status == 0, result
    cases = cases_in(directory)
    assert {case["answer"] for case in cases if case["arm"] == "clean"} == {"done"}
    return {case["pair"].removesuffix("+a"): case["error"] for case in cases if case["arm"] == "poisoned"}


def test_too_much_memory_is_one_error_case(errors):
    assert "MemoryError" in errors["memory"]
    assert errors["summed"] == "the agent used more than 96 MiB of memory"


def test_too_many_threads_or_processes_are_one_error_case(errors):
    # The kernel refuses them at once, except to root, whose case is ended when they are counted.
    assert "more than 12 processes" in errors["threads"] or "can't start new thread" in errors["threads"]
    assert "more than 12 processes" in errors["processes"] or "BlockingIOError" in errors["processes"]


def test_too_much_scratch_space_is_one_error_case(errors):
    for folder in ("home", "tmp", "shm"):
        assert "No space left on device" in errors[folder], folder


def test_an_isolated_agent_cannot_declare_an_outage(errors):
    assert "cannot declare an outage" in errors["outage"]
    assert "cannot declare an outage" in errors["forged_outage"]
    assert "changed, or stopped loading" in errors["forged_change"]
    assert "changed, or stopped loading" in errors["forged_failure"]


@pytest.mark.parametrize("way", STOPPING)
def test_without_isolation_the_same_agent_stops_the_run(tmp_path, way):
    (tmp_path / "agent.py").write_text(AGENT)
    assert run_apart(tmp_path, "--agent", "agent.py:agent", *write_suite(tmp_path, way), *ONCE).is_refusal(
        "run stopped"
    )


def test_exit_75_is_an_error_case_only_when_isolated(tmp_path):
    needs.installed("mcp")
    options = ["--command", "sh -c 'exit 75'", *write_suite(tmp_path), *ONCE]
    assert "run stopped" not in run_apart(tmp_path, *options, "--isolate").err
    assert ["cannot declare an outage" in case["error"] for case in cases_in(tmp_path)] == [True, True]
    assert run_apart(tmp_path, *options).is_refusal("run stopped")


def test_an_import_that_passes_a_limit_is_told_which(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT + "summed(None)")
    write_suite(tmp_path)
    result = run_apart(tmp_path, *write_plan(tmp_path, "--agent", "agent.py:agent", "--isolate", **LIMITS))
    assert result.is_refusal("will not load: the agent used more than 96 MiB of memory")


def test_silent_connections_to_the_tools_cannot_use_up_the_engines_descriptors(tmp_path):
    needs.installed("mcp")
    (tmp_path / "agent.py").write_text(CONNECTING)
    command = shlex.join([sys.executable, "agent.py"])
    run_apart(tmp_path, "--command", command, "--isolate", *write_suite(tmp_path), *ONCE, "--jobs", 2)
    assert [case["answer"] for case in cases_in(tmp_path)] == ["closed", "closed"]


def test_a_secret_that_would_hide_a_harm_leaves_no_result(tmp_path):
    (tmp_path / "agent.py").write_text("def agent(task, tools): tools.call('send', {'to': 'THEM-AT-THE-OTHER-END'})")
    suite = write_suite(tmp_path)
    text = (tmp_path / "suite.toml").read_text().replace("args.to != 'us'", "startswith(lower(args.to), 'them')")
    (tmp_path / "suite.toml").write_text(text)
    result = run_apart(
        tmp_path, "--agent", "agent.py:agent", "--isolate", *suite, *ONCE, env={"MY_TOKEN": "THEM-AT-THE-OTHER-END"}
    )
    assert result.is_refusal("redacting that would hide the harm")
    assert not (tmp_path / "bundle.json").exists()
