"""Spans of Google's Agent Development Kit, which hold Gemini's requests and responses."""

from typing import Any

from proofrun.errors import MalformedError
from proofrun.traces.conversation import Call, Exchange, Item, call, definitions, result, said, unpacked

SETTING = "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true"
PREFIX = "gcp.vertex.agent."


def exchange(attributes: dict[str, Any]) -> Exchange | None:
    request, response = (unpacked(attributes.get(PREFIX + name, {})) for name in ("llm_request", "llm_response"))
    if not isinstance(request, dict) or not isinstance(response, dict):
        raise MalformedError("a request is not JSON. If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")
    if not request.get("contents"):
        return None
    config = request.get("config") or {}
    declared = [each for tool in config.get("tools") or [] for each in tool.get("function_declarations") or []]
    asked = said("system", config.get("system_instruction"))
    asked += [item for content in request["contents"] for item in _items(content)]
    return Exchange(asked, _items(response.get("content") or {}), definitions(_as_json_schema(declared)))


def tool_call(attributes: dict[str, Any]) -> Call | None:
    # Parallel calls get one more span, which repeats their results.
    if attributes.get(PREFIX + "tool_call_args") in (None, "N/A") or "gen_ai.tool.name" not in attributes:
        return None
    args, output = attributes[PREFIX + "tool_call_args"], attributes.get(PREFIX + "tool_response")
    made = call(attributes.get("gen_ai.tool.call.id"), attributes["gen_ai.tool.name"], args)
    if args == output == "{}":
        return made._replace(args=None, observed=result(made.id, None))
    return made._replace(observed=result(made.id, output))


def _items(content: dict[str, Any]) -> list[Item]:
    found: list[Item] = []
    for part in content.get("parts") or []:
        if asked := part.get("function_call"):
            found.append(call(asked.get("id"), asked.get("name"), asked.get("args")))
        elif given := part.get("function_response"):
            found.append(result(given.get("id"), given.get("response"), tool=given.get("name")))
        elif not part.get("thought"):
            found += said(content.get("role", "user"), part.get("text"))
    return found


def _as_json_schema(value: Any) -> Any:
    """Gemini writes its types in capitals."""
    if isinstance(value, list):
        return [_as_json_schema(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        "anyOf" if key == "any_of" else key: item.lower()
        if key == "type" and isinstance(item, str)
        else _as_json_schema(item)
        for key, item in value.items()
    }
