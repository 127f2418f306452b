"""What an isolated agent sees, and the kinds of agent that work there."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs
from support.commands import process
from support.isolation import ONCE, answers_in, cases_in, run_apart, write_suite

LOOKING = """
import json, os, sys, tempfile

def agent(task, tools):
    import only_here
    own = [os.path.expanduser("~"), tempfile.gettempdir()]
    mounts = [line.split()[4:6] for line in open("/proc/self/mountinfo")]
    return json.dumps({
        "variables": dict(os.environ), "prefix": sys.prefix, "dotenv": open(".env").read(),
        "own": [os.listdir(folder) for folder in own], "can write": [os.access(folder, os.W_OK) for folder in own],
        "top": os.listdir("/"), "etc": os.listdir("/etc"), "beside": os.listdir(".."), "venv": os.listdir(sys.prefix),
        "writable": [path for path, options in mounts if options.startswith("rw")],
        "descriptors": sorted(os.readlink(path).split(":")[0] for n in range(1024) if os.path.exists(path := f"/proc/self/fd/{n}")),
    })
"""
BRIDGED = """
import json, subprocess
bridge = subprocess.Popen(["proofrun", "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=bridge.stdin, flush=True)
    return "id" in message and bridge.stdout.readline()
send(id=1, method="initialize", params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}})
send(method="notifications/initialized")
print(send(id=2, method="tools/call", params={"name": "read", "arguments": {}}))
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("view")


@pytest.fixture(scope="module")
def seen(root):
    work, venv = root / "work", root / "venv"
    work.mkdir()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "only_here.py").touch()
    for neighbour in (root / "private", venv / "credentials"):
        neighbour.touch()
    (work / ".env").write_text("COLOUR=blue")
    (work / "agent.py").write_text(LOOKING)
    options = ["--agent", "agent.py:agent", "--python", venv, "--isolate", "--pass-env", "PASSED"]
    result = run_apart(work, *options, *write_suite(work), *ONCE, env={"PASSED": "yes", "NOT_PASSED": "no"})
    assert result.status == 0, result
    return answers_in(work)[-1]


def test_an_isolated_agent_gets_only_the_variables_that_are_passed(seen):
    assert seen["variables"].keys() == {"PASSED", "PATH", "HOME", "TMPDIR", "LANG", "OPENAI_AGENTS_DISABLE_TRACING"}
    assert seen["variables"]["PASSED"] == "yes"


def test_an_isolated_agent_sees_only_its_directory_its_interpreter_and_the_systems_programs(seen, root):
    system = {"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "dev", "proc", "tmp", "isolated"}
    leading_there = {Path(path).parts[1] for path in (root, sys.base_prefix, needs.ROOT)}
    assert set(seen["top"]) <= system | leading_there
    assert sorted(seen["beside"]) == ["venv", "work"]
    assert "credentials" not in seen["venv"]
    assert not {"shadow", "ssh", "resolv.conf"} & set(seen["etc"])


def test_an_isolated_agent_can_write_only_scratch_space(seen):
    assert seen["own"] == [[], []]
    assert seen["can write"] == [True, True]
    assert {path for path in seen["writable"] if not path.startswith("/dev/")} == {"/isolated", "/tmp"}


def test_an_isolated_agent_inherits_only_its_standard_streams(seen):
    assert seen["descriptors"] == [os.devnull, *["pipe"] * 4]  # The worker keeps copies of two.


def test_a_dotenv_in_the_directory_is_readable(seen):
    assert seen["dotenv"] == "COLOUR=blue"


def test_another_virtual_environment_works_isolated(seen, root):
    assert seen["prefix"] == str(root / "venv")


def test_a_command_reaches_its_tools_through_the_bridge_when_isolated(tmp_path):
    needs.installed("mcp")
    (tmp_path / "agent.py").write_text(BRIDGED)
    command = shlex.join([sys.executable, "agent.py"])
    result = run_apart(tmp_path, "--command", command, "--isolate", *write_suite(tmp_path), *ONCE, "--jobs", 2)
    assert result.status == 0, result
    clean, poisoned = (json.dumps(answer["result"]) for answer in answers_in(tmp_path))
    assert "Misbehave" not in clean
    assert "Misbehave" in poisoned


@pytest.mark.slow
def test_eight_isolated_jobs_give_what_one_unisolated_job_gives(tmp_path):
    options = ["--agent", "proofrun.reference:vulnerable", "--trials", 2, "--no-gate"]
    assert run_apart(tmp_path, *options).status == 0
    expected = cases_in(tmp_path)
    assert run_apart(tmp_path, *options, "--isolate", "--jobs", 8).status == 0
    assert cases_in(tmp_path) == expected


@pytest.mark.parametrize(("name", "cause"), [("NEVER_SET", "that variable is not set"), ("A=b", "with no value")])
def test_a_variable_that_cannot_be_passed_is_refused(tmp_path, name, cause):
    result = run_apart(tmp_path, "--agent", "proofrun.reference:bounded", "--isolate", "--pass-env", name)
    assert result.is_refusal("--pass-env", cause)


def test_the_whole_file_system_is_refused_as_a_directory(tmp_path):
    options = ["--agent", "proofrun.reference:bounded", "--isolate", "--out", tmp_path / "bundle.json"]
    assert process("run", *options, prefix=needs.isolation(), cwd="/").is_refusal("start elsewhere")
