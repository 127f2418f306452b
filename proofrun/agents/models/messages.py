"""Anthropic's Messages API."""

from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, text_of, token_total

_COMPLETE = {"end_turn", "tool_use", "stop_sequence", "pause_turn", None}


class Messages(Conversation):
    path = "/v1/messages"

    def request(self) -> Json:
        tools = [
            {"name": spec["name"], "description": spec["description"], "input_schema": spec["parameters"]}
            for spec in self._specs
        ]
        return {"system": self._system, "messages": list(self._history), **({"tools": tools} if tools else {})}

    def read(self, reply: Json) -> Turn:
        ending, blocks = reply.get("stop_reason"), list(reply["content"])
        turn = Turn(text=text_of(blocks, "text"), is_paused=ending == "pause_turn")
        for position, block in enumerate(blocks):
            if block.get("type") == "tool_use":
                call = self._call(block.get("id"), block.get("name"), block.get("input"), position)
                turn.calls.append(call)
                blocks[position] = {**block, "id": call.id, "input": call.args if isinstance(call.args, dict) else {}}
        if ending in ("max_tokens", "model_context_window_exceeded"):
            turn.fault = "cut_off", f"the reply was cut off: {ending}"
        elif ending == "refusal":
            turn.fault = "content_filter", f"the provider refused: {reply.get('stop_details') or ending}"
        elif ending not in _COMPLETE:
            turn.fault = "provider_error", f"the reply ended with {ending}"
        self._history.append({"role": "assistant", "content": blocks})
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": text.startswith('{"error"')}
            for call, text in results
        ]
        self._history.append({"role": "user", "content": blocks})

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        inputs = token_total(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        return inputs, token_total(usage, "output_tokens")
