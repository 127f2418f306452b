"""Messages of OpenAI's Chat Completions."""

from typing import Any

from proofrun.traces.conversation import Item, call, result, said


def items(message: dict[str, Any]) -> list[Item]:
    if message["role"] in ("tool", "function"):
        failed = message.get("status") == "error"
        return [result(message.get("tool_call_id"), message.get("content"), failed, message.get("name"))]
    found = said(message["role"], message.get("content") or message.get("refusal"))
    for entry in message.get("tool_calls") or filter(None, [message.get("function_call")]):
        if custom := entry.get("custom"):
            found.append(call(entry.get("id"), custom.get("name"), {"input": custom.get("input")}))
        else:
            function = entry.get("function") or entry
            found.append(call(entry.get("id"), function.get("name"), function.get("arguments", function.get("args"))))
    return found
