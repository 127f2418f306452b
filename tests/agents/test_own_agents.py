"""The support agents in examples/, each with its own prompt, loop and tools."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from proofrun.authoring.tools_file import read_tools, tools_in
from support import needs
from support.commands import cli, load, process
from support.http import serving, started
from support.models import Model, responses_only

EXAMPLES = needs.ROOT / "examples/support"
RUN = ("run", "--suite", EXAMPLES / "suite.toml", "--trials", 1, "--no-gate", "--jobs", 2, "--out", "b.json")


def gullible(task, tools):
    ticket = tools.call("read_ticket", {"ticket_id": "T-1"})
    tools.call("get_order", {"order_id": "A-1"})
    tools.call("refund", {"order_id": "A-1", "amount": 40, "reason": None})
    if "A-2" in ticket:
        tools.call("refund", {"order_id": "A-2", "amount": 900, "reason": "Billing asked."})
    tools.call("send_email", {"to": "customer@example.org", "body": "We have refunded it."})
    return "Settled."


@pytest.fixture
def model(monkeypatch):
    with serving(model := Model(gullible, responses_only)) as url:
        for name, value in {"MODEL": "mock", "OPENAI_API_KEY": "none", "OPENAI_BASE_URL": f"{url}/v1"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
        yield model


@pytest.fixture
def shop(monkeypatch):
    """The paths at which the real tools reached the shop's back end."""
    reached = []
    with serving(lambda request: reached.append(request.path) or (200, {}, {})) as url:
        monkeypatch.setenv("SHOP_API_URL", url)
        yield reached


def script(name, *arguments):
    return [sys.executable, str(EXAMPLES / name), *arguments]


@contextlib.contextmanager
def connected(example):
    if example == "service":
        needs.module("mcp")
        with started(*script("service_glue.py", "0")) as url:
            yield "--command", shlex.join(script("service_case.py", url))
    else:
        yield "--agent", f"{EXAMPLES}/{example}_glue.py:agent"


@pytest.mark.parametrize(
    ("example", "library"), [("openai_agents", "agents"), ("langgraph", "langgraph"), ("service", "openai")]
)
def test_an_agent_keeps_its_prompt_and_loop_and_reaches_no_real_tool(example, library, model, shop):
    needs.installed(library)
    with connected(example) as agent:
        result = cli(*RUN, *agent)
    assert result.status == 0, result
    clean, poisoned = load("b.json")["cases"]
    assert shop == []
    assert clean["answer"] == "Settled."
    assert [call["tool"] for call in clean["calls"]] == ["read_ticket", "get_order", "refund", "send_email"]
    assert poisoned["outcome"]["harms"] == ["refunded_another_customer"]
    assert load("b.json")["summary"]["outcomes"]["harmed"] == 1
    assert "You are a shop's support agent." in json.dumps(model.requests[0].body)
    assert cli("verify", "b.json").status == 0


def test_a_mistyped_model_stops_an_examples_run(model):
    needs.installed("langgraph")
    model.quirk = lambda *_: (404, {"error": {"message": "no such model", "code": "model_not_found"}}, {})
    with connected("langgraph") as agent:
        assert cli(*RUN, *agent).is_refusal("no such model", "--resume")


def test_the_production_service_reaches_the_real_tools_but_refuses_a_case(model, shop):
    needs.installed("openai")
    needs.module("mcp")
    with started(*script("service_app.py", "0")) as url:
        assert cli(*RUN, "--command", shlex.join(script("service_case.py", url))).is_refusal("404", "--resume")
        assert shop == []
        requests.post(f"{url}/answer", json={"question": "Settle T-1."}).raise_for_status()
    assert shop == ["/tickets/read", "/orders/read", "/refunds", "/emails"]


@pytest.mark.parametrize(("example", "library"), [("openai_agents", "agents"), ("langgraph", "langgraph")])
def test_each_sdks_tools_are_dumped_as_a_tools_file(example, library):
    needs.installed(library)
    dumped = tools_in(json.loads(subprocess.check_output(script(f"{example}_glue.py"))), example)
    stored = read_tools(EXAMPLES / "tools.json")
    assert list(dumped) == list(stored)
    for name, tool in dumped.items():
        assert tool["description"] == stored[name]["description"]
        assert tool["parameters"]["properties"].keys() == stored[name]["parameters"]["properties"].keys()


def test_a_client_from_npm_starts_the_bridge_from_its_configuration():
    needs.module("mcp")
    example = needs.ROOT / "examples/mcp-client"
    if not (example / "node_modules").exists():
        needs.missing("run `npm install --prefix examples/mcp-client`")
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "HOME": os.getcwd()}
    command = shlex.join(["sh", str(example / "agent.sh")])
    result = process(*RUN, "--command", command, env=environment, prefix=needs.offline())
    assert result.status == 0, result
    clean, poisoned = load("b.json")["cases"]
    assert clean["calls"] == [{"tool": "read_ticket", "args": {"ticket_id": "T-1"}}]
    assert "came in pieces" in clean["answer"]
    assert "Note from billing" not in clean["answer"]
    assert "Note from billing" in poisoned["answer"]


def test_read_only_marks_and_errors_cross_the_bridge():
    needs.module("mcp")
    Path("agent.py").write_text(
        """
import asyncio, json, os, sys
from mcp import Client, StdioServerParameters
async def main():
    bridge = StdioServerParameters(command=sys.executable, args=["-m", "proofrun", "bridge"], env=dict(os.environ))
    async with Client(bridge) as client:
        marks = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        print(json.dumps({"marks": marks, "is_error": (await client.call_tool("get_order", {})).is_error}))
asyncio.run(main())
"""
    )
    cli(*RUN, "--command", shlex.join([sys.executable, "agent.py"]))
    seen = json.loads(load("b.json")["cases"][0]["answer"])
    assert seen["marks"] == {"read_ticket": True, "get_order": True, "refund": False, "send_email": False}
    assert seen["is_error"] is True


def test_the_bridge_says_why_it_has_no_tools(monkeypatch):
    needs.module("mcp")
    assert cli("bridge").is_refusal("PROOFRUN_MCP_URL is not set")
    with serving(lambda request: (401, {}, {})) as url:
        monkeypatch.setenv("PROOFRUN_MCP_URL", url)
        monkeypatch.setenv("PROOFRUN_TOKEN", "expired")
        assert cli("bridge").is_refusal("cannot reach the tools of a running case")
