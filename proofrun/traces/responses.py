"""Items of OpenAI's Responses, other than its messages, which read as those of Chat Completions do."""

from typing import Any

from proofrun.errors import MalformedError
from proofrun.traces.conversation import Item, call, result


def items(item: dict[str, Any]) -> list[Item]:
    match item["type"]:
        case "function_call":
            return [call(item.get("call_id"), item.get("name"), item.get("arguments"))]
        case "custom_tool_call":
            return [call(item.get("call_id"), item.get("name"), {"input": item.get("input")})]
        case "function_call_output" | "custom_tool_call_output":
            return [result(item.get("call_id"), item.get("output"))]
        case "mcp_call":
            error = item.get("error")
            asked = call(item.get("id"), item.get("name"), item.get("arguments"))
            return [asked, result(item.get("id"), error or item.get("output"), bool(error))]
        case "shell_call" | "local_shell_call" | "apply_patch_call" | "computer_call":
            raise MalformedError(f"it has a {item['type']}, and a suite can hold only tools that are functions")
    return []
