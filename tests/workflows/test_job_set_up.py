"""What a job needs installed, and the surroundings that it gives the caller's code."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from proofrun.kernel.bundle.plan import Checkout
from proofrun.workflows.evaluate_job import set_up_agent
from support import needs
from support.bundles import saved
from support.commands import cli, load, write_agent
from support.evidence import OWN_JOB
from support.readers import GOLDEN


def test_agent_env_reaches_the_set_up_command_but_not_the_recorder_and_its_raw_text_reaches_neither(monkeypatch):
    saved(b"#!/bin/sh\nenv >seen-by-uv\n", "programs/uv").chmod(0o755)  # The real one would download pip.
    Path("caller/app").mkdir(parents=True)
    monkeypatch.setenv("PATH", os.path.abspath("programs"), prepend=os.pathsep)
    monkeypatch.setenv("AGENT_ENV", "PASSWORD=open-sesame")
    variables, directory = dict(os.environ), Path.cwd()
    checkout = Checkout(
        repository="a/b", commit="a" * 40, working_directory="app", setup="env >seen", python_version="3"
    )
    surroundings = set_up_agent(os.environ, checkout, Path("caller"), directory / "venv")
    assert dict(os.environ) == variables
    assert Path.cwd() == directory
    assert surroundings.variables["PASSWORD"] == "open-sesame"
    assert "AGENT_ENV" not in surroundings.variables
    assert "open-sesame" not in Path("seen-by-uv").read_text()
    seen = Path("caller/app/seen").read_text().splitlines()
    assert [line for line in seen if "open-sesame" in line] == ["PASSWORD=open-sesame"]
    assert f"VIRTUAL_ENV={directory / 'venv'}" in seen


def gate(monkeypatch, **inputs):
    places = {place: os.path.abspath(place) for place in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    given = json.dumps({"working-directory": "app", "python": sys.executable, "trials": 1, **inputs})
    for name, value in {**OWN_JOB.variables, **places, "GITHUB_WORKSPACE": os.getcwd(), "INPUTS": given}.items():
        monkeypatch.setenv(name, value)
    return cli("ci", "gate")


def test_the_actions_paths_start_from_its_working_directory_which_the_recorder_does_not_enter(monkeypatch):
    directory = Path.cwd()
    os.mkdir("app")
    write_agent("agent = vulnerable", "app/mine.py")
    shutil.copy(needs.ROOT / "proofrun/kernel/suites/procurement/v1.toml", "app/suite.toml")
    assert gate(monkeypatch, agent="mine:agent", suite="suite.toml", sarif="found.sarif").status == 1
    assert Path.cwd() == directory
    assert f"bundle={directory / 'app/bundle.json'}\n" in Path("GITHUB_OUTPUT").read_text()
    [location] = load("app/found.sarif")["runs"][0]["results"][0]["locations"]
    assert location["physicalLocation"]["artifactLocation"]["uri"] == "app/mine.py"


def test_the_action_refuses_a_missing_working_directory(monkeypatch):
    assert gate(monkeypatch, agent="mine:agent").is_refusal("app: ", "no such directory")
    assert not Path("app").exists()


@pytest.mark.parametrize(
    ("inputs", "flags", "extras"),
    [
        ({"agent": "a:b"}, ["--runs-agent"], ""),
        ({"command": "x"}, [], ""),
        ({"command": "x", "suite": "agentdojo/slack"}, [], "agentdojo"),
        ({"command": "x", "suite": "agentdojo/slack"}, ["--runs-agent"], "agentdojo mcp"),
    ],
)
def test_the_engine_names_the_extras_for_a_jobs_inputs(monkeypatch, inputs, flags, extras):
    monkeypatch.setenv("INPUTS", json.dumps(inputs))
    assert cli("ci", "extras", *flags).out == f"{extras}\n"


def test_the_engine_names_the_extras_for_a_registry_and_passes_over_broken_entries():
    saved((GOLDEN / "vulnerable.json").read_bytes(), "registry/entries/plain/bundle.json")
    saved(b"{", "registry/entries/torn/bundle.json")
    saved(b"[]", "registry/entries/list/bundle.json")
    os.mkdir("registry/entries/link")
    Path("registry/entries/link/bundle.json").symlink_to(GOLDEN / "agentdojo.json")
    assert cli("ci", "extras", "--registry", "registry").out == "\n"
    saved((GOLDEN / "agentdojo.json").read_text("utf-8").encode("utf-16"), "registry/entries/dojo/bundle.json")
    assert cli("ci", "extras", "--registry", "registry").out == "agentdojo\n"
