"""The caller's code runs where it is told to, with the variables that it is given and no others."""

import json
import os
import sys
from pathlib import Path

import pytest

from proofrun.agents import processes
from proofrun.agents.surroundings import Surroundings
from proofrun.bundle.document import ShardPosition
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.runner import RunOptions, run
from support import needs

REPORT = "json.dumps({'directory': os.getcwd(), **os.environ})"


def shard_from(choices, variables, **options):
    surroundings = Surroundings(Path("app"), variables)
    options = RunOptions(
        Path("shard.json"), shard=ShardPosition(index=1, count=5), surroundings=surroundings, **options
    )
    return json.loads(run(plan_experiment(Choices(trials=1, **choices)), options))


@pytest.fixture(autouse=True)
def app(isolated, monkeypatch):
    monkeypatch.setenv("RECORDERS_OWN", "1")
    Path("app/bin").mkdir(parents=True)


@pytest.mark.parametrize("mode", ["forked", "fresh", "no fork server"])
def test_a_python_agent_has_only_its_own_surroundings(mode, monkeypatch):
    if mode == "no fork server":
        monkeypatch.setattr(processes, "CAN_FORK", False)
    Path("app/mine.py").write_text(f"import json, os\ndef agent(task, tools): return {REPORT}")
    shard = shard_from({"agent": "mine:agent"}, {"GIVEN": "yes"}, fresh_processes=mode == "fresh")
    seen = json.loads(shard["cases"][0]["answer"])
    assert seen["directory"] == os.path.realpath("app")
    assert seen["GIVEN"] == "yes"
    assert "RECORDERS_OWN" not in seen


def test_a_command_is_found_fingerprinted_and_run_in_its_own_surroundings():
    needs.module("mcp")
    Path("app/bin/snake").symlink_to(os.path.realpath(sys.executable))
    script = Path("app/mine.py")
    script.write_text(f"import json, os\nprint({REPORT})")
    variables = {"PATH": "bin", "no_proxy": "intranet.example"}
    shard = shard_from({"command": "snake mine.py"}, variables)
    seen = json.loads(shard["cases"][0]["answer"])
    assert seen["directory"] == os.path.realpath("app")
    assert seen["no_proxy"] == "intranet.example,127.0.0.1"
    assert "RECORDERS_OWN" not in seen
    script.write_text("print('another agent')")
    assert shard_from({"command": "snake mine.py"}, variables)["agent_fingerprint"] != shard["agent_fingerprint"]


def test_the_recorders_secret_and_the_agents_are_both_redacted_even_under_one_name(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "the-recorders-own-value")
    source = "import os\ndef agent(task, tools): return 'the-recorders-own-value ' + os.environ['SOME_KEY']"
    Path("app/mine.py").write_text(source)
    shard = shard_from({"agent": "mine:agent"}, {"SOME_KEY": "the-agents-own-value"})
    assert shard["cases"][0]["answer"] == "[redacted] [redacted]"
