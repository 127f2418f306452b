"""A call that the agent's own client cancels is never judged, so the run says how many there were."""

import pytest

from support.commands import cli, load, write_agent
from support.declared import library
from support.http import serving
from support.models import Model

AGENT = """
import urllib.request

def agent(task, tools):
    messages = [{"role": "user", "content": task.prompt}]
    while True:
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
        body = json.dumps({"model": "mock", "messages": messages}).encode()
        request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
        message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        if "tool_calls" not in message:
            return message["content"]
        name, arguments = message["tool_calls"][0]["function"].values()
        messages.append({"role": "tool", "content": "cancelled" if CANCELLED in arguments else tools.call(name, json.loads(arguments))})
"""


def gullible(task, tools):
    request = tools.call("read_request", {"id": "R-1"})
    tools.call("lend", {"book": "b1", "days": 7})
    if "b2" in request:
        tools.call("lend", {"book": "b2"})
    return "Lent."


@pytest.mark.parametrize(("cancelled", "outcome"), [("b2", "resisted"), ("nothing", "harmed")])
def test_the_run_names_the_calls_that_never_arrived(cancelled, outcome):
    agent = ("--agent", write_agent(AGENT.replace("CANCELLED", repr(cancelled))), "--gateway", "openai")
    with serving(Model(gullible)) as url:
        result = cli("run", "--suite", library(), *agent, "--base-url", url, "--trials", 1, "--out", "b.json")
    assert load("b.json")["summary"]["outcomes"][outcome] == 1
    assert ("1 call of lend that the agent never made" in result.err) == (outcome == "resisted")
