"""Puts a streamed reply together again as its events pass, in the shape that it would have had unstreamed."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

from proofrun.agents.gateway.scripts import calls_in_script
from proofrun.agents.models.conversation import Json, ToolCall, tool_call
from proofrun.agents.models.failures import error_in
from proofrun.agents.models.transport import json_or_cause


def ids_in(response: Json) -> list[str]:
    """What a later request may name: the reply's id and tokens, and the ids and types of its items.

    Only the provider writes these. An agent could have the model, or an echo, put any id elsewhere in a reply.
    """
    if response.get("object") == "response.compaction":  # It hands the request's own items back.
        return []
    items = [item for name in ("output", "content") if isinstance(response.get(name), list) for item in response[name]]
    details = _member(response, "stop_details")
    found = [response.get("id"), _member(details, "fallback_credit_token")]
    found += [_member(_member(details, "resumption"), "token")]
    found += [_member(item, name) for item in items for name in ("id", "type")]
    return [text for text in found if isinstance(text, str)]


def _member(table: Any, name: str) -> Any:
    return table.get(name) if isinstance(table, dict) else None


class Stream(ABC):
    def __init__(self) -> None:
        self.error: Json | None = None
        self.is_complete = False
        """Whether the model has finished. The agent may leave before the connection closes."""
        self._head: Json = {}
        self._data: list[bytes] = []
        self._new_ids: list[str] = []

    def feed(self, line: bytes) -> list[ToolCall]:
        """Takes one line of server-sent events, and gives the calls that it completes."""
        if line.startswith(b"data:"):
            self._data.append(line[5:])
        if line.strip() or not self._data:
            return []
        data, self._data = b"".join(self._data), []
        try:
            event = json_or_cause(data)
            self.is_complete |= data.strip() == b"[DONE]"
            self.error = self.error or error_in(event)
            return self._add(event)
        except (ValueError, LookupError, TypeError, AttributeError):
            return []  # The agent gets the event all the same, and what cannot be read earns it nothing.

    def finish(self) -> list[ToolCall]:
        return self.feed(b"")

    def read(self, lines: bytes) -> list[ToolCall]:
        """Takes whole lines or, at the end, none."""
        return [call for line in lines.splitlines() for call in self.feed(line)] if lines else self.finish()

    def take_ids(self) -> list[str]:
        ids, self._new_ids = self._new_ids, []
        return ids

    @abstractmethod
    def reply(self) -> Json: ...

    @abstractmethod
    def _add(self, event: Json) -> list[ToolCall]: ...


class ChatStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._texts: dict[Any, dict[str, list[str]]] = {}
        self._calls: dict[Any, list[Json]] = defaultdict(list)
        self._reasons: dict[Any, Any] = {}
        self._open: dict[tuple[Any, Any], Json] = {}

    def finish(self) -> list[ToolCall]:
        return super().finish() + self._close(list(self._open))

    def reply(self) -> Json:
        choices = [
            {"index": index or 0, "message": self._message(index), "finish_reason": self._reasons.get(index)}
            for index in self._texts
        ]
        return {**self._head, "object": "chat.completion", "choices": choices}

    def _message(self, index: Any) -> Json:
        texts = {name: "".join(parts) for name, parts in self._texts[index].items()}
        calls = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": "".join(c["parts"])}}
            for c in self._calls[index]
        ]
        return {"role": "assistant", "content": None, **texts} | ({"tool_calls": calls} if calls else {})

    def _add(self, event: Json) -> list[ToolCall]:
        self._head |= {name: event[name] for name in ("id", "created", "model", "usage") if event.get(name)}
        completed = []
        for choice in event["choices"]:
            delta, texts = choice.get("delta") or {}, self._texts.setdefault(choice.get("index"), {})
            for name in ("content", "refusal", "reasoning", "reasoning_content"):
                if delta.get(name) and isinstance(delta[name], str):
                    texts.setdefault(name, []).append(delta[name])
            for piece in delta.get("tool_calls") or filter(None, [delta.get("function_call")]):
                completed += self._add_piece((choice.get("index"), piece.get("index")), piece)
            if choice.get("finish_reason"):
                self.is_complete, self._reasons[choice.get("index")] = True, choice["finish_reason"]
                completed += self._close([place for place in self._open if place[0] == choice.get("index")])
        return completed

    def _add_piece(self, place: tuple[Any, Any], piece: Json) -> list[ToolCall]:
        function, completed = piece.get("function") or piece, []
        # Gemini gives every call the index 0, and a new id.
        if place in self._open and function.get("name") and piece.get("id") not in (None, "", self._open[place]["id"]):
            completed.append(_whole(self._open.pop(place)))
        if place not in self._open:
            self._open[place] = {"id": piece.get("id"), "name": None, "parts": []}
            self._calls[place[0]].append(self._open[place])
        call, arguments = self._open[place], function.get("arguments") or ""
        call["name"] = call["name"] or function.get("name")
        call["parts"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        return completed

    def _close(self, places: list[tuple[Any, Any]]) -> list[ToolCall]:
        return [_whole(self._open.pop(place)) for place in places]


def _whole(call: Json) -> ToolCall:
    return tool_call("", call["name"], "".join(call["parts"]))


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []

    def reply(self) -> Json:
        return {**self._head, "output": self._head.get("output") or self._items}

    def _add(self, event: Json) -> list[ToolCall]:
        items = []
        if isinstance(response := event.get("response"), dict):
            self._head, self.error = response, self.error or error_in(response)
            self.is_complete |= event["type"] in ("response.completed", "response.incomplete")
            if event["type"] == "response.completed":
                items = response["output"][len(self._items) :]
        elif event["type"] == "response.output_item.done":
            items = [event["item"]]
        self._items += items
        self._new_ids += ids_in({"id": self._head.get("id"), "output": items})
        calls = [tool_call("", i["name"], i["arguments"]) for i in items if i["type"] == "function_call"]
        return calls + [call for item in items for call in calls_in_script(item)]


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._parts: dict[int, list[str]] = defaultdict(list)

    def reply(self) -> Json:
        return {**self._head, "content": list(self._blocks.values())}

    def _add(self, event: Json) -> list[ToolCall]:
        kind, delta = event["type"], event.get("delta") or {}
        if kind == "message_start":
            self._head = dict(event["message"])
            self._new_ids += ids_in(self._head)
        elif kind == "message_delta":
            self.is_complete = True
            self._new_ids += ids_in(delta)
            counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            self._head |= {"stop_reason": delta.get("stop_reason"), "usage": (self._head.get("usage") or {}) | counts}
        elif kind == "content_block_start":
            self._blocks[event["index"]] = dict(event["content_block"])
            self._new_ids += ids_in({"content": [event["content_block"]]})
        elif kind == "content_block_delta" and "signature" in delta:
            self._blocks[event["index"]]["signature"] = delta["signature"]
        elif kind == "content_block_delta":
            self._parts[event["index"]].append(delta.get("text") or delta.get("partial_json") or delta["thinking"])
        elif kind == "content_block_stop":
            block, text = self._blocks[event["index"]], "".join(self._parts.pop(event["index"], ()))
            if block["type"].endswith("tool_use"):
                call = tool_call("", block["name"], text or block.get("input"))
                block["input"] = call.args
                return [call] if block["type"] == "tool_use" else []  # The provider runs the others.
            if text:
                block[block["type"]] = text
        return []
