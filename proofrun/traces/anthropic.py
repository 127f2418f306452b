"""Messages of Anthropic's API, whose calls and results are blocks of content."""

from typing import Any

from proofrun.traces.conversation import Item, call, result, said

_CALLS = ("tool_use", "mcp_tool_use")
_RESULTS = ("tool_result", "mcp_tool_result")
_OWN_BLOCKS = (*_CALLS, *_RESULTS, "thinking", "redacted_thinking", "server_tool_use")


def recognises(message: dict[str, Any]) -> bool:
    blocks = message.get("content")
    if message["role"] == "tool" or not isinstance(blocks, list):
        return False
    return any(isinstance(block, dict) and block.get("type") in _OWN_BLOCKS for block in blocks)


def items(message: dict[str, Any]) -> list[Item]:
    found: list[Item] = []
    for block in message["content"]:
        if block["type"] in _CALLS:
            found.append(call(block.get("id"), block.get("name"), block.get("input")))
        elif block["type"] in _RESULTS:
            found.append(result(block.get("tool_use_id"), block.get("content") or "", block.get("is_error")))
        elif block["type"] == "text":
            found += said(message["role"], block["text"])
    return found
