"""Finds the line of each key and item in a TOML text that is known to be valid. The parser keeps no positions."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import tomli

from proofrun.kernel.formats.model import Place

_TOKEN = re.compile(
    r'#[^\n]*|"""(?:[^\\]|\\.)*?"{3,5}|'
    r"'''.*?'{3,5}|"
    r""""(?:[^"\\]|\\.)*"|'[^']*'|[\[\]{}=,\n]|[^\s"'#\[\]{}=,]+""",
    re.DOTALL,
)


class Lines:
    def __init__(self, text: str) -> None:
        self._first: dict[Place, int] = {}
        self._line, self._tokens = 1, self._tokens_of(text)
        self._tables_in: Counter[Place] = Counter()
        self._token = next(self._tokens, "")
        table: Place = ()
        while self._skip("\n"):
            if self._token == "[":
                table = self._heading()
            else:
                self._pair(table)

    def of(self, place: Place) -> int | None:
        """For a place that the text lacks, the line of the nearest one that holds it."""
        holders = (tuple(place[:end]) for end in range(len(place), 0, -1))
        return next((self._first[holder] for holder in holders if holder in self._first), None)

    def _tokens_of(self, text: str) -> Iterator[str]:
        for match in _TOKEN.finditer(text):
            if not match[0].startswith("#"):
                yield match[0]
                self._line += match[0].count("\n")

    def _until(self, *ends: str) -> str:
        taken = []
        while self._token and self._token not in ends:
            taken.append(self._token)
            self._token = next(self._tokens, "")
        return "".join(taken)

    def _skip(self, *signs: str) -> str:
        while self._token in signs:
            self._token = next(self._tokens, "")
        return self._token

    def _heading(self) -> Place:
        heading = self._until("\n")
        place: Place = ()
        *outer, last = _parts_of(heading.strip("[]"))
        for part in outer:
            place = self._note(*place, part)
            place = (*place, self._tables_in[place] - 1) if place in self._tables_in else place
        place = self._note(*place, last)
        if not heading.startswith("[["):
            return place
        self._tables_in[place] += 1
        return self._note(*place, self._tables_in[place] - 1)

    def _pair(self, place: Place) -> None:
        for part in _parts_of(self._until("=")):
            place = self._note(*place, part)
        self._skip("=")
        self._value(place)

    def _value(self, place: Place) -> None:
        if not (end := {"[": "]", "{": "}"}.get(self._token)):
            self._until(",", "]", "}", "\n")
            return
        self._token, index = next(self._tokens), 0
        while self._skip("\n", ",") != end:
            if end == "]":
                self._value(self._note(*place, index))
            else:
                self._pair(place)
            index += 1
        self._token = next(self._tokens, "")

    def _note(self, *place: str | int) -> Place:
        self._first.setdefault(place, self._line)
        return place


@lru_cache(maxsize=256)
def _parts_of(key: str) -> tuple[str, ...]:
    parts, table = [], tomli.loads(f"{key} = 0")
    while table:
        [(part, table)] = table.items()
        parts.append(part)
    return tuple(parts)
