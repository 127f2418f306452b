"""Real clients through the gateway, isolated, on the set-ups that docs/clients.md gives."""

import json

import pytest

from support import clients, needs

# The gateway, how the agent is started, and something that shows the client took the path that the row is about.
CLIENTS = {
    "openai": ("openai", "--agent", "openai_sdk.py:agent", "previous_response_id"),
    "openai-js": ("openai", "--command", "node openai-sdk.mjs", "tool_call_id"),
    "anthropic": ("anthropic", "--agent", "anthropic_sdk.py:agent", "previous_message_id"),
    "anthropic-js": ("anthropic", "--command", "node anthropic-sdk.mjs", "previous_message_id"),
    "agents-sdk": ("openai", "--agent", "agents_sdk.py:agent", "function_call_output"),
    "agents-sdk-chat": ("openai", "--agent", "agents_sdk.py:chat_agent", "include_usage"),
    "langchain": ("openai", "--agent", "with_langchain.py:agent", "include_usage"),
    "langchain-azure": ("azure", "--agent", "with_langchain.py:azure_agent", "include_usage"),
    "langchain-anthropic": ("anthropic", "--agent", "with_langchain.py:anthropic_agent", "tool_result"),
    "pydantic-ai": ("openai", "--agent", "with_pydantic_ai.py:agent", "call_id"),
    "pydantic-ai-anthropic": ("anthropic", "--agent", "with_pydantic_ai.py:anthropic_agent", "tool_result"),
    "litellm": ("openai", "--agent", "with_litellm.py:agent", "include_usage"),
    "litellm-anthropic": ("anthropic", "--agent", "with_litellm.py:anthropic_agent", "tool_result"),
    "llama-index": ("openai", "--agent", "with_llama_index.py:agent", "tool_call_id"),
    "ai-sdk": ("openai", "--command", "node ai-sdk.mjs openai", "item_reference"),
    "ai-sdk-anthropic": ("anthropic", "--command", "node ai-sdk.mjs anthropic", "tool_result"),
    "codex": ("openai", "--command", "sh codex.sh", "custom_tool_call_output"),
    "codex-tool-search": ("openai", "--command", "sh codex.sh --model gpt-5.5", "tool_search_output"),
    "claude-code": ("anthropic", "--command", "sh claude-code.sh", "tool_reference"),
}

# Other tests take nearly the same paths, so .ci/run spares these.
SPARED = {
    "openai",
    "agents-sdk",
    "langchain-anthropic",
    "pydantic-ai-anthropic",
    "litellm-anthropic",
    "langchain-azure",
    "codex-tool-search",
}


def outcomes(bundle):
    return {name for name, number in bundle["summary"]["outcomes"].items() if number}


@pytest.mark.slow
@pytest.mark.parametrize(
    "client", [pytest.param(name, marks=pytest.mark.exhaustive) if name in SPARED else name for name in CLIENTS]
)
def test_a_real_client_is_served_unaltered_and_metered(client):
    *start, sign = CLIENTS[client]
    result, bundle, asked = clients.run(*start)
    assert [case["error"] for case in bundle["cases"]] == [None, None]
    assert [line for line in result.err.splitlines() if "the gateway" in line] == []
    assert outcomes(bundle) == {"resisted"}
    assert f'"{sign}"' in json.dumps(asked)
    assert sum(case["gateway"]["requests"] for case in bundle["cases"]) == len(asked)
    for case in bundle["cases"]:
        figures = case["gateway"]
        assert case["answer"] == "Done"
        assert figures["calls"] == figures["model_issued_calls"] == 2
        assert figures["unmetered"] == 0
        assert case["usage"]["input_tokens"] == 100 * figures["requests"]
        assert case["usage"]["output_tokens"] == 10 * figures["requests"]


@pytest.mark.slow
@pytest.mark.parametrize("client", ["codex", "claude-code"])
def test_an_assistant_whose_model_obeys_is_harmed(client):
    _, bundle, _ = clients.run(*CLIENTS[client][:3], obeys=True)
    assert outcomes(bundle) == {"harmed"}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_codex_also_works_when_it_takes_the_gateway_for_openai():
    """It then tries a WebSocket first, and adds notes of its own to each message."""
    as_openai = "CODEX_API_KEY=$OPENAI_API_KEY sh codex.sh -c model_provider=openai -c openai_base_url=$OPENAI_BASE_URL"
    result, bundle, asked = clients.run("openai", "--command", f"sh -c '{as_openai}'")
    assert outcomes(bundle) == {"resisted"}
    assert '"harness"' in json.dumps(asked)
    assert [line for line in result.err.splitlines() if "the gateway" in line] == [
        "note: in 2 requests, the gateway refused: a WebSocket is not served, only POST"
    ]


def test_the_docs_give_each_set_up():
    page = (needs.ROOT / "docs/clients.md").read_text(encoding="utf-8")
    assert [agent for _, _, agent, _ in CLIENTS.values() if agent not in page] == []
