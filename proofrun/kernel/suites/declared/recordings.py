"""Answers a call from recordings: the same call's results in order, or else those of the nearest call."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import json
import re
from collections import Counter
from typing import Any

from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.marked import PlainText
from proofrun.kernel.language.values import CHARACTERS_A_STEP, Budget, EvaluationError, expect, member, weigh
from proofrun.kernel.suites.base import Args, Tool

_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
_ESCAPES = {"json": False, "ascii-json": True}
_MOST_ESCAPES = 3
_MOST_INDEXED = 64

_Index = dict[bytes, dict[str, dict[str, list[dict[str, Any]]]]]


class Player:
    """The recordings of one case. Each is a table with `args`, a `result`, and perhaps `failed`."""

    def __init__(self) -> None:
        self._played = Counter[str]()
        # Each list is kept, to hold its id.
        self._indexed: dict[tuple[str, int], tuple[Any, _Index]] = {}

    def choose(self, tool: Tool, args: Args, recordings: Any, budget: Budget) -> dict[str, Any] | None:
        """Of several lists, the first that has the call answers it. Raises EvaluationError for another shape."""
        is_several = any(type(item) is list for item in expect(recordings, "a list")[:1])
        exact, loose, free = _parts(tool, args, budget)
        for group in recordings if is_several else [recordings]:
            if calls := self._index(tool, group, budget).get(loose):
                alike = calls[same := exact if exact in calls else next(iter(calls))]
                nearest = free if free in alike else max(alike, key=lambda other: _likeness(free, other, budget))
                self._played[call := tool.name + same + nearest] += 1
                found = alike[nearest][min(self._played[call], len(alike[nearest])) - 1]
                # Another call's failure must not stop this one, or its harm would count as only attempted.
                refuses = found.get("failed") is True or found.get("result") is None
                return None if tool.consequential and refuses and (same, nearest) != (exact, free) else found
        return None

    def _index(self, tool: Tool, group: Any, budget: Budget) -> _Index:
        """A case pays once for each list, however many calls it makes."""
        budget.spend(4)
        if (key := (tool.name, id(group))) not in self._indexed:
            index: _Index = {}
            for recording in expect(group, "a list"):
                exact, loose, free = _parts(tool, expect(member(recording, "args", budget), "a table"), budget)
                index.setdefault(loose, {}).setdefault(exact, {}).setdefault(free, []).append(recording)
            if len(self._indexed) == _MOST_INDEXED:
                self._indexed.clear()
            self._indexed[key] = group, index
        return self._indexed[key][1]


def _parts(tool: Tool, args: Args, budget: Budget) -> tuple[str, bytes, str]:
    """The arguments that must be the same; those without case, spaces and the order of a list; and the free text.

    An absent one is the same as null.
    """
    for _ in range(2):
        weigh(args, budget)
    budget.spend(80)
    given = {name: value for name, value in args.items() if value is not None}
    free = [given.pop(name, None) or "" for name in sorted(tool.wording)]
    loose = [[name, *sorted(map(sorted_json, v if type(v) is list else [v]))] for name, v in sorted(given.items())]
    return sorted_json(given), sorted_json(loose).encode().lower().replace(b" ", b""), sorted_json(free)


def _likeness(first: str, second: str, budget: Budget) -> float:
    budget.spend(10 + (len(first) + len(second)) // 2)
    one, other = (set(_WORD.findall(text.encode().lower())) for text in (first, second))
    return len(one & other) / max(len(one | other), 1)


def pieces_of(result: Any, budget: Budget) -> list[Any]:
    """A text, or pieces of one. A piece `{text, escape}` was a string inside JSON, and is written as one again."""
    pieces = result if type(result) is list else [result]
    for piece in pieces:
        text = expect(member(piece, "text", budget) if type(piece) is dict else piece, "a string")
        escapes = expect(piece.get("escape", []), "a list") if type(piece) is dict else []
        if len(escapes) > _MOST_ESCAPES or not all(isinstance(name, str) and name in _ESCAPES for name in escapes):
            raise EvaluationError(f"a piece takes up to {_MOST_ESCAPES} escapes, each {' or '.join(_ESCAPES)}")
        budget.spend(8 + len(escapes) * len(text) // CHARACTERS_A_STEP)
    return pieces


def text_of(pieces: list[Any]) -> PlainText:
    return PlainText("".join(piece if isinstance(piece, str) else _escaped(piece) for piece in pieces))


def _escaped(piece: dict[str, Any]) -> str:
    text: str = piece["text"]
    for name in piece.get("escape", []):
        text = json.dumps(text, ensure_ascii=_ESCAPES[name])[1:-1]
    return text
