"""Requests and responses in any of the three wire formats."""

from typing import Any

from proofrun.errors import MalformedError
from proofrun.traces import anthropic, chat, responses
from proofrun.traces.conversation import Exchange, Item, definitions, optional, said, unpacked

_ITEM_ENDINGS = ("_call", "_call_output", "reasoning")


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or str(value.get("type")).endswith(_ITEM_ENDINGS))


def exchange(document: dict[str, Any]) -> Exchange:
    """Reads a request body, or a request with its response."""
    request = unpacked(document.get("request", document))
    response = unpacked(document.get("response", document.get("reply")))
    history = request.get("messages", request.get("input"))
    if not isinstance(history, list | str):
        raise MalformedError("neither a conversation nor a span: it has no list of `messages` or `input`")
    asked = said("system", request.get("system") or request.get("instructions"))
    asked += said("user", history) if isinstance(history, str) else items(history)
    tools = definitions(request.get("tools") or request.get("functions"))
    if not isinstance(response, dict):
        response = {}
    identifier, previous = optional(response.get("id")), optional(request.get("previous_response_id"))
    if kept := request.get("conversation"):
        identifier = previous = optional(kept.get("id") if isinstance(kept, dict) else kept)
    return Exchange(asked, _reply(response), tools, identifier, previous)


def _reply(response: dict[str, Any]) -> list[Item]:
    if response.get("choices"):
        return items([{"role": "assistant", **response["choices"][0]["message"]}])
    if "content" in response:
        return items([{"role": "assistant", **response}])
    return items(response.get("output") or [])


def items(messages: list[Any]) -> list[Item]:
    found: list[Item] = []
    for message in messages:
        if "role" not in message:
            found += responses.items(message)
        else:
            found += anthropic.items(message) if anthropic.recognises(message) else chat.items(message)
    return found
