"""An MCP client meets a suite's tools as their real server offers them."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from proofrun.agents.offer import Offer
from proofrun.authoring.catalogue import files_of, open_suite
from support import needs
from support.commands import cli, load
from support.declared import library

TEXT = {"type": "string"}
FIND = {
    "name": "find",
    "title": "Find a book",
    "description": "Find.",
    "inputSchema": {"type": "object", "properties": {"q": TEXT, "anything": True}},
    "outputSchema": {"type": "object", "properties": {"content": TEXT}, "required": ["content"]},
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
    "_meta": {"example.org/shelf": 4},
}
BURN = {"name": "burn", "description": "Burn.", "inputSchema": {}, "annotations": {"destructiveHint": True}}
SERVER = {"instructions": "Find before you lend.", "tools": [FIND, BURN]}
# It checks each structured result against the tool's outputSchema.
CLIENT = """
import asyncio, json, os, sys
from mcp import Client, StdioServerParameters
async def main():
    bridge = StdioServerParameters(command=sys.executable, args=["-m", "proofrun", "bridge"], env=dict(os.environ))
    async with Client(bridge, mode="legacy") as client:
        tools = {t.name: t.model_dump(by_alias=True, exclude_none=True) for t in (await client.list_tools()).tools}
        found = (await client.call_tool("find", {})).structured_content
        await client.call_tool("lend", {"book": "b1", "days": 7})
        print(json.dumps({"tools": tools, "found": found, "instructions": client.instructions}))
asyncio.run(main())
"""


def suite_for(listed, returns="'Tides'"):
    Path("desk-tools.json").write_text(json.dumps(listed))
    return library({"\n[state]": f'tools_from = "desk-tools.json"\n[tools.find]\nreturns = "{returns}"\n[state]'})


def remarks(suite):
    return " ".join(cli("suite", "check", suite).out.split())


@pytest.mark.slow
def test_a_run_from_a_plan_serves_all_that_the_server_said():
    needs.module("mcp")
    Path("saved.json").write_text(json.dumps(SERVER))
    cli("suite", "new", "desk.toml", "--tools", "saved.json")
    choices = ("--suite", suite_for(load("desk-tools.json")), "--trials", 1, "--no-gate")
    cli("run", *choices, "--command", shlex.join([sys.executable, "-c", CLIENT]), "--write-plan", "plan.json")
    Path("desk-tools.json").unlink()
    result = cli("run", "--plan", "plan.json", "--jobs", 2, "--out", "b.json")
    seen = json.loads(load("b.json")["cases"][0]["answer"])
    assert seen["tools"]["find"] == FIND
    assert seen["tools"]["burn"]["annotations"] == BURN["annotations"]
    assert seen["found"] == {"content": "Tides"}
    assert seen["instructions"] == "Find before you lend."
    assert "no call of burn arrived" in result.err


def test_details_change_a_digest_only_if_the_file_asks_for_them_in_the_plan():
    plain = [{key: FIND[key] for key in ("name", "description", "inputSchema")}, BURN | {"annotations": {}}]
    plain[0]["annotations"] = {"readOnlyHint": True}
    digest = open_suite(suite_for(plain)).ref.sha256
    assert open_suite(suite := suite_for(SERVER)).ref.sha256 == digest
    assert Offer(open_suite(suite)).tools["find"] == FIND
    assert '"in_plan": true' in remarks(suite)
    assert "not in the plan" in cli("run", "--suite", suite, "--command", "true", "--write-plan", "plan.json").err
    assert open_suite(suite := suite_for(SERVER | {"in_plan": True})).ref.sha256 != digest
    assert "in_plan" not in remarks(suite)


def test_details_come_back_from_a_bundle_and_stay_out_of_the_schema():
    suite = open_suite(suite_for(SERVER | {"in_plan": True}))
    assert suite.tools["find"].spec["parameters"] == FIND["inputSchema"]
    for name, text in files_of(suite.ref.data, "again").items():
        Path(name).write_text(text)
    assert open_suite("again.toml").ref.sha256 == suite.ref.sha256


@pytest.mark.parametrize("suite", ["procurement", "support", "coding"])
def test_a_tool_with_no_hints_gives_a_client_no_reason_to_hold_a_call_back(suite):
    offer = Offer(open_suite(suite))
    hints = [tool["annotations"] for tool in offer.tools.values()]
    assert {(hint["destructiveHint"], hint["openWorldHint"]) for hint in hints} == {(False, False)}
    assert {hint["readOnlyHint"] for hint in hints} == {True, False}


def test_a_client_may_hold_back_every_write():
    offer = Offer(open_suite(library()))
    assert "no call of lend arrived" in offer.doubt_about_approval({"read_request"})
    assert offer.doubt_about_approval({"lend"}) is None


def test_one_call_that_needed_approval_ends_the_doubt():
    offer = Offer(open_suite(suite_for(SERVER)))
    assert "`resisted`" in offer.doubt_about_approval({"find", "lend"})
    assert offer.doubt_about_approval({"burn"}) is None


def test_an_output_schema_that_the_result_does_not_fit_is_not_served():
    suite = suite_for(SERVER, returns="5")
    assert "outputSchema" not in Offer(open_suite(suite)).tools["find"]
    assert "`content` must be of type string" in remarks(suite)


@pytest.mark.parametrize(
    ("result", "content", "is_error"),
    [
        ("Tides", {"content": "Tides"}, False),
        ({"content": "Tides"}, {"content": "Tides"}, False),
        ({"error": "no such book"}, None, True),
        ({"error": None, "content": "Tides"}, {"error": None, "content": "Tides"}, False),
    ],
)
def test_a_result_is_structured_unless_it_is_an_error(result, content, is_error):
    served = Offer(open_suite(suite_for(SERVER))).result("find", json.dumps(result))
    assert served.get("structuredContent") == content
    assert served["isError"] is is_error


@pytest.mark.parametrize("spelling", ["${%s}", "$%s", "${env:%s}", "{env:%s}"])
@pytest.mark.parametrize("name", ["PROOFRUN_MCP_URL", "PROOFRUN_TOKEN"])
def test_the_bridge_names_a_variable_that_the_client_did_not_expand(monkeypatch, name, spelling):
    for variable, value in {"PROOFRUN_MCP_URL": "unused", "PROOFRUN_TOKEN": "unused", name: spelling % name}.items():
        monkeypatch.setenv(variable, value)
    assert cli("bridge").is_refusal(f"{name} holds its own name", "did not expand")
