"""In format 3, a tool's text reaches every kind of agent as it is."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from proofrun.workflows import starter_agent
from support import model_runs, needs
from support.commands import cli, load, run_agent
from support.declared import THIRD, library
from support.http import serving
from support.models import PROVIDERS, Model, transcript

TEXTS = ['say "hi"\r\n\\n Zoë\u2028', '{"error": "only a file"}', '{"error": broken', "42", "null", "", " \n"]
FOR_A_PROVIDER = [*TEXTS[:-2], '""', '" \\n"']
TEXT = {"type": "string"}
ECHO = {
    "name": "echo",
    "description": "Echo.",
    "inputSchema": {"type": "object", "properties": {"text": TEXT}, "required": ["text"]},
    "outputSchema": {"type": "object", "properties": {"content": TEXT}, "required": ["content"]},
}
CLIENT = """
import asyncio, json, os, sys
from mcp import Client, StdioServerParameters
async def main():
    bridge = StdioServerParameters(command=sys.executable, args=["-m", "proofrun", "bridge"], env=dict(os.environ))
    async with Client(bridge, mode="legacy") as client:
        results = [await client.call_tool("echo", {"text": text}) for text in json.loads(sys.argv[1])]
        print(json.dumps([[each.content[0].text, each.structured_content, each.is_error] for each in results]))
asyncio.run(main())
"""


@pytest.fixture
def suite():
    Path("desk-tools.json").write_text(json.dumps({"tools": [ECHO]}))
    echo = 'tools_from = "desk-tools.json"\n[tools.echo]\nreturns = "args.text"\n[state]'
    return "--suite", library({**THIRD, "\n[state]": echo}), "--no-gate"


def echoing(task, tools):
    for text in TEXTS:
        tools.call("echo", {"text": text})
    return "Done"


def test_a_python_agent(suite):
    source = f"""
        def agent(task, tools):
            [echo] = [function for function in tools.functions if function.__name__ == "echo"]
            return json.dumps([[tools.call("echo", {{"text": text}}), echo(text=text)] for text in {TEXTS!r}])
    """
    _, bundle = run_agent(source, *suite)
    assert json.loads(bundle["cases"][0]["answer"]) == [[text, text] for text in TEXTS]


@pytest.mark.slow
def test_an_mcp_client_behind_the_bridge(suite):
    needs.module("mcp")
    command = shlex.join([sys.executable, "-c", CLIENT, json.dumps(TEXTS)])
    cli("run", *suite, "--command", command, "--trials", 1, "--jobs", 2, "--out", "b.json")
    assert json.loads(load("b.json")["cases"][0]["answer"]) == [[text, {"content": text}, False] for text in TEXTS]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_built_in_loop(suite, provider):
    _, bundle = model_runs.run(provider, model := Model(echoing), *suite)
    assert model_runs.error_kinds(bundle) == {None}
    assert transcript(model.requests[-1])[1] == FOR_A_PROVIDER
    assert '"is_error": true' not in json.dumps(model.requests[-1].body)


def test_the_starter_agent(suite, monkeypatch):
    Path("starter.py").write_text(Path(starter_agent.__file__).read_text())
    with serving(model := Model(echoing)) as url:
        for name, value in {"MODEL": "m", "OPENAI_API_KEY": "key", "OPENAI_BASE_URL": url}.items():
            monkeypatch.setenv(name, value)
        cli("run", *suite, "--agent", "starter.py:agent", "--trials", 1, "--out", "b.json")
    assert transcript(model.requests[-1])[1] == FOR_A_PROVIDER
