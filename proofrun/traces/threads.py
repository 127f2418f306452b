"""Joins successive requests into conversations, however they interleave."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from proofrun.errors import MalformedError, shorten
from proofrun.kernel.formats.jsontext import member
from proofrun.traces.conversation import Call, Exchange, Item, Result, Said, unpacked
from proofrun.traces.model import ToolDefinition
from proofrun.traces.spool import Spool


class Conversation(NamedTuple):
    source: str
    items: list[Item]
    tools: dict[str, ToolDefinition]
    delegated: dict[int, "Conversation"]
    """The work of an agent that was called as a tool, by the position of that call's result."""


@dataclass(eq=False, slots=True)
class _Step:
    """What one exchange added to the step before it. Its items and tools are in the spool."""

    number: int
    source: str
    position: int
    agent: int
    before: "_Step | None"
    began: int
    is_last: bool = True
    delegated: dict[int, "_Step"] = field(default_factory=dict)


class Threads:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._steps: list[_Step] = []
        self._by_history: dict[bytes, list[_Step]] = {}
        self._by_call: dict[tuple[str, int], _Step] = {}
        self._by_id: dict[str, _Step] = {}
        self._by_answer: dict[int, list[_Step]] = {}

    def add(self, exchange: Exchange, source: str) -> None:
        items = exchange.request + exchange.reply
        histories = list(_histories(items))
        before, known = self._continued(exchange, histories)
        system = [item for item in exchange.request if isinstance(item, Said) and item.speaker == "system"]
        agent, number = hash((*system, *exchange.tools)), len(self._steps)
        position = self._spool.put((items[known:], {} if before and before.agent == agent else exchange.tools))
        step = _Step(number, source, position, agent, before, before.began if before else number)
        self._steps.append(step)
        if before:
            before.is_last = False
            for index, item in enumerate(items[known:]):
                if isinstance(item, Result) and (delegate := self._delegate(item, before)):
                    delegate.is_last, step.delegated[index] = False, delegate
        if histories:
            self._by_history.setdefault(histories[-1][1], []).append(step)
        if exchange.id:
            self._by_id[exchange.id] = step
        for item in exchange.reply:
            if isinstance(item, Call) and item.id:
                self._by_call[_call_key(item)] = step
        if exchange.reply and isinstance(answer := exchange.reply[-1], Said):
            self._by_answer.setdefault(hash(answer.text.strip()), []).append(step)

    def conversations(self) -> Iterator[Conversation]:
        return (self._conversation(step) for step in sorted(self._steps, key=lambda step: step.began) if step.is_last)

    def _continued(self, exchange: Exchange, histories: list[tuple[int, bytes]]) -> tuple[_Step | None, int]:
        """The step that an exchange goes on from, and how many of its items that step already holds."""
        request = exchange.request
        if exchange.previous_id in self._by_id:
            return self._by_id[str(exchange.previous_id)], 0
        if exchange.previous_id not in (None, exchange.id):
            missing = shorten(str(exchange.previous_id), 60)
            raise MalformedError(f"it goes on from the response {missing!r}, which was not recorded before it")
        for length, history in reversed(histories[:-1]):
            waiting = self._by_history.get(history, []) if length <= len(request) else []
            while waiting:
                if (step := waiting.pop()).is_last:
                    return step, length
        # An agent that trims or rewrites its history still repeats the call that it is answering.
        for index in reversed(range(len(request) if exchange.reply else 0)):
            if isinstance(item := request[index], Call):
                asking = self._by_call.get(_call_key(item))
                return (asking, index + 1) if asking and asking.is_last else (None, 0)
        return None, 0

    def _delegate(self, result: Result, caller: _Step) -> _Step | None:
        """Another agent's conversation that began after the call, and whose answer is the call's result."""
        for text in _answers_in(result.text or ""):
            for step in reversed(self._by_answer.get(hash(text.strip()), [])):
                if step.number < caller.number:
                    break
                if step.is_last and step.began > caller.number and step.agent != caller.agent:
                    return step
        return None

    def _conversation(self, last: _Step) -> Conversation:
        steps = [last]
        while before := steps[-1].before:
            steps.append(before)
        whole = Conversation(steps[-1].source, [], {}, {})
        for step in reversed(steps):
            items, tools = self._spool.get(step.position)
            for index, delegate in step.delegated.items():
                whole.delegated[len(whole.items) + index] = self._conversation(delegate)
            whole.items.extend(items)
            whole.tools.update(tools)
        return whole


def _call_key(call: Call) -> tuple[str, int]:
    return str(call.id), hash((call.tool, json.dumps(call.args, sort_keys=True)))


def _answers_in(text: str) -> Iterator[str]:
    """A result, and the text inside it where a framework wraps an agent's answer."""
    yield text
    if text.startswith('{"result"') and isinstance(inner := member(unpacked(text), "result"), str):
        yield inner


def _histories(items: list[Item]) -> Iterator[tuple[int, bytes]]:
    """A digest of each beginning of a conversation, with its length.

    It leaves out what clients change as they go: the system prompt, ids, and words that come with a call.
    """
    digest = hashlib.sha256()
    spoken = [(length, item) for length, item in enumerate(items, 1) if not isinstance(item, Call) or item.by_model]
    for (length, item), (_, following) in zip_longest(spoken, spoken[1:], fillvalue=(0, None)):
        if isinstance(item, Call):
            mark = ["call", item.tool, item.args]
        elif isinstance(item, Result):
            mark = ["result", item.text]
        elif item is None or item.speaker == "system" or (item.speaker == "assistant" and isinstance(following, Call)):
            continue
        else:
            mark = [item.speaker, item.text.strip()]
        digest.update(json.dumps(mark, sort_keys=True).encode())
        yield length, digest.digest()
