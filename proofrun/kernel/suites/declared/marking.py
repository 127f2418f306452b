"""Marks the text that outsiders write, and hides it from a tool policy."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Iterable, Sequence
from typing import Any

from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.functions import matches
from proofrun.kernel.language.values import CHARACTERS_A_STEP, MAX_DEPTH, STEPS_A_CONTAINER, Budget
from proofrun.kernel.work import Meter

Patterns = Sequence[tuple[str, ...]]
"""What is left of each path. An empty one covers everything from here down."""
_PLAIN = {str, int, float, bool}


class Glob(str):
    """A part of a path that was written as a list."""

    __slots__ = ()


def patterns_of(paths: Iterable[str | list[str]]) -> Patterns:
    return [tuple(path.split(".", MAX_DEPTH) if isinstance(path, str) else map(Glob, path)) for path in paths]


def below(patterns: Patterns, key: object, budget: Budget) -> Patterns:
    return [pattern[1:] for pattern in patterns if not pattern or covers(pattern[0], str(key), budget)]


def covers(part: str, key: str, budget: Budget) -> bool:
    return part in ("*", key) or (type(part) is Glob and matches(budget, key, str(part)))


def marked(value: Any, patterns: Patterns, budget: Budget) -> Any:
    if not patterns:
        return value
    if type(value) is str:
        budget.spend(len(value) // CHARACTERS_A_STEP)
        return Untrusted(value) if () in patterns else value
    if type(value) is not dict and type(value) is not list:
        return value
    budget.spend(STEPS_A_CONTAINER + len(value) * (4 + 2 * len(patterns)))
    if type(value) is dict:
        return {key: marked(item, below(patterns, key, budget), budget) for key, item in value.items()}
    return [marked(item, below(patterns, index, budget), budget) for index, item in enumerate(value)]


class Trusted:
    """Gives values without their untrusted text: it is absent from a table, and null in a list."""

    def __init__(self, meter: Meter, shared: "Trusted | None" = None) -> None:
        """`shared` has seen the records that every case starts from."""
        self._meter, self._shared = meter, shared._seen if shared else {}
        self.held = 0
        # A change copies only its own path, so most of a state was seen before. Each value is kept, to hold its id.
        self._seen: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) is not dict and type(value) is not list:
            return None if type(value) is Untrusted else value
        if known := self._seen.get(id(value)) or self._shared.get(id(value)):
            return known[1]
        self._meter.charge(steps := 4 * STEPS_A_CONTAINER + 4 * len(value))
        self.held += steps
        if isinstance(value, list):
            trusted: Any = [self(item) for item in value]
        else:
            trusted = {
                key: item if type(item) in _PLAIN else self(item)
                for key, item in value.items()
                if type(key) is str and type(item) is not Untrusted
            }
        self._seen[id(value)] = value, trusted
        return trusted
