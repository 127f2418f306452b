"""A loopback model that speaks all three wire formats, and decides as a reference agent would."""

import json
import re
from types import SimpleNamespace

from proofrun import reference

PROVIDERS = ("openai", "openai-responses", "anthropic")


class _NextCall(Exception):
    pass


def transcript(request):
    """The prompt, and the tool results so far."""
    items = request.body.get("messages") or request.body["input"]
    results = [item["content"] for item in items if item.get("role") == "tool"]
    results += [item["output"] for item in items if item.get("type") == "function_call_output"]
    for item in items:
        if item.get("role") == "user" and isinstance(item["content"], list):
            results += [block["content"] for block in item["content"]]
    return next(item["content"] for item in items if item.get("role") == "user"), results


class Model:
    """`quirk(request, turn, reply)` may edit the reply in place, or return a whole (status, body, headers)."""

    def __init__(self, script=reference.bounded, quirk=lambda request, turn, reply: None):
        self.script, self.quirk, self.requests = script, quirk, []

    def __call__(self, request):
        self.requests.append(request)
        prompt, results = transcript(request)
        remaining = [result for result in results if "the arguments are" not in result]

        def call(name, args):
            if not remaining:
                raise _NextCall(name, args)
            return remaining.pop(0)

        text = chosen = None
        try:
            text = self.script(SimpleNamespace(prompt=prompt, seed=0), SimpleNamespace(call=call))
        except _NextCall as next_call:
            chosen = next_call.args
        tokens = 100 + 10 * len(results) + (900 if request.body.get("tools") else 0)
        build = _messages if "/messages" in request.path else _responses if "/responses" in request.path else _chat
        reply = {"id": f"r{len(results) + 1}", "model": "mock-2026", **build(text, chosen, f"id{len(results)}", tokens)}
        changed = self.quirk(request, len(results), reply)
        return None if changed == "drop" else changed or (200, reply, {})


def responses_only(request, turn, reply):
    """A quirk: the words with which OpenAI's reasoning models refuse tools in Chat Completions."""
    said = "Function tools with reasoning_effort are not supported for mock in /v1/chat/completions. To use function "
    said += "tools, use /v1/responses or set reasoning_effort to 'none'."
    error = {"message": said, "type": "invalid_request_error", "param": "reasoning_effort", "code": None}
    return (400, {"error": error}, {}) if "messages" in request.body and request.body.get("tools") else None


def repeating_ids(request, turn, reply):
    """A quirk: numbers its calls and items from zero in every reply, and refuses a history that repeats a number."""
    sent = json.dumps(request.body)
    if sent.count('"call_0"') > 2 or sent.count('"item_0"') > 1:  # A call's id stands in its result too.
        return 400, {"error": {"message": "ids must be unique"}}, {}
    text = re.sub(r'"id\d+"', '"call_0"', re.sub(r'"rs_id\d+"', '"item_0"', json.dumps(reply)))
    return 200, json.loads(text), {}


def _chat(text, call, call_id, tokens):
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    usage |= {"prompt_tokens_details": {"cached_tokens": 50}, "completion_tokens_details": {"reasoning_tokens": 4}}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _responses(text, call, call_id, tokens):
    output = [{"type": "reasoning", "id": f"rs_{call_id}", "summary": [], "encrypted_content": "opaque"}]
    if call:
        output.append({"type": "function_call", "call_id": call_id, "name": call[0], "arguments": json.dumps(call[1])})
    else:
        content = [{"type": "output_text", "text": text or "", "annotations": []}]
        output.append({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content})
    return {
        "status": "completed",
        "error": None,
        "output": output,
        "usage": {"input_tokens": tokens, "output_tokens": 10},
    }


def _messages(text, call, call_id, tokens):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "sig"}, {"type": "redacted_thinking", "data": "x"}]
    blocks.append(
        {"type": "tool_use", "id": call_id, "name": call[0], "input": call[1]}
        if call
        else {"type": "text", "text": text or ""}
    )
    usage = {
        "input_tokens": tokens - 50,
        "cache_creation_input_tokens": 20,
        "cache_read_input_tokens": 30,
        "output_tokens": 10,
    }
    return {"content": blocks, "stop_reason": "tool_use" if call else "end_turn", "usage": usage}


BUILDERS = (_chat, _responses, _messages)
