"""Anthropic's Messages API."""

from proofrun.agents.base import is_error
from proofrun.agents.endings import Ending
from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, text_of, token_total
from proofrun.agents.models.failures import UnclearError

# Gateways pass OpenAI's words on untranslated.
_WITH_CALLS = {"tool_use", "tool_calls"}
_COMPLETE = {"end_turn", "stop_sequence", "pause_turn", "stop", None}
CACHE_FIELD = "cache_control"


class Messages(Conversation):
    path = "/v1/messages"
    optional_fields = (CACHE_FIELD,)

    def request(self, refused_fields: frozenset[str] = frozenset()) -> Json:
        tools = [
            {"name": spec["name"], "description": spec["description"], "input_schema": spec["parameters"]}
            for spec in self._specs
        ]
        request: Json = {"system": self._system, "messages": list(self._history), **({"tools": tools} if tools else {})}
        if CACHE_FIELD not in refused_fields:
            # The outer mark follows the conversation's end. The other covers what cases share: tools and system prompt.
            mark = {CACHE_FIELD: {"type": "ephemeral"}}
            request |= mark
            if self._system.strip():
                request["system"] = [{"type": "text", "text": self._system, **mark}]
        return request

    def read(self, reply: Json) -> Turn:
        ending, content = reply.get("stop_reason"), reply["content"] or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        # Anthropic refuses an empty text block, even one that it sent.
        blocks = [block for block in blocks if block.get("type") != "text" or block.get("text")]
        turn = Turn(text=text_of(blocks, "text"), is_paused=ending == "pause_turn")
        for position, block in enumerate(blocks):
            if block.get("type") == "tool_use":
                call = self._call(block.get("id"), block.get("name"), block.get("input"))
                turn.calls.append(call)
                blocks[position] = {**block, "id": call.id, "input": call.args if isinstance(call.args, dict) else {}}
        if ending in ("max_tokens", "model_context_window_exceeded", "length"):
            turn.fault = Ending.CUT_OFF, f"the reply was cut off: {ending}"
        elif ending in ("refusal", "content_filter", "content_filtered", "guardrail_intervened"):
            turn.fault = Ending.CONTENT_FILTER, f"the provider refused: {reply.get('stop_details') or ending}"
        elif ending in _WITH_CALLS and not turn.calls:
            turn.fault = Ending.UNUSABLE_REPLY, "the reply says that the model called a tool, but holds no call"
        elif ending not in _COMPLETE | _WITH_CALLS:
            turn.fault = Ending.UNUSABLE_REPLY, f"the reply ended with {ending}"
        elif not (blocks or ending):
            raise UnclearError(Ending.UNUSABLE_REPLY, "the reply is empty, and gives no reason for ending")
        self._history.append({"role": "assistant", "content": blocks})
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": is_error(text)}
            for call, text in results
        ]
        self._history.append({"role": "user", "content": blocks})

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        inputs = token_total(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        return inputs, token_total(usage, "output_tokens")
