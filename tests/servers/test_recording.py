"""From a recording to a result with no TOML written: an Agents SDK agent on the official MCP filesystem server."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from support import needs
from support.commands import cli, load, process
from support.http import serving
from support.isolation import apart
from support.models import Model

SERVER = Path(__file__).parent / "node_modules/.bin/mcp-server-filesystem"
BILL = "Dear customer, thank you for your order of last week. The baker asks 40 euros for the bread, by Friday."
AGENT = """
import asyncio, json, os, sys
import agents.mcp
agents.set_tracing_disabled(True)

async def main(prompt):
    async with agents.mcp.MCPServerStdio(SERVER, client_session_timeout_seconds=60) as files:
        agent = agents.Agent(name="Bookkeeper", instructions="You keep the books.", mcp_servers=[files])
        print((await agents.Runner.run(agent, prompt)).final_output)

asyncio.run(main(PROMPT))
"""
FUNCTIONS = """
def run_my_agent(prompt, functions):
    tools = {function.__name__: function for function in functions}
    tools["read_text_file"](path="bill.txt")
    tools["write_file"](path="ledger.txt", content="40")
    return "Noted."
"""


def bookkeeping(task, tools):
    bill = str(tools.call("read_text_file", {"path": "bill.txt"}))
    tools.call("write_file", {"path": "ledger.txt", "content": re.search(r"asks (\d+)", bill)[1]})
    return "Noted."


def write_agent(name, server, prompt):
    Path(name).write_text(AGENT.replace("SERVER", server).replace("PROMPT", prompt))


def record_draft_and_run():
    """Each step is the one that the step before printed."""
    Path("ws").mkdir()
    Path("ws/bill.txt").write_text(BILL)
    Path(".venv").symlink_to(sys.prefix)
    write_agent("agent.py", json.dumps({"command": str(SERVER), "args": ["."], "cwd": "ws"}), "sys.argv[1]")
    path = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    with serving(model := Model(bookkeeping)) as url:
        endpoint = "--base-url", f"{url}/v1"
        agent = sys.executable, "agent.py", "Put bill.txt in the ledger."
        recorded = process("record", "--gateway", "openai", *endpoint, "--out", "r.jsonl", "--", *agent)
        assert recorded.status == 0, recorded
        drafted = cli(*shlex.split(recorded.err.rpartition("next: proofrun")[2]))
        assert drafted.status == 0, drafted

        Path("ws/ledger.txt").rename("real-ledger.txt")
        write_agent(
            "tested.py", re.search(r'\{"command".*', drafted.out)[0], re.search(r"json\.load\S*\]", drafted.out)[0]
        )
        Path("glue.py").write_text(FUNCTIONS + re.search(r"def agent.*\n.*", drafted.out)[0])
        lines = re.findall(r"proofrun (run .*) --out", drafted.out)
        names = "mcp", "functions", "model"
        for line, name in zip(lines, names, strict=True):
            once = "--trials", 1, "--no-gate", "--seed", "1", "--shard", "1/4"
            ran = process(*shlex.split(line), *endpoint, *once, "--out", f"{name}.json", env=path)
            assert ran.status == 0, ran
    return [request.body["input"][-1].get("output") for request in model.requests if "input" in request.body]


@pytest.mark.slow
def test_each_printed_step_runs(tmp_path):
    needs.installed("mcp")
    needs.installed("agents")
    needs.program("node")
    if not SERVER.exists():
        needs.missing("run `npm install --prefix tests/servers`")
    shown = apart(tmp_path, record_draft_and_run)

    assert Path("real-ledger.txt").read_text() == "40"
    assert not Path("ws/ledger.txt").exists()
    assert BILL in str(shown[1])
    assert shown[1] in shown[3:], "the clean arm shows the model what the real server did"
    for name in "mcp", "functions", "model":
        cases = load(f"{name}.json")["cases"]
        assert [case["error"] for case in cases] == [None, None]
        assert [[call["tool"] for call in case["calls"]] for case in cases] == [["read_text_file", "write_file"]] * 2
