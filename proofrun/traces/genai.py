"""Spans in OpenTelemetry's GenAI conventions, and in their earlier form with numbered prompts."""

import ast
from typing import Any

from proofrun.errors import MalformedError
from proofrun.traces import wire
from proofrun.traces.conversation import Call, Exchange, Item, call, definitions, result, said, unpacked
from proofrun.traces.spans import numbered

SETTING = "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"


def exchange(attributes: dict[str, Any]) -> Exchange | None:
    tools = definitions(attributes.get("gen_ai.tool.definitions") or numbered(attributes, "llm.request.functions"))
    if "gen_ai.input.messages" in attributes:
        system = unpacked(attributes.get("gen_ai.system_instructions"))
        asked = _parts("system", system) if isinstance(system, list) else said("system", system)
        asked += _messages(attributes, "gen_ai.input.messages")
        return Exchange(asked, _messages(attributes, "gen_ai.output.messages"), tools)
    if prompts := numbered(attributes, "gen_ai.prompt"):
        return Exchange(_numbered(prompts, "user"), _numbered(numbered(attributes, "gen_ai.completion")[:1]), tools)
    return None


def tool_call(attributes: dict[str, Any]) -> Call | None:
    if attributes.get("gen_ai.operation.name") != "execute_tool" or "gen_ai.tool.name" not in attributes:
        return None
    args = attributes.get("gen_ai.tool.call.arguments")
    made = call(attributes.get("gen_ai.tool.call.id"), attributes["gen_ai.tool.name"], args)
    observed = result(made.id, attributes.get("gen_ai.tool.call.result"), "error.type" in attributes)
    return made._replace(args=None if args is None else made.args, observed=observed)


def _messages(attributes: dict[str, Any], name: str) -> list[Item]:
    messages = unpacked(attributes.get(name, []))
    if not isinstance(messages, list):
        raise MalformedError(f"{name} is not a JSON list. If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")
    found: list[Item] = []
    for message in messages:
        found += _parts(message["role"], message["parts"]) if "parts" in message else wire.items([message])
    return found


def _parts(role: str, parts: list[Any]) -> list[Item]:
    found: list[Item] = []
    has_response = any(part["type"] == "tool_call_response" for part in parts)
    for part in parts:
        if part["type"] == "tool_call":
            found.append(call(part.get("id"), part.get("name"), part.get("arguments")))
        elif part["type"] == "tool_call_response":
            found.append(result(part.get("id"), part.get("response", part.get("result")), tool=part.get("name")))
        elif part["type"] == "text" and role == "tool":
            found += [] if has_response else [result(None, part.get("content"))]
        elif part["type"] == "text":
            printed = _printed_message(part.get("content")) if role == "assistant" else None
            found += wire.items([printed]) if printed else said(role, part.get("content"))
    return found


def _printed_message(text: Any) -> Any:
    """The Agents SDK's instrumentation records a message of calls as Python prints it."""
    if not str(text).startswith("{'") or "'tool_calls': [" not in text:
        return None
    try:
        message = ast.literal_eval(text)
    except (SyntaxError, ValueError, MemoryError):
        return None
    return message if wire.is_message(message) else None


def _numbered(messages: list[dict[str, Any]], role: str = "assistant") -> list[Item]:
    return wire.items([{"role": role, **each, "tool_calls": numbered(each, "tool_calls")} for each in messages])
