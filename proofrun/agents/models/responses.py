"""OpenAI's Responses API, with nothing stored at the provider."""

from proofrun.agents.endings import Ending
from proofrun.agents.models.chat import echo
from proofrun.agents.models.conversation import Conversation, Json, ToolCall, Turn, openai_tokens, text_of
from proofrun.agents.models.failures import UnclearError


class Responses(Conversation):
    path = "/responses"
    optional_fields = ("include",)

    def request(self, refused_fields: frozenset[str] = frozenset()) -> Json:
        tools = (
            {"tools": [{"type": "function", **spec, "strict": False} for spec in self._specs]} if self._specs else {}
        )
        include = {} if "include" in refused_fields else {"include": ["reasoning.encrypted_content"]}
        return {"instructions": self._system, "input": list(self._history), "store": False, **include, **tools}

    def read(self, reply: Json) -> Turn:
        if (status := reply.get("status")) not in ("completed", "incomplete", None):
            raise UnclearError(Ending.UNUSABLE_REPLY, f"the response's status is {status}", may_pass=True)
        turn, parts, items = Turn(), list[Json](), list[Json]()
        for item in reply["output"]:
            if item.get("type") == "function_call":
                call = self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
                turn.calls.append(call)
                item = {**item, "call_id": call.id, "arguments": echo(item.get("arguments"), call)}
            elif item.get("type") == "message":
                content = item.get("content") or []
                parts += [{"type": "output_text", "text": content}] if isinstance(content, str) else content
            if any(item.get("id") == earlier.get("id") for earlier in (*self._history, *items)):
                item = {name: value for name, value in item.items() if name != "id"}  # A repeated one is refused.
            items.append(item)
        turn.text = text_of(parts, "output_text")
        reason = (reply.get("incomplete_details") or {}).get("reason")
        refusals = [str(part.get("refusal")) for part in parts if part.get("type") == "refusal"]
        unread = [item for item in (*items, *parts) if str(item.get("type")).endswith(("_call", "tool_use"))]
        if reason == "content_filter" or refusals:
            turn.fault = Ending.CONTENT_FILTER, f"the provider refused: {' '.join(refusals) or reason}"
        elif "incomplete" in (status, *(item.get("status") for item in items)):
            turn.fault = Ending.CUT_OFF, f"the reply was cut off: {reason or 'incomplete'}"
        elif len(unread) > len(turn.calls):
            turn.fault = Ending.UNUSABLE_REPLY, "the reply holds a kind of call that was not offered"
        self._history += items
        return turn

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self._history += [
            {"type": "function_call_output", "call_id": call.id, "output": text} for call, text in results
        ]

    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        return openai_tokens(usage)
