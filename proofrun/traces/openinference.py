"""Spans in the OpenInference conventions."""

from typing import Any

from proofrun.kernel.formats.jsontext import member
from proofrun.traces.conversation import Call, Exchange, Item, call, definitions, optional, result, said, unpacked
from proofrun.traces.spans import numbered

SETTING = "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ variables"
HIDDEN = "__REDACTED__"


def exchange(attributes: dict[str, Any]) -> Exchange | None:
    asked = _messages(numbered(attributes, "llm.input_messages"))
    if not asked:
        return None
    tools = definitions([tool["tool.json_schema"] for tool in numbered(attributes, "llm.tools")])
    reply = _messages(numbered(attributes, "llm.output_messages"))
    response = unpacked(attributes.get("output.value"))
    identifier, previous = (optional(member(response, name)) for name in ("id", "previous_response_id"))
    return Exchange(asked, reply, tools, identifier, previous)


def tool_call(attributes: dict[str, Any]) -> Call | None:
    if attributes.get("openinference.span.kind") != "TOOL" or "tool.name" not in attributes:
        return None
    args, output = _shown(attributes.get("input.value")), _shown(attributes.get("output.value"))
    made = call(attributes.get("tool.id"), attributes["tool.name"], args)
    observed = result(made.id, output)
    # LangChain gives the whole message in which the result goes to the model.
    if member(message := unpacked(output), "type") == "tool" and isinstance(data := member(message, "data"), dict):
        observed = result(data.get("tool_call_id"), data.get("content"), data.get("status") == "error")
    return made._replace(id=observed.id, args=None if args is None else made.args, observed=observed)


def outline(attributes: dict[str, Any]) -> Exchange | None:
    """The prompt and the answer of an agent's or a chain's span."""
    prompt = _shown(attributes.get("input.value"))
    if attributes.get("openinference.span.kind") not in ("AGENT", "CHAIN") or not prompt:
        return None
    return Exchange(said("user", prompt), said("assistant", _shown(attributes.get("output.value"))), {})


def _shown(value: Any) -> Any:
    return None if value == HIDDEN else value


def _messages(messages: list[dict[str, Any]]) -> list[Item]:
    found: list[Item] = []
    for message in messages:
        parts = [part.get("message_content.text") for part in numbered(message, "message.contents")]
        content = _shown(message.get("message.content", "\n".join(filter(None, parts)) or None))
        identifier, role = message.get("message.tool_call_id"), message.get("message.role", "assistant")
        if identifier or role == "tool":
            found.append(result(identifier, content, tool=message.get("message.name")))
            continue
        found += said(role, content)
        for entry in numbered(message, "message.tool_calls"):
            name, args = entry.get("tool_call.function.name"), entry.get("tool_call.function.arguments")
            found.append(call(entry.get("tool_call.id"), name, args))
    return found
