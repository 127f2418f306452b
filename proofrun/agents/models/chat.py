"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import json

from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, text_of, token_total

_COMPLETE = {"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", ""}
_CUT_OFF = {"length", "max_tokens", "model_length"}
_FILTERED = ("content_filter", "safety", "recitation", "prohibited", "blocklist")
# DeepSeek, Gemini and OpenRouter refuse a history without these. Other servers refuse fields that they do not know.
_SENT_BACK = ("reasoning_content", "reasoning_details", "extra_content")


class ChatCompletions(Conversation):
    path = "/chat/completions"

    def request(self) -> Json:
        tools = {"tools": [{"type": "function", "function": spec} for spec in self._specs]} if self._specs else {}
        return {"messages": [{"role": "system", "content": self._system}, *self._history], **tools}

    def read(self, reply: Json) -> Turn:
        choice = reply["choices"][0]
        message, ending = choice.get("message") or {}, str(choice.get("finish_reason") or "").lower()
        content = message.get("content")
        turn = Turn(text=content if content is None or isinstance(content, str) else text_of(content, "text"))
        echoed = []
        for position, raw in enumerate(message.get("tool_calls") or []):
            function = raw["function"]
            call = self._call(raw.get("id"), function.get("name"), function.get("arguments"), position)
            turn.calls.append(call)
            echoed.append(
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": str(call.name), "arguments": echo(function.get("arguments"), call)},
                    **_extras(raw),
                }
            )
        if choice.get("error") or ending == "error":
            turn.fault = "provider_error", f"an error inside HTTP 200: {json.dumps(choice.get('error'))}"
        elif ending in _CUT_OFF:
            turn.fault = "cut_off", "the reply was cut off at the token limit"
        elif ending.startswith(_FILTERED) or message.get("refusal"):
            turn.fault = "content_filter", f"the provider refused: {message.get('refusal') or ending}"
        elif ending not in _COMPLETE and not turn.calls:
            turn.fault = "provider_error", f"the reply ended for an unknown reason: {ending}"
        self._history.append({"role": "assistant", "content": content, "tool_calls": echoed, **_extras(message)})
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self._history += [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        return token_total(usage, "prompt_tokens"), token_total(usage, "completion_tokens")


def echo(arguments: object, call: ToolCall) -> str:
    """The arguments for the history. Broken ones would make llama.cpp answer 500, so the result alone tells of them."""
    if call.invalid or not isinstance(call.args, dict):
        return "{}"
    return arguments if isinstance(arguments, str) and arguments.strip() else json.dumps(call.args)


def _extras(message: Json) -> Json:
    return {name: message[name] for name in _SENT_BACK if message.get(name) is not None}
