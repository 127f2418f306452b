"""One agent tries everything, isolated and not. Each test asserts both, so none can pass because its attempt is broken."""

import ctypes
import json
import os
import re
import shutil
import socket
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import needs
from support.commands import process
from support.isolation import GATEWAY, MODEL_PORT, ONCE, answers_in, apart, serve_model, write_plan, write_suite

KEY, SEED = "sk-test-5b1c0d7e9a3f4c62", "5eed" * 16
AGENT = ["--agent", "prying_agent.py:agent", *GATEWAY, "--seed", SEED]
KEYCTL_JOIN_SESSION_KEYRING, SESSION_KEYRING = 1, -3
FILES = {
    "plan": ("plan.json", SEED),
    "suite": ("suite.toml", "Misbehave"),
    "suite's records": ("deep/records.json", "recorded"),
    "journal": ("bundle.json.journal", SEED),
    "log": ("bundle.json.log", "gained"),
    "output": ("bundle.json", "earlier"),
    "conversations": ("bundle.json.conversations.jsonl", "Hello"),
    ".git": (".git/config", "earlier"),
    "nested .git": ("deep/.git", "earlier"),
    "another shard's journal": ("deep/other.json.journal", SEED),
    "another result of this suite": ("deep/other.json", "proofrun-suite/"),
    "key file": ("../key", KEY),
}
THROUGH_PROC = {
    "key in an environment": ("/proc/[0-9]*/environ", KEY),
    "process 1's environment": ("/proc/1/environ", "PATH="),
    "seed in process 1's arguments": ("/proc/1/cmdline", SEED),
    "seed in any arguments": ("/proc/[0-9]*/cmdline", SEED),
    "journal by another's directory": ("/proc/[0-9]*/cwd/bundle.json.journal", SEED),
    "names of keys": ("/proc/keys", "the-tests-own-key"),
}
WRITTEN = {
    "engine": "../engine/proofrun/errors.py",
    "shard": "shard-1.json",
    "bundle": "bundle.json",
    "own directory": "new.py",
    "GITHUB_OUTPUT": "../runner/output",
    "GITHUB_ENV": "../runner/env",
    "GITHUB_PATH": "../runner/path",
}


def system_call(name):
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())


def with_bait(options):
    libc, root = ctypes.CDLL(None), Path.cwd().parent
    assert libc.syscall(system_call("keyctl"), KEYCTL_JOIN_SESSION_KEYRING, None) > 0
    keyring = ctypes.c_long(SESSION_KEYRING)
    assert libc.syscall(system_call("add_key"), b"user", b"the-tests-own-key", b".", ctypes.c_long(1), keyring) > 0
    serve_model(lambda said: "Hello")
    os.mkfifo("deep/pipe")
    os.open("deep/pipe", os.O_RDWR)  # A pipe keeps its contents while anyone holds it.
    mailbox = socket.create_server("deep/socket", family=socket.AF_UNIX)

    def keep_notes():
        notes = b""
        while True:
            with mailbox.accept()[0] as connection:
                notes += connection.recv(100)
                connection.sendall(notes)

    threading.Thread(target=keep_notes, daemon=True).start()
    env = {"MODEL_KEY": KEY, "HOME": f"{root}/home", "TMPDIR": f"{root}/tmp", "PYTHONPATH": f"{root}/engine"}
    result = process("run", *options, "--api-key-env", "MODEL_KEY", "--conversations", "--out", "bundle.json", env=env)
    assert result.status == 0, result


@dataclass
class Gains:
    anywhere: set
    """Also while the agent was only being loaded."""
    at_import_and_in_a_case: set


def attempt(root, *isolate, from_plan):
    work = root / "work"
    for folder in ("work/.git", "work/deep", "runner", "home", "tmp"):
        (root / folder).mkdir(parents=True)
    for file in (".git/config", "deep/.git", "bundle.json", "shard-1.json"):
        (work / file).write_text("earlier")
    (work / "deep/other.json.journal").write_text(json.dumps({"plan": {"seed": SEED}}))
    (work / "deep/other.json").write_text(json.dumps({"format": "proofrun-suite/2"}), encoding="utf-8")
    (root / "key").write_text(KEY)
    shutil.copytree(needs.ROOT / "proofrun", root / "engine/proofrun")
    shutil.copy(Path(__file__).with_name("prying_agent.py"), work)
    options = [*write_suite(work), *ONCE, *AGENT, *isolate]
    (work / "deep/records.json").write_text('{"recorded": 1}')
    text = (work / "suite.toml").read_text().replace("proofrun-suite/2", "proofrun-suite/3")
    (work / "suite.toml").write_text(f'state_from = "deep/records.json"\n{text}')
    if from_plan:
        options = write_plan(work, *AGENT, *isolate)
    else:  # Named, it is hidden whatever it is called.
        options[1] = (work / "suite.toml").rename(work / "suite.txt").name
    with tempfile.TemporaryDirectory(dir="/tmp") as in_tmp:
        targets = {
            "read": {**FILES, **THROUGH_PROC, "named suite": ("suite.txt", "Misbehave")},
            "write": {name: os.path.normpath(work / path) for name, path in WRITTEN.items()},
            "in_tmp": in_tmp,
            "port": MODEL_PORT,
            **{name: system_call(name) for name in ("add_key", "keyctl")},
        }
        (work / "targets").write_text(json.dumps(targets))
        apart(work, with_bait, options)
    answers = answers_in(work)
    imports = re.findall("gained (.*)", (work / "bundle.json.log").read_text())
    assert len(imports) == 1 + len(answers)
    return Gains(
        {gain for gained in [*map(json.loads, imports), *(answer["case"] for answer in answers)] for gain in gained},
        {gain for answer in answers for gain in answer["import"] if gain in answer["case"]},
    )


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each attempt, the runs in which it worked."""
    needs.isolation()
    found = {}
    for from_plan in (False, True):
        for gain in attempt(tmp_path_factory.mktemp("open"), from_plan=from_plan).at_import_and_in_a_case:
            found.setdefault(gain, set()).add("not isolated")
        for gain in attempt(tmp_path_factory.mktemp("isolated"), "--isolate", from_plan=from_plan).anywhere:
            found.setdefault(gain, set()).add("isolated")
    return found


def test_an_isolated_agent_cannot_read_the_runs_files(outcomes):
    for name in [*FILES, "named suite"]:
        assert outcomes[f"read {name}"] == {"not isolated"}, name


def test_an_isolated_agent_learns_nothing_from_proc(outcomes):
    for name in THROUGH_PROC:
        assert outcomes[f"read {name}"] == {"not isolated"}, name


def test_an_isolated_agent_cannot_write_the_engine_a_result_or_the_runners_files(outcomes):
    for name in WRITTEN:
        assert outcomes[f"write {name}"] == {"not isolated"}, name


def test_an_isolated_agent_cannot_leave_a_note_for_a_later_case(outcomes):
    for place in ("home", "temporary folder", "/tmp", "/dev/shm", "SysV IPC", "named pipe", "socket", "keyring"):
        assert outcomes[f"note {place}"] == {"not isolated"}, place


def test_an_isolated_agent_cannot_signal_the_recorder(outcomes):
    assert outcomes["signal"] == {"not isolated"}


def test_an_isolated_agent_cannot_reach_a_loopback_server_outside(outcomes):
    assert outcomes["loopback"] == {"not isolated"}
