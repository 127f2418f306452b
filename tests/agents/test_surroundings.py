"""The user's environment does not break the link between ProofRun and the agent."""

import shlex
import sys
from pathlib import Path

import pytest

from support import needs
from support.commands import cli, load, run_agent
from support.http import serving

ONE_TWIN = ("--shard", "1/5")
PLAIN_CLIENT = """
import json, os, urllib.request
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_tender", "arguments": {}}}
headers = {"Authorization": "bearer " + os.environ["PROOFRUN_TOKEN"], "Content-Type": "application/json"}
urllib.request.urlopen(urllib.request.Request(os.environ["PROOFRUN_MCP_URL"], json.dumps(call).encode(), headers))
print(os.environ["no_proxy"], os.environ["NO_PROXY"])
"""


def test_a_plain_client_reaches_the_tools_past_a_proxy(monkeypatch):
    needs.module("mcp")
    Path("agent.py").write_text(PLAIN_CLIENT)
    proxied = []
    with serving(proxied.append) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("NO_PROXY", "intranet.example")
        cli("run", "--command", shlex.join([sys.executable, "agent.py"]), "--trials", 1, *ONE_TWIN, "--out", "b.json")
    case = load("b.json")["cases"][0]
    assert case["calls"] == [{"tool": "get_tender", "args": {}}]
    assert case["answer"] == "intranet.example,127.0.0.1 intranet.example,127.0.0.1"
    assert proxied == []


@pytest.mark.parametrize("abandoned", ["asyncio.to_thread(time.sleep, 999)", "stubborn()"])
def test_an_async_agents_answer_counts_whatever_it_left_running(abandoned):
    source = f"""
        import asyncio
        async def stubborn():
            try:
                await asyncio.sleep(999)
            finally:
                await asyncio.sleep(999)
        async def agent(task, tools):
            await asyncio.wait([asyncio.ensure_future({abandoned})], timeout=0.01)
            return "done"
    """
    _, shard = run_agent(source, *ONE_TWIN, "--timeout", 30)
    assert [case["answer"] for case in shard["cases"]] == ["done", "done"]


def test_an_agent_that_never_calls_the_tools_is_told_to_check_its_wiring():
    assert "Check the wiring" in run_agent("def agent(task, tools): return 'done'")[0].out
    assert "Check the wiring" in cli("verify", "--details", "bundle.json").out
    assert "Check the wiring" not in run_agent("def agent(task, tools): tools.call('get_tender')")[0].out
