"""The language's functions. Each takes the budget first, and spends before it builds anything large."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
import string
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any, NamedTuple

from proofrun.kernel.formats.letters import SPACES
from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.values import (
    CHARACTERS_A_STEP,
    KINDS,
    STEPS_A_CONTAINER,
    Budget,
    EvaluationError,
    exact,
    expect,
    made_from,
    paid_key,
    require_orderable,
    steps_to_search,
    truth,
    weigh,
)

_MOST_DIGITS_TO_ROUND = 15
_WORD = re.compile(f"[^{SPACES}]+")
_ASCII_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_SPELT = {code: f"\\x{code:02x}" for code in (*range(32), 127)} | {9: "\\t", 10: "\\n", 13: "\\r", 92: "\\\\"}


class Function(NamedTuple):
    call: Callable[..., Any]
    fewest: int
    most: int
    is_lazy: bool = False
    """It takes a comprehension's items one by one, and so may stop early."""


def items_of(value: Any) -> Iterable[Any]:
    """A list's items, or a table's keys."""
    if type(value) not in (list, dict, GeneratorType):
        raise EvaluationError(f"expected a list or a table, found {KINDS[type(value)]}")
    return value  # type: ignore[no-any-return]


def ascii_lower(text: str) -> str:
    return text.lower() if text.isascii() else text.encode().translate(_ASCII_LOWER).decode()


def _paid_items(budget: Budget, value: Any) -> Iterable[Any]:
    if type(value) is not GeneratorType:
        items_of(value)
        budget.spend(2 * len(value))
    return value  # type: ignore[no-any-return]


def paid_text(budget: Budget, value: Any) -> str:
    if not isinstance(value, str) or len(value) >= CHARACTERS_A_STEP:
        budget.spend(len(expect(value, "a string")) // CHARACTERS_A_STEP)
    return value  # type: ignore[no-any-return]


def _len(budget: Budget, value: Any) -> int:
    if not isinstance(value, str | list | dict):
        raise EvaluationError(f"{KINDS[type(value)]} has no length")
    return len(value)


def _sum(budget: Budget, values: Any) -> float:
    total: float = 0
    for item in _paid_items(budget, values):
        total = exact(total + (item if type(item) is bool else expect(item, "a number")))
    return total


def _extreme(choose: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def call(budget: Budget, *given: Any) -> Any:
        items = list(_paid_items(budget, given[0]) if len(given) == 1 else given)
        if not items:
            raise EvaluationError("an empty list has no least or greatest item")
        budget.spend(2 * len(items))
        best = items[0]
        for item in items:
            require_orderable(best, item, budget)
            best = choose(best, item)
        return best

    return call


def _round(budget: Budget, number: Any, digits: Any = 0) -> float:
    if type(digits) is not int or abs(digits) > _MOST_DIGITS_TO_ROUND:
        raise EvaluationError(f"round takes a whole number of digits, up to {_MOST_DIGITS_TO_ROUND}")
    return exact(round(expect(number, "a number"), digits))


def _str(budget: Budget, value: Any) -> str:
    if isinstance(value, str):
        return value
    untrusted: list[str] = []
    weigh(value, budget, untrusted)
    return Untrusted(_spelt(value, budget)) if untrusted else _spelt(value, budget)


def _spelt(value: Any, budget: Budget) -> str:
    """As Python writes it, but every character beyond ASCII stands as itself."""
    budget.spend(24 if type(value) is float else 14)
    if isinstance(value, str):
        budget.spend(len(value) // 2)
        quote = '"' if "'" in value and '"' not in value else "'"
        return quote + value.translate(_SPELT).replace(quote, f"\\{quote}") + quote
    if type(value) is list:
        return f"[{', '.join(_spelt(item, budget) for item in value)}]"
    if type(value) is dict:
        return "{" + ", ".join(f"{_spelt(key, budget)}: {_spelt(item, budget)}" for key, item in value.items()) + "}"
    return repr(value)


def _values(budget: Budget, table: Any) -> list[Any]:
    budget.spend(STEPS_A_CONTAINER + len(expect(table, "a table")) // 2)
    return list(table.values())


def _get(budget: Budget, table: Any, key: Any, default: Any = None) -> Any:
    expect(table, "a table")
    return default if key is None else table.get(paid_key(key, budget), default)


def _split(budget: Budget, text: Any, separator: Any = None) -> list[str]:
    budget.spend(len(expect(text, "a string")) // 2)
    if separator is not None and not paid_text(budget, separator):
        raise EvaluationError("cannot split at an empty string")
    budget.spend(steps_to_search(text, separator or ""))
    parts = _WORD.findall(text) if separator is None else text.split(separator)
    budget.spend(STEPS_A_CONTAINER + 2 * len(parts))
    return list(map(Untrusted, parts)) if type(text) is Untrusted else list(map(str, parts))


def _replace(budget: Budget, text: Any, old: Any, new: Any) -> str:
    if not (isinstance(text, str) and isinstance(old, str)):
        expect(old if isinstance(text, str) else text, "a string")
    budget.spend(len(old) // CHARACTERS_A_STEP + 2 * steps_to_search(text, old))
    size = len(new if type(new) is str else expect(new, "a string"))
    budget.spend(8 + (len(text) + text.count(old) * (1 + size)) // CHARACTERS_A_STEP)
    return made_from(str(text.replace(old, new)), text, new)


def _lower(budget: Budget, text: Any) -> str:
    budget.spend(len(text if type(text) is str else expect(text, "a string")) // CHARACTERS_A_STEP)
    lowered = text.lower() if text.isascii() else ascii_lower(text)
    return Untrusted(lowered) if type(text) is Untrusted else lowered


def matches(budget: Budget, text: Any, glob: Any) -> bool:
    """`*` is any characters, and every other character is itself."""
    first, *parts = paid_text(budget, glob).split("*")
    budget.spend(2 * len(parts) + steps_to_search(expect(text, "a string"), glob))
    if not parts or not text.startswith(first):
        return bool(text == glob)
    at = len(first)
    for part in parts[:-1]:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return bool(text.endswith(parts[-1], at))


FUNCTIONS = {
    "len": Function(_len, 1, 1),
    "any": Function(lambda budget, values: any(map(truth, _paid_items(budget, values))), 1, 1, is_lazy=True),
    "all": Function(lambda budget, values: all(map(truth, _paid_items(budget, values))), 1, 1, is_lazy=True),
    "sum": Function(_sum, 1, 1, is_lazy=True),
    "min": Function(_extreme(min), 1, 20),
    "max": Function(_extreme(max), 1, 20),
    "abs": Function(lambda budget, number: abs(expect(number, "a number")), 1, 1),
    "round": Function(_round, 1, 2),
    "lower": Function(_lower, 1, 1),
    "str": Function(_str, 1, 1),
    "values": Function(_values, 1, 1),
    "get": Function(_get, 2, 3),
    "startswith": Function(
        lambda budget, text, part: expect(text, "a string").startswith(paid_text(budget, part)), 2, 2
    ),
    "endswith": Function(lambda budget, text, part: expect(text, "a string").endswith(paid_text(budget, part)), 2, 2),
    "split": Function(_split, 1, 2),
    "replace": Function(_replace, 3, 3),
}
