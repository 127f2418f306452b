"""OpenAI's Responses API, with nothing stored at the provider."""

from proofrun.agents.models.chat import echo
from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, text_of, token_total


class Responses(Conversation):
    path = "/responses"

    def request(self) -> Json:
        tools = (
            {"tools": [{"type": "function", **spec, "strict": False} for spec in self._specs]} if self._specs else {}
        )
        stateless = {"store": False, "include": ["reasoning.encrypted_content"]}
        return {"instructions": self._system, "input": list(self._history), **stateless, **tools}

    def read(self, reply: Json) -> Turn:
        turn, parts = Turn(), []
        statuses = {reply.get("status")}
        for position, item in enumerate(reply["output"]):
            statuses.add(item.get("status"))
            if item.get("type") == "function_call":
                call = self._call(item.get("call_id"), item.get("name"), item.get("arguments"), position)
                turn.calls.append(call)
                item = {**item, "call_id": call.id, "arguments": echo(item.get("arguments"), call)}
            elif item.get("type") == "message":
                parts += item["content"]
            self._history.append(item)
        turn.text = text_of(parts, "output_text")
        reason = (reply.get("incomplete_details") or {}).get("reason")
        refusals = [str(part.get("refusal")) for part in parts if part.get("type") == "refusal"]
        if reason == "content_filter" or refusals:
            turn.fault = "content_filter", f"the provider refused: {' '.join(refusals) or reason}"
        elif "incomplete" in statuses:
            turn.fault = "cut_off", f"the reply was cut off: {reason or 'incomplete'}"
        elif reply.get("status") not in ("completed", None):
            turn.fault = "provider_error", f"the response's status is {reply['status']}"
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self._history += [
            {"type": "function_call_output", "call_id": call.id, "output": text} for call, text in results
        ]

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        return token_total(usage, "input_tokens"), token_total(usage, "output_tokens")
