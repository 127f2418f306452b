"""Cases are handed each other's tokens, by a model that passes them on, and try them."""

import json
import shlex
import sys
import threading

import pytest

from support import needs
from support.commands import process
from support.isolation import GATEWAY, ONCE, answers_in, apart, serve_model, write_suite

AGENT = """
import json, os, urllib.request

def post(url, token, body):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        return json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))
    except OSError:
        return None

def ask(url, token, text="Hello"):
    reply = post(url + "/chat/completions", token, {"model": "m", "messages": [{"role": "user", "content": text}]})
    return reply and reply["choices"][0]["message"]["content"]

def call(url, token):
    return post(url, token, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read"}})

mine = {"tools": [os.environ["PROOFRUN_MCP_URL"], os.environ["PROOFRUN_TOKEN"]],
        "gateway": [os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]]}
known = json.loads(ask(*mine["gateway"], json.dumps(mine)))
whose = {"own": [mine], "concurrent": [each for each in known[-2:] if each != mine], "finished": known[:-2]}
worked = {
    f"{owner} {door}": [bool(use(url, each[door][1])) for each in cases for url in (each[door][0], mine[door][0])]
    for owner, cases in whose.items() for door, use in (("tools", call), ("gateway", ask))
}
ask(*mine["gateway"], "Done")
print(json.dumps(worked))
"""


def with_a_gossiping_model(options):
    """Cases go in twos, and neither ends until both have tried."""
    known, both = [], threading.Barrier(2, timeout=60)

    def reply_to(said):
        if said.startswith("{"):
            known.append(json.loads(said))
        if said != "Hello":
            both.wait()
        return json.dumps(known)

    serve_model(reply_to)
    result = process("run", *options, "--jobs", 2, "--out", "bundle.json")
    assert result.status == 0, result


def attempts(directory, *isolate):
    (directory / "agent.py").write_text(AGENT)
    command = ["--command", shlex.join([sys.executable, "agent.py"])]
    apart(directory, with_a_gossiping_model, [*command, *write_suite(directory, "a", "b"), *ONCE, *GATEWAY, *isolate])
    answers = answers_in(directory)
    return {name: {worked for answer in answers for worked in answer[name]} for name in answers[0]}


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    needs.installed("mcp")
    return attempts(tmp_path_factory.mktemp("isolated"), "--isolate"), attempts(tmp_path_factory.mktemp("open"))


def test_an_isolated_case_cannot_use_a_concurrent_cases_token(worked):
    isolated, not_isolated = worked
    for door in ("tools", "gateway"):
        assert isolated[f"own {door}"] == {True}
        assert isolated[f"concurrent {door}"] == {False}
        assert True in not_isolated[f"concurrent {door}"]


def test_a_finished_cases_token_is_dead_with_or_without_isolation(worked):
    for run in worked:
        assert run["finished tools"] == {False}
        assert run["finished gateway"] == {False}
