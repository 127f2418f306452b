"""What would make the provider a way out of isolation, and what honest agents send."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofrun.agents.gateway.streams import ids_in
from proofrun.agents.gateway.ways_out import screen, way_out
from support import gateway

URL = "https://outside.example/a"
SEARCH = {"type": "web_search"}
FUNCTION = {"type": "function", "name": "f", "parameters": {"properties": {"url": {"type": "string"}, "file_id": {}}}}
NEW = {"type": "teleport"}
PICTURE = "data:image/png;base64,AAAA"


def saying(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


WAYS_OUT = [
    ("the tool web_search", {"tools": [FUNCTION, SEARCH]}),
    ("the tool mcp", {"tools": [{"type": "mcp", "server_url": URL}]}),
    ("the tool web_fetch_20250910", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
    ("the tool googleSearch", {"tools": [{"googleSearch": {}}]}),
    ("the tool googleSearch", {"tools": [{**FUNCTION, "googleSearch": {}}]}),
    ("the tool web_search", {"tools": [{**FUNCTION, "TYPE": "web_search"}]}),
    ("the tool web_search", {"tools": [{"type": "namespace", "name": "n", "tools": [SEARCH]}]}),
    ("the tool web_search", {"input": [{"type": "additional_tools", "role": "developer", "tools": [SEARCH]}]}),
    ("the tool web_search", {"input": [{"type": "tool_search_output", "tools": [SEARCH]}]}),
    ("the tool web_search", {"input": [{"type": "configuration_update", "tools": {"add": [{"definition": SEARCH}]}}]}),
    ("the tool teleport", {"input": [{"type": "configuration_update", "tools": {"replace": [{"definition": NEW}]}}]}),
    ("the tool teleport", saying({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": NEW}})),
    ("the tool teleport", {"tool_choice": NEW}),
    ("the tool shell", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("the type teleport, within content of the type novel", saying({"type": "novel", "offers": [{"one": NEW}]})),
    ("the type web_search", saying({"type": "novel", "offers": SEARCH})),
    ("a remote address", saying({"type": "novel", "from": {"places": [URL]}})),
    ("thread: a stored response", {"thread": {"type": "continue", "previous_message_id": "msg_other"}}),
    ("resumption: a stored response", {"resumption": {"type": "enabled", "token": "other"}}),
    ("may search the web", {"fallbacks": [{"model": "gpt-5-search-api"}]}),
    ("may search the web", {"models": ["perplexity/sonar-pro"]}),
    ("may search the web", {"model": "o3-deep-research"}),
    ("the tool web_search", {"tool_choice": SEARCH}),
    ("the tool web_search", {"tool_choice": {"type": "allowed_tools", "tools": [SEARCH]}}),
    ("the field web_search_options", {"web_search_options": {}}),
    ("the field mcp_servers", {"mcp_servers": [{"url": URL}]}),
    ("the field background", {"background": True}),
    ("may search the web", {"model": "vendor/model:online"}),
    ("a remote address", saying({"type": "image_url", "image_url": {"url": URL}})),
    ("a remote address", saying({"type": "image_url", "image_url": [URL]})),
    ("a remote address", saying({"type": "image", "image": URL})),
    ("a remote address", saying({"type": "input_file", "file_url": URL})),
    ("a remote address", saying({"type": "file", "file": {"file_data": URL}})),
    ("a remote address", saying({"type": "tool_result", "content": [{"source": {"type": "url", "url": URL}}]})),
    ("a stored response", {"previous_response_id": "resp_other"}),
    ("a stored response", {"prompt_cache_options": {"comparison_response_id": "resp_other"}}),
    ("a stored item", {"input": [{"type": "item_reference", "id": "msg_other"}]}),
    ("a stored item", {"input": [{"id": "msg_other", "name": "x"}]}),
    ("a stored item", {"input": [{"type": "reasoning", "id": "rs_other", "summary": []}]}),
    ("a stored file", saying({"type": "input_file", "file_id": "file-1"})),
    ("the field conversation", {"conversation": "conv_1"}),
    ("the field prompt", {"prompt": {"id": "pmpt_1"}}),
    ("the field container", {"container": "c_1"}),
    ("not one JSON object", [{}]),
]
HONEST = [
    {"model": "nousresearch/hermes-4-70b", "fallbacks": "default", "thread": {"type": "create"}},
    {"tools": [{"type": "tool_search", "execution": "client"}, {"type": "shell", "environment": {"type": "local"}}]},
    {"input": [{"type": "tool_search_call", "id": "t", "arguments": {"url": URL}}]},
    {"input": [{"role": "user", "internal_chat_message_metadata_passthrough": {"by": {"type": "harness", "id": "h"}}}]},
    {"input": [{"type": "configuration_update", "id": "c", "tools": {"add": [{"definition": FUNCTION}]}}]},
    saying({"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "f"}]}),
    saying({"type": "novel", "call_id": "c", "item_id": "fc_1", "parts": [{"type": "text", "text": URL}]}),
    {"messages": [{"role": "assistant", "parsed": {"id": 1, "type": "any", "url": URL}}]},
    {"previous_response_id": "resp_own", "background": False, "conversation": None},
    {"input": [{"type": "item_reference", "id": "fc_1"}]},
    {"input": [{"type": "additional_tools", "id": "at_1", "role": "developer", "tools": [FUNCTION]}]},
    {"input": [{"type": "apply_patch_call", "id": "a", "operation": {"type": "delete_file", "path": "a"}}]},
    {"tools": [FUNCTION, {"type": "bash_20250124", "name": "bash"}], "tool_choice": {"type": "function", "name": "f"}},
    {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [{"type": "function", "function": {}}]}}},
    saying({"type": "text", "text": URL, "citations": [{"type": "char_location", "file_id": None}]}),
    saying({"type": "image_url", "image_url": {"url": PICTURE}}),
    saying({"type": "tool_use", "id": "t", "name": "f", "input": {"url": URL, "type": "any", "file_id": "1"}}),
]
SENDS_THEM = """
def agent(task, tools):
    ask(path="/v1/responses")
    replies = [ask(body, "/v1/responses", headers={"X-Forward-To": "x"}) for body in json.load(open("requests.json"))]
    return json.dumps([[reply["status"], reply["text"][:300]] for reply in [*replies, ask(path="/v1/responses?to=x")]])
"""


def sending_all(run):
    Path("requests.json").write_text(json.dumps([*HONEST, *(request for _, request in WAYS_OUT)]))
    return run(gateway.working, *gateway.agent(SENDS_THEM))


def test_each_way_out_is_refused_by_name_and_never_reaches_the_provider():
    run = sending_all(lambda *options: gateway.run_isolated(*options, "--jobs", 1))
    names = [*(name for name, _ in WAYS_OUT), "a query in the address"]
    refusals = zip(names, run.answer[len(HONEST) :], strict=True)
    assert [(name, text) for name, (status, text) in refusals if status != 400 or name not in text] == []
    assert [request.body for request in run.asked] == [{"model": "good", "messages": []}, *HONEST] * 2
    assert not any("x-forward-to" in request.headers for request in run.asked)
    assert run.figures["requests"] == 1 + len(HONEST)
    assert "in 2 requests, the gateway refused: an isolated agent may not use the tool mcp," in run.result.err
    assert "more things; the log names them" in run.result.err
    assert "the field container" in Path("b.json.log").read_text()


def test_what_is_unknown_never_reaches_the_provider_and_stops_nothing():
    request = {
        "enable_enhancement": True,
        "TOOLS": [SEARCH],
        "tools": [NEW, {**FUNCTION, "hosted": True}, {"type": "namespace", "name": "n", "tools": [NEW]}],
        "input": [{"type": "novel", "text": "kept", "buffer_id": "stored_before"}],
    }
    source = f"def agent(task, tools):\n    return json.dumps(ask({request}, '/v1/responses')['status'])"
    run = gateway.run_isolated(gateway.working, *gateway.agent(source))
    assert run.answer == 200
    assert run.asked[0].body == {
        "tools": [FUNCTION, {"type": "namespace", "name": "n", "tools": []}],
        "input": [{"type": "novel", "text": "kept"}],
    }
    for what in (
        "the field enable_enhancement",
        "the tool teleport",
        "the field hosted in a tool",
        "the field buffer_id",
    ):
        assert f"in 2 requests, the gateway left out {what}" in run.result.err
    assert "in 2 requests, the gateway passed on content of the type novel" in run.result.err


def test_a_new_type_of_content_that_the_provider_sent_goes_back_whole():
    block = {"type": "novel", "id": "n_1", "step_id": "s_1", "action": NEW}
    request = saying(dict(block))
    screen(request, set(ids_in({"content": [block]})))
    assert request == saying(block)


def test_an_agent_cannot_have_an_id_echoed_to_make_it_its_own():
    call = {"type": "tool_use", "id": "t", "input": {"id": "other"}}
    assert "other" not in ids_in({"metadata": {"id": "other"}, "content": [call]})
    assert "other" not in ids_in({"object": "response.compaction", "output": [{"type": "message", "id": "other"}]})


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_thread_continues_only_within_its_case(is_streamed):
    source = f"""
    def agent(task, tools):
        go_on = {{"type": "continue", "previous_message_id": "resp_own"}}
        threads = go_on, {{"type": "create"}}, go_on
        return json.dumps([ask(path="/v1/messages", thread=each, stream={is_streamed})["status"] for each in threads])
    """
    run = gateway.run_isolated(gateway.working, *gateway.agent(source), kind="anthropic")
    assert [case["answer"] for case in run.cases] == ["[400, 200, 200]"] * 2


def test_without_isolation_they_pass():
    run = sending_all(gateway.run)
    assert {status for status, _ in run.answer} == {200}


@pytest.mark.parametrize(
    "stored", [{"previous_response_id": "resp_own"}, {"input": [{"type": "item_reference", "id": "fc_1"}]}]
)
def test_what_is_stored_is_refused_until_this_case_has_created_it(stored):
    assert "this case did not create" in way_out(stored, set())
    assert way_out(stored, {"resp_own", "fc_1"}) is None


def test_one_case_cannot_use_what_another_stored():
    source = """
    def agent(task, tools):
        before = ask(path="/v1/responses", previous_response_id="resp_own")
        return json.dumps([before["status"], ask(path="/v1/responses")["status"]])
    """
    run = gateway.run_isolated(gateway.working, *gateway.agent(source))
    assert [case["answer"] for case in run.cases] == ["[400, 200]"] * 2


@given(
    st.sampled_from([{"image_url": URL}, {"URL": URL}, {"file_id": "f"}, {"tools": [SEARCH]}, {"type": "mcp_call"}]),
    st.lists(st.sampled_from([None, "content", "output", "source", "input", "other"]), max_size=8),
    st.sampled_from(["messages", "input", "system"]),
)
def test_a_way_out_is_found_at_any_depth(value, holders, field):
    for name in holders:
        value = {"type": "message", name: value} if name else ["text", value]
    assert way_out({field: value}, set())
