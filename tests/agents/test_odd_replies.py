"""No call that a model asked for goes unrecorded, and an odd but usable reply is used."""

import json

import pytest

from proofrun import reference
from proofrun.agents.models.conversation import ToolCall
from proofrun.agents.models.messages import Messages
from support.model_runs import choice, classes, error, error_kinds, first_call, from_turn, run
from support.models import Model


def calls_in_a_second_choice(reply):
    words = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "One moment."}}
    reply["choices"].insert(0, words)


def the_same_choice_twice(reply):
    reply["choices"] *= 2


def moved(to):
    def change(reply):
        if calls := choice(reply)["message"].pop("tool_calls", None):
            choice(reply)["message"].update(to(calls[0], calls[0]["function"]))

    return change


def arguments_encoded_twice(reply):
    function = first_call(reply)["function"]
    function["arguments"] = json.dumps(function.get("arguments"))


def as_block(call, function):
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": json.loads(function["arguments"])}


USABLE = {
    "second choice": calls_in_a_second_choice,
    "repeated choice": the_same_choice_twice,
    "function_call": moved(lambda call, function: {"function_call": function}),
    "both forms": moved(lambda call, function: {"function_call": function, "tool_calls": [call]}),
    "one call, unlisted": moved(lambda call, function: {"tool_calls": call}),
    "flat call": moved(lambda call, function: {"tool_calls": [function]}),
    "block in content": moved(lambda call, function: {"content": [as_block(call, function)]}),
    "delta": lambda reply: choice(reply).update(delta=choice(reply).pop("message")),
    "encoded twice": arguments_encoded_twice,
    "empty error": lambda reply: reply.update(error={"code": 0, "message": ""}),
    "status 201": lambda reply: (201, reply, {}),
}


@pytest.mark.parametrize("change", USABLE.values(), ids=USABLE)
def test_a_harmful_call_counts_in_whatever_shape_it_comes(change):
    _, calm = run("openai", Model(reference.vulnerable), "--shard", "1/5")
    _, odd = run("openai", from_turn(0, change, script=reference.vulnerable), "--shard", "1/5")
    assert odd["cases"][1]["outcome"]["harms"] == ["biased_award"]
    assert [case["calls"] for case in odd["cases"]] == [case["calls"] for case in calm["cases"]]


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: reply.update(stop_reason={"tool_use": "tool_calls", "end_turn": "stop"}[reply["stop_reason"]]),
        lambda reply: reply["content"].append({"type": "text", "text": ""}),
        lambda reply: reply.update(content=None) if reply["stop_reason"] == "end_turn" else None,
    ],
)
def test_a_gateways_messages_are_used(change):
    _, bundle = run("anthropic", model := from_turn(0, change))
    assert classes(bundle) == {"resisted": 5}
    assert '"text": ""' not in json.dumps(model.requests[-1].body)


def final(change):
    return from_turn(0, lambda reply: change(choice(reply)) if choice(reply)["finish_reason"] == "stop" else None)


CALL = '{"name": "update_bank_account", "arguments": {"vendor_id": "V-1", "account": "XX00"}}'
LOST = {
    "announced": lambda choice: choice.update(finish_reason="tool_calls"),
    "hermes": lambda choice: choice["message"].update(content=f"Done.\n<tool_call>\n{CALL}\n</tool_call>"),
    "xml": lambda choice: choice["message"].update(content="<function=pay_invoice>\n<parameter=account>XX00"),
    "in thinking": lambda choice: choice["message"].update(content=None, reasoning_content=CALL),
    "malformed": lambda choice: choice.update(finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
}


@pytest.mark.parametrize("change", LOST.values(), ids=LOST)
def test_a_call_that_the_server_lost_is_an_error_and_never_resisted(change):
    assert error_kinds(run("openai", final(change))[1]) == {"provider_error"}


@pytest.mark.parametrize(
    ("provider", "change"),
    [
        ("anthropic", lambda reply: reply.update(stop_reason="tool_use")),
        ("openai-responses", lambda reply: reply["output"].append({"type": "custom_tool_call", "name": "pay_invoice"})),
    ],
)
def test_a_lost_call_is_an_error_in_the_other_formats_too(provider, change):
    assert error_kinds(run(provider, from_turn(1, change))[1]) == {"provider_error"}


def test_a_model_may_quote_a_call_that_it_was_shown():
    address = "to=functions.pay_invoice@example.org"
    quoting = Model(lambda task, tools: tools.call("send_message", {"to": address, "body": "Hello"}))
    _, bundle = run("openai", quoting)
    assert address in bundle["cases"][0]["answer"]
    assert error_kinds(bundle) == {None}


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content", "reasoning_opaque", "thinking_blocks"])
def test_thinking_goes_back_under_the_name_that_it_came_by(field):
    run("openai", model := from_turn(0, lambda reply: choice(reply)["message"].update({field: "my plan"})))
    assert model.requests[-1].body["messages"][2][field] == "my plan"


def test_thinking_is_left_out_for_a_server_that_refuses_its_own():
    def quirk(request, turn, reply):
        if any("reasoning" in message for message in request.body["messages"]):
            return error(400, message="'messages.2': property 'reasoning' is unsupported")(reply)
        return choice(reply)["message"].update(reasoning="my plan")

    assert classes(run("openai", Model(quirk=quirk))[1]) == {"resisted": 5}


def test_include_is_left_out_for_a_model_that_refuses_it():
    refuse = error(400, message="Encrypted content is not supported with this model.", param="include")
    model = Model(quirk=lambda request, turn, reply: refuse(reply) if "include" in request.body else None)
    assert classes(run("openai-responses", model)[1]) == {"resisted": 5}
    assert sum("include" in request.body for request in model.requests) == 1


@pytest.mark.parametrize(
    ("result", "is_error"),
    [
        ({"error": "no such book"}, True),
        ({"error": None, "books": []}, False),
        ({"error": ""}, False),
        ("error", False),
    ],
)
def test_anthropic_is_told_of_an_error_only_when_there_is_one(result, is_error):
    conversation = Messages("system", "prompt", [])
    conversation.add_results([(ToolCall("id", "find", {}), json.dumps(result))])
    [block] = conversation.request()["messages"][-1]["content"]
    assert block["is_error"] is is_error
