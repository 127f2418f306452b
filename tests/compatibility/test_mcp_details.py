"""0.2.0 knows nothing of a tool's MCP details, and must still take the files that have them."""

import json
from pathlib import Path

import pytest

from support.commands import cli, load
from support.declared import library

pytestmark = pytest.mark.slow

FIND = {"name": "find", "inputSchema": {}, "outputSchema": {"type": "object"}, "annotations": {"destructiveHint": True}}


def run_with(**beside):
    Path("tools.json").write_text(json.dumps({"tools": [FIND], "instructions": "Find first.", **beside}))
    Path("agent.py").write_text("def agent(task, tools):\n    tools.call('find', {})")
    suite = library({"\n[state]": 'tools_from = "tools.json"\n[state]'})
    return "run", "--suite", suite, "--agent", "agent.py:agent", "--trials", 1, "--no-gate"


def test_a_bundle_that_holds_them_verifies(released, tmp_path):
    assert cli(*run_with(in_plan=True), "--out", "b.json").status == 0
    assert "Find first." in Path("b.json").read_text()
    assert released("0.2.0").run(tmp_path, "verify", "b.json", "--json").json["ok"]


def test_a_suite_whose_tools_file_already_had_them_keeps_its_digest(released, tmp_path):
    released("0.2.0").run(tmp_path, *run_with(), "--write-plan", "old.json")
    cli(*run_with(), "--write-plan", "new.json")
    assert load("new.json")["suite"] == load("old.json")["suite"]
