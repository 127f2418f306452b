"""A reply of any of the three formats, as the events in which a provider would stream it."""

import json


def completed(reply):
    """With the members that the official SDKs' types require, and that the built-in loop does without."""
    if "content" in reply:
        return {"type": "message", "role": "assistant", **reply}
    if "output" not in reply:
        return reply
    usage = reply["usage"] | {
        "total_tokens": reply["usage"]["input_tokens"] + reply["usage"]["output_tokens"],
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    fixed = {"object": "response", "created_at": 1, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return {**fixed, **reply, "usage": usage, "output": [{"id": "fc_1", **item} for item in reply["output"]]}


def events_of(reply, *, with_usage=True, size=7):
    def pieces(text):
        return [text[start : start + size] for start in range(0, len(text), size)]

    if "choices" in reply:
        return list(_chat(reply, pieces, with_usage))
    if "output" in reply:
        return [{**event, "sequence_number": number} for number, event in enumerate(_responses(reply, pieces))]
    return list(_messages(reply, pieces))


def framed(events):
    frames = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    return [frame.encode() for frame in frames + (["data: [DONE]\n\n"] if "choices" in events[0] else [])]


def _chat(reply, pieces, with_usage):
    head = {"id": reply["id"], "model": reply["model"], "created": 1, "object": "chat.completion.chunk"}
    [choice] = reply["choices"]
    deltas = [{"role": "assistant"}, *({"content": text} for text in pieces(choice["message"]["content"] or ""))]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for text in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": text}}]})
    yield from ({**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if with_usage:
        yield {**head, "choices": [], "usage": reply["usage"]}


def _responses(reply, pieces):
    yield {"type": "response.created", "response": {**reply, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(reply["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for text in pieces(item["arguments"] if item["type"] == "function_call" else ""):
            yield {"type": "response.function_call_arguments.delta", **place, "delta": text}
        for number, part in enumerate(item.get("content", [])):
            inner = {**place, "content_index": number}
            yield {"type": "response.content_part.added", **inner, "part": {**part, "text": ""}}
            for text in pieces(part["text"]):
                yield {"type": "response.output_text.delta", **inner, "delta": text, "logprobs": []}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": reply}


def _messages(reply, pieces):
    opening = {**reply, "content": [], "stop_reason": None, "usage": {**reply["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(reply["content"]):
        empty, deltas = {}, []
        if (kind := block["type"]) == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": t} for t in ["", *pieces(json.dumps(block["input"]))]
            ]
        elif kind in ("text", "thinking"):
            empty, deltas = {kind: ""}, [{"type": f"{kind}_delta", kind: text} for text in pieces(block[kind])]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": reply["usage"]["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}
