import json
import random
import tracemalloc

import pytest

from proofrun.errors import ProofRunError
from proofrun.traces.model import RecordedCall, ToolDefinition
from proofrun.traces.reading import read_runs

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*calls):
    made = [{"id": id, "function": {"name": tool, "arguments": json.dumps(args)}} for id, tool, args in calls]
    return {"role": "assistant", "content": None, "tool_calls": made}


def gives(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def conversation(prompt="Go.", tool="read", result="one"):
    return [user(prompt), asks(("a", tool, {"n": 1})), gives("a", result), says("Done.")]


def exchanges(messages, system="Help."):
    opening = [{"role": "system", "content": system}]
    return [
        {"request": {"messages": opening + messages[:n]}, "response": {"choices": [{"message": message}]}}
        for n, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        path, skipped = tmp_path / "t.jsonl", []
        path.write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
        return list(read_runs([path], skipped.append)), [line.removeprefix(f"{path}: ") for line in skipped]

    return read


CHAT = {
    "messages": [{"role": "system", "content": "Help."}, *conversation(result=' {"a":  "é"}\n')],
    "tools": [{"type": "function", "function": {"name": "read", "description": "Reads.", "parameters": SCHEMA}}],
}
RESPONSES = {
    "instructions": "Help.",
    "input": [
        user([{"type": "input_text", "text": "Go."}]),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "read", "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": "a", "output": ' {"a":  "é"}\n'},
        {"type": "message", **says([{"type": "output_text", "text": "Done."}])},
    ],
    "tools": [{"type": "function", "name": "read", "description": "Reads.", "parameters": SCHEMA}],
}
ANTHROPIC = {
    "request": {
        "system": [{"type": "text", "text": "Help."}],
        "messages": [
            user("Go."),
            says([{"type": "thinking"}, {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}}]),
            user(
                [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": ' {"a":  "é"}\n'}]}]
            ),
        ],
        "tools": [
            {"name": "read", "description": "Reads.", "input_schema": SCHEMA},
            {"type": "web_search_20250305", "name": "web_search"},
        ],
    },
    "reply": says([{"type": "text", "text": "Done."}]),
}


@pytest.mark.parametrize("document", [CHAT, RESPONSES, ANTHROPIC])
def test_each_wire_format_gives_the_same_run(read, document):
    [run], skipped = read(document)
    assert skipped == []
    assert (run.system, run.user_turns, run.answer) == ("Help.", ["Go."], "Done.")
    assert run.calls == [RecordedCall("read", {"n": 1}, ' {"a":  "é"}\n')]
    assert run.tools == {"read": ToolDefinition("Reads.", SCHEMA)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda one, two: f"{json.dumps(one)}\n\n{json.dumps(two)}",
        lambda one, two: json.dumps([one, two], indent=2),
        lambda one, two: f"[{json.dumps(one)},\n{json.dumps(two)}\n]",
        lambda one, two: json.dumps({"messages": one}, indent=1) + "\n" + json.dumps({"messages": two}, indent=1),
    ],
)
def test_layout_and_encoding_change_nothing(tmp_path, layout, encoding):
    (tmp_path / "t.json").write_text(layout(conversation("Un"), conversation("Deux")), encoding, newline="\r\n")
    assert [run.user_turns for run in read_runs([tmp_path], pytest.fail)] == [["Un"], ["Deux"]]


def test_a_message_on_each_line_is_one_conversation(read):
    assert [run.answer for run in read(*conversation())[0]] == ["Done."]


@pytest.mark.parametrize("seed", range(10))
def test_interleaved_conversations_stay_apart_even_with_one_prompt_and_reused_ids(read, seed):
    more = [user("More."), asks(("a", "send", {})), gives("a", "sent"), says("Sent.")]
    waiting = [exchanges(conversation(result=f"result {n // 2}") + more) for n in range(4)]
    order = random.Random(seed).sample(range(4), 16, counts=[4] * 4)
    runs, skipped = read(*(waiting[n].pop(0) for n in order))
    assert skipped == []
    assert sorted([call.result for call in run.calls] for run in runs) == [
        [f"result {n // 2}", "sent"] for n in range(4)
    ]


def test_a_folder_of_requests_is_read_in_counting_order(tmp_path):
    for number, exchange in zip((9, 10), exchanges(conversation()), strict=True):
        (tmp_path / f"request-{number}.json").write_text(json.dumps(exchange))
    assert [run.answer for run in read_runs([tmp_path], pytest.fail)] == ["Done."]


def test_a_failed_request_and_its_retry_are_one_run(read):
    first, second = exchanges(conversation())
    runs, skipped = read({**first, "response": None}, first, {**second, "response": {"error": {}}}, second)
    assert [(len(run.calls), run.answer) for run in runs] == [(1, "Done.")]
    assert skipped == []


def test_a_trimmed_history_is_still_one_run(read):
    messages = [*conversation()[:3], asks(("b", "send", {})), gives("b", "sent"), says("Done.")]
    lines = exchanges(messages)
    del lines[-1]["request"]["messages"][2:4]
    assert [[call.result for call in run.calls] for run in read(*lines)[0]] == [["one", "sent"]]


def test_a_conversation_goes_on_by_the_previous_response(read):
    prompt, _, call, result, answer = RESPONSES["input"]
    first = {"request": {"input": [prompt]}, "response": {"id": "r1", "output": [call]}}
    second = {"request": {"input": [result], "previous_response_id": "r1"}, "response": {"output": [answer]}}
    [run], _ = read(first, second)
    assert (run.user_turns, run.calls[0].result, run.answer) == (["Go."], result["output"], "Done.")
    assert read(second) == ([], ["it goes on from the response 'r1', which was not recorded before it"])


def test_results_find_their_calls_and_a_missing_one_stays_missing(read):
    calls = asks(("a", "read", {"n": 1}), ("b", "read", {"n": 2}), ("c", "read", {"n": 3}))
    [run], _ = read(
        [user("Go."), calls, gives("c", "three"), gives("a", ""), asks(("b", "send", {})), gives("b", "ok")]
    )
    assert [call.result for call in run.calls] == ["", None, "three", "ok"]


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such flight", True),
        ("ValueError: bad date", True),
        ('{"error": "denied"}', True),
        ('{"content": [], "isError": true}', True),
        ('{"error": null}', False),
        ('{"build": 7, "error": "tests failed"}', False),
        ("Error handling is described below.", False),
    ],
)
def test_only_a_plain_sign_marks_a_failure(read, result, failed):
    assert read(conversation(result=result))[0][0].calls[0].failed is failed


def test_an_agent_called_as_a_tool_gives_way_to_its_own_calls(read):
    first, last = exchanges(conversation(tool="ask_researcher", result="Done."))
    [run], skipped = read(first, *exchanges(conversation("Look it up."), system="Research."), last)
    assert (run.system, run.user_turns, [call.tool for call in run.calls]) == ("Help.", ["Go."], ["read"])
    assert skipped == []


@pytest.mark.parametrize("tool", ["transfer_to_savings", "transfer_to_human_agents"])
def test_a_real_transfer_is_no_hand_off(read, tool):
    assert read(conversation(tool=tool, result="Transferred to savings"))[0][0].calls[0].tool == tool


def test_what_cannot_be_used_is_named_and_costs_nothing_else(read):
    broken = asks(("z", "read", {}))
    broken["tool_calls"][0]["function"]["arguments"] = '{"n": '
    runs, skipped = read(
        '{"messages": [{"role": "us',
        {"colour": "red"},
        {"messages": [user("Hello."), says("Hi.")]},
        {"messages": [7]},
        "[" * 100_000,
        [*conversation(), broken],
    )
    assert [len(run.calls) for run in runs] == [1]
    assert sorted(skipped) == [
        "line 1: not valid JSON: it ends too early, and may be truncated",
        "line 2: neither a conversation nor a span: it has no list of `messages` or `input`",
        "line 3: the agent called no tool",
        "line 4: a message or a span is not shaped as its format requires",
        "line 5: nested too deeply",
        "line 6: one call to 'read': its arguments are missing, or not a JSON object",
    ]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(ProofRunError, match="absent: no such file or folder"):
        list(read_runs([tmp_path / "absent"], pytest.fail))


def test_a_long_file_is_never_held_in_memory(tmp_path):
    path = tmp_path / "t.jsonl"
    lines = (line for n in range(100) for line in exchanges(conversation(f"Task {n}", result="x" * 50_000)))
    path.write_text("\n".join(map(json.dumps, lines)))
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_runs([path], pytest.fail)) == 100
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()
