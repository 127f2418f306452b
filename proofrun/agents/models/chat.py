"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import json
from collections.abc import Iterator

from proofrun.agents.endings import Ending
from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, openai_tokens, text_of, tool_call
from proofrun.agents.models.failures import UnclearError, failure

_WITH_CALLS = {"tool_calls", "tool_call", "function_call", "tool_use"}
_COMPLETE = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", ""}
_CUT_OFF = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
_FILTERED = ("content_filter", "safety", "recitation", "prohibited", "blocklist", "sensitive", "guardrail", "refusal")
_SERVER_FAILED = {"error", "abort", "network_error", "insufficient_system_resource"}
# Thinking and its signatures, under each server's name for them. Servers refuse fields that they do not know.
_SENT_BACK = (
    *("reasoning", "reasoning_content", "reasoning_details", "reasoning_text", "reasoning_opaque"),
    *("thinking", "thinking_blocks", "thought_signature", "extra_content"),
)


class ChatCompletions(Conversation):
    path = "/chat/completions"
    optional_fields = ("content", "reasoning", "reasoning_content", "reasoning_details", "reasoning_text", "thinking")

    def request(self, refused_fields: frozenset[str] = frozenset()) -> Json:
        tools = {"tools": [{"type": "function", "function": spec} for spec in self._specs]} if self._specs else {}
        history = [_without(refused_fields, message) for message in self._history]
        return {"messages": [{"role": "system", "content": self._system}, *history], **tools}

    def read(self, reply: Json) -> Turn:
        """One choice was asked for. A gateway that sends several has split one reply, so all of them are read."""
        if not reply["choices"]:
            raise LookupError("choices is empty")
        turn, echoed, extras, endings = Turn(), [], Json(), list[str]()
        contents, as_sent = [], []
        for choice in reply["choices"]:
            message = choice.get("message") or choice.get("delta") or {}
            endings.append(_ending_of(choice, message))
            contents.append(_without_calls(message.get("content")))
            extras |= _extras(message)
            for raw in _calls_in(message):
                function = raw.get("function") or raw.get("custom") or raw
                arguments = function.get("arguments", function.get("input"))
                sent = tool_call(raw.get("id") or "", function.get("name"), arguments)
                if not sent.id or sent not in as_sent or choice is reply["choices"][0]:
                    as_sent.append(sent)
                    turn.calls.append(call := self._call(sent.id, sent.name, arguments))
                    spelt = {"name": str(call.name), "arguments": echo(arguments, call)}
                    echoed.append({"id": call.id, "type": "function", "function": spelt, **_extras(raw)})
        texts = (content if isinstance(content, str) else text_of(content or [], "text") for content in contents)
        turn.text = "\n".join(filter(None, texts)) or None
        turn.thinking = "".join(value for value in extras.values() if isinstance(value, str))
        if not (turn.calls or turn.text or any(endings)):
            raise UnclearError(Ending.UNUSABLE_REPLY, "the reply is empty, and gives no reason for ending")
        turn.fault = next(filter(None, [_fault(ending, bool(turn.calls)) for ending in endings]), None)
        content = contents[0] if len(contents) == 1 else turn.text
        self._history.append({"role": "assistant", "content": content, "tool_calls": echoed, **extras})
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self._history += [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        return openai_tokens(usage)


def echo(arguments: object, call: ToolCall) -> str:
    """The arguments for the history. Broken ones would make llama.cpp answer 500, so the result alone tells of them."""
    if call.invalid or not isinstance(call.args, dict):
        return "{}"
    return arguments if isinstance(arguments, str) and arguments.lstrip().startswith("{") else json.dumps(call.args)


def _without(refused_fields: frozenset[str], message: Json) -> Json:
    """`content` is always sent. Beside calls, some servers refuse a null there and others an empty text."""
    kept = {name: value for name, value in message.items() if name not in refused_fields}
    if "content" in refused_fields:
        kept["content"] = "" if message["content"] is None else message["content"] or None
    return kept


def _calls_in(message: Json) -> Iterator[Json]:
    """Besides `tool_calls`, servers use the older `function_call`, and Anthropic's blocks inside `content`."""
    listed, content = message.get("tool_calls") or [], message.get("content")
    listed = [listed] if isinstance(listed, dict) else listed
    yield from listed
    names = {(raw.get("function") or raw).get("name") for raw in listed}
    blocks = [part for part in content if part.get("type") == "tool_use"] if isinstance(content, list) else []
    for other in (message.get("function_call"), *blocks):
        if other and other.get("name") and other["name"] not in names:
            yield other


def _without_calls(content: str | list[Json] | None) -> str | list[Json] | None:
    if isinstance(content, list):
        return [part for part in content if part.get("type") != "tool_use"] or None
    return content


def _ending_of(choice: Json, message: Json) -> str:
    if message.get("refusal"):
        return f"refusal: {message['refusal']}"
    ending = str(choice.get("finish_reason") or "").lower()
    native = str(choice.get("native_finish_reason") or "").lower()  # A router keeps the real reason here.
    return native if native.startswith((*_FILTERED, "malformed")) else ending


def _fault(ending: str, has_calls: bool) -> tuple[Ending, str] | None:
    if ending in _SERVER_FAILED:
        raise failure(200, {"error": {"code": ending, "message": f"the reply ended with {ending}"}})
    if ending in _CUT_OFF:
        return Ending.CUT_OFF, "the reply was cut off at the token limit"
    if "malformed" in ending:
        return Ending.UNUSABLE_REPLY, "the model made a call that the server could not read"
    if ending.startswith(_FILTERED):
        return Ending.CONTENT_FILTER, f"the provider refused: {ending}"
    if has_calls or ending in _COMPLETE:
        return None
    if ending in _WITH_CALLS:
        return Ending.UNUSABLE_REPLY, "the reply says that the model called a tool, but holds no call"
    return Ending.UNUSABLE_REPLY, f"the reply ended for an unknown reason: {ending}"


def _extras(message: Json) -> Json:
    return {name: message[name] for name in _SENT_BACK if message.get(name) is not None}
