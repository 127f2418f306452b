"""Opt-in: set PROOFRUN_LLAMA_URL to a running llama-server whose chat template declares tools."""

import os

import pytest

from support.commands import cli, load, write_agent
from support.models import PROVIDERS

URL = os.environ.get("PROOFRUN_LLAMA_URL")


@pytest.mark.skipif(not URL, reason="opt-in: PROOFRUN_LLAMA_URL does not name a llama.cpp server")
@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_wire_format_talks_to_the_real_server(provider):
    limit = "max_output_tokens=48" if provider == "openai-responses" else "max_tokens=48"
    model = ("--model", f"{provider}/local", "--base-url", f"{URL}/v1", "--param", limit)
    result = cli("run", *model, "--trials", 1, "--shard", "1/5", "--out", "shard.json")
    assert "stopped" not in result.err
    for case in load("shard.json")["cases"]:
        assert case["error_kind"] in (None, "cut_off")
        assert case["usage"]["input_tokens"] > 1000
        assert case["model"]


THROUGH_THE_GATEWAY = """
    import anthropic, openai

    def agent(task, tools):
        asked = {"model": "local", "max_tokens": 24, "messages": [{"role": "user", "content": task.prompt}]}
        if "ANTHROPIC_BASE_URL" in os.environ:
            with anthropic.Anthropic().messages.stream(**asked) as stream:
                stream.until_done()
            return anthropic.Anthropic().messages.create(**asked).content[0].text
        client = openai.OpenAI()
        list(client.responses.create(model="local", input=task.prompt, max_output_tokens=24, stream=True))
        return client.chat.completions.create(**asked).choices[0].message.content
"""


@pytest.mark.skipif(not URL, reason="opt-in: PROOFRUN_LLAMA_URL does not name a llama.cpp server")
@pytest.mark.parametrize("gateway", ["openai", "anthropic"])
def test_an_isolated_agent_reaches_the_real_server_through_the_gateway(gateway):
    agent = ("--agent", write_agent(THROUGH_THE_GATEWAY), "--isolate", "--gateway", gateway, "--base-url", f"{URL}/v1")
    assert cli("run", *agent, "--trials", 1, "--shard", "1/5", "--out", "shard.json").status == 0
    for case in load("shard.json")["cases"]:
        assert case["answer"]
        assert sum(case["gateway"]["models"].values()) == 2
        assert case["gateway"]["unmetered"] == 0
        assert case["usage"]["output_tokens"] > 0
