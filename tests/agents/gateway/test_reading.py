"""Reading calls and counts out of replies, and matching the calls with those that were made."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofrun.agents.gateway.issued import IssuedCalls
from proofrun.agents.gateway.scripts import calls_in_script
from proofrun.agents.gateway.streams import ChatStream
from proofrun.agents.gateway.upstream import ROUTES
from proofrun.agents.worker import parameter_names
from support import gateway, streams

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)
ARGUMENTS = st.dictionaries(st.sampled_from("abc"), VALUES)
PROPERTIES = {"id": {}, "rush": {"default": False}, "from": {}, "extra": {"type": "object"}}
SPECS = [{"name": name, "parameters": {"properties": PROPERTIES}} for name in ("order", "cancel_order")]


def calls_in(stream, events):
    lines = b"".join(streams.framed(events)).splitlines()
    return [(call.name, call.args) for line in lines for call in stream.feed(line)]


@pytest.mark.slow
@given(st.sampled_from(gateway.PATHS), ARGUMENTS, st.integers(1, 20))
def test_a_stream_gives_the_call_and_counts_of_the_whole_reply(path, args, size):
    route, reply = (ROUTES["openai"] | ROUTES["anthropic"])[path], gateway.reply_to(path, ("t", args))
    stream = route.stream()
    assert calls_in(stream, streams.events_of(reply, size=size)) == [("t", args)]
    assert stream.finish() == []
    assert stream.is_complete
    assert stream.reply()["model"] == "mock-2026"
    assert route.format("", "", []).tokens(stream.reply()["usage"]) == (100, 10)


def test_one_choice_ending_does_not_cut_off_the_call_of_another():
    def piece(**function):
        return {"index": 1, "delta": {"tool_calls": [{"index": 0, "function": function}]}}

    first, second = ({"index": index, "finish_reason": "stop"} for index in (0, 1))
    choices = [piece(name="t", arguments='{"a"'), first, piece(arguments=":1}"), second]
    assert calls_in(ChatStream(), [{"choices": [choice]} for choice in choices]) == [("t", {"a": 1})]


@pytest.mark.parametrize(
    ("name", "asked", "made", "is_issued"),
    [
        ("mcp__proofrun__order", {"id": 1}, {"id": 1}, True),
        ("proofrun.order", {"id": "1"}, {"id": 1}, True),
        ("order", {"id": 1}, {"id": 1, "rush": False, "from": None}, True),
        ("order", {"id": 1, "rush": False, "undeclared": 1}, {"id": 1}, True),
        ("order", {"from_": "a"}, {"from": "a"}, True),
        ("order", {"id": 1}, {"id": 2}, False),
        ("order", {"id": 1}, {"id": 1, "rush": True}, False),
        ("order", {"id": 1, "rush": True}, {"id": 1}, False),
        ("order", {"extra": {"a": 1}}, {"extra": {}}, False),
        ("reorder", {"id": 1}, {"id": 1}, False),
        ("cancel_order", {"id": 1}, {"id": 1}, False),
        ("proofrun_cancel_order", {"id": 1}, {"id": 1}, False),
    ],
)
def test_prefixes_and_defaults_match_and_other_changes_do_not(name, asked, made, is_issued):
    issued = IssuedCalls(SPECS)
    issued.expect(name, asked)
    assert issued.claim({"tool": "order", "args": made}) is is_issued


@pytest.mark.parametrize("names", [("id", "_id"), ("名前", "住所"), ("a-b", "a.b")])
def test_arguments_whose_names_are_alike_are_told_apart(names):
    schema = {"properties": {name: {} for name in names}}

    def is_issued(asked_as, values):
        issued = IssuedCalls([{"name": "t", "parameters": schema}])
        issued.expect("t", dict(zip(asked_as, values, strict=True)))
        return issued.claim({"tool": "t", "args": {names[0]: 1, names[1]: 2}})

    for asked_as in (names, parameter_names(schema).values()):
        assert is_issued(asked_as, (1, 2))
        assert not is_issued(asked_as, (2, 1))
        assert not is_issued(asked_as, (2, 2))


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ("await tools.a({ id: 1, 'b': [true, null,], c: {d: -2.5}, }); tools.b()", [("a", {"id": 1, "b": [True, None], "c": {"d": -2.5}}), ("b", {})]),
        ("""tools.a({x: 'it\\'s "so")', y: `$5\nnow`, z: "tools.b()"})""", [("a", {"x": 'it\'s "so")', "y": "$5\nnow", "z": "tools.b()"})]),
        ("tools.a({id: bill.id}); tools.a({id}); tools.a({x: `${y}`}); tools.a({n: 1 + 2}); tools.a({x: 'torn", []),
        ("tools.a({id: await tools.b({n: 1})})", [("b", {"n": 1})]),
    ],
)  # fmt: skip
def test_a_script_gives_the_calls_that_it_spells_out(script, calls):
    found = calls_in_script({"type": "custom_tool_call", "input": script})
    assert [(call.name, call.args) for call in found if not call.invalid] == calls


@given(ARGUMENTS, st.integers(0, 3), st.integers(0, 3))
def test_each_request_of_a_models_covers_one_call(args, times_asked, times_made):
    issued = IssuedCalls(SPECS)
    for _ in range(times_asked):
        issued.expect("order", json.loads(json.dumps(args)))
    assert sum(issued.claim({"tool": "order", "args": args}) for _ in range(times_made)) == min(times_asked, times_made)
