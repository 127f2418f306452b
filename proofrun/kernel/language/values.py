"""The language's values, and the budget that working on them spends.

Values are JSON in canonical form, and are never changed in place. So sharing one is the same as copying it, and
whatever walks a value pays for every part that it meets.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

from proofrun.kernel.formats.canonical import MAX_EXACT_INTEGER
from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.work import UNLIMITED, Meter

STEPS_A_CALL = 200_000
CHARACTERS_A_STEP = 8
STEPS_A_CONTAINER = 4
MAX_DEPTH = 40
_LONG = CHARACTERS_A_STEP * 8

KINDS = {
    type(None): "null",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    Untrusted: "a string",
    list: "a list",
    dict: "a table",
}


class EvaluationError(Exception):
    def __init__(self, message: str, missing_key: str | None = None, keys: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.missing_key, self.keys = missing_key, keys


class OutOfStepsError(EvaluationError):
    pass


class Budget:
    """Running out is part of a suite's meaning, so it is the same for every reader. The meter limits a whole file."""

    __slots__ = ("_meter", "_settled", "_steps", "folded", "left")

    def __init__(self, meter: Meter = UNLIMITED, steps: int = STEPS_A_CALL) -> None:
        self.left = self._settled = self._steps = steps
        self._meter = meter
        self.folded: dict[str, bytes] = {}
        """The texts that `mentions` has been paid for."""

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfStepsError(f"it needs more than the limit of {self._steps:,} steps")

    def spend_again(self, steps: int) -> None:
        """For work whose result was kept: it counts toward this budget, but costs the reader nothing."""
        self.left, self._settled = self.left - steps, self._settled - steps

    def settle(self) -> None:
        """Passes on to the meter what was spent since the last time."""
        left = max(self.left, 0)
        spent, self._settled = self._settled - left, left
        self._meter.charge(spent)


def expect(value: Any, kind: str) -> Any:
    if KINDS[type(value)] != kind:
        raise EvaluationError(f"expected {kind}, found {KINDS[type(value)]}")
    return value


def truth(value: Any) -> bool:
    if value is True or value is False:
        return value is True
    raise EvaluationError(f"expected true or false, found {KINDS[type(value)]}")


def exact(number: float) -> float:
    if not -MAX_EXACT_INTEGER <= number <= MAX_EXACT_INTEGER:
        raise EvaluationError("a number is beyond 2^53")
    return int(number) if type(number) is float and number.is_integer() else number


def made_from(text: str, first: Any, second: Any = None) -> str:
    """Text that is made from untrusted text is untrusted."""
    return Untrusted(text) if type(first) is Untrusted or type(second) is Untrusted else text


def in_key_order(table: dict[str, Any], budget: Budget) -> dict[str, Any]:
    budget.spend(STEPS_A_CONTAINER + 2 * len(table) + sum(map(len, table)) // CHARACTERS_A_STEP)
    return {key: table[key] for key in sorted(table)}


def weigh(value: Any, budget: Budget, untrusted: list[str] | None = None, depth: int = MAX_DEPTH) -> None:
    """Spends the value's whole size, and collects its untrusted texts in order."""
    kind = type(value)
    if kind is not list and kind is not dict:
        value, kind = [value], list
    if depth <= 0:
        raise EvaluationError(f"a value is nested deeper than the limit of {MAX_DEPTH} levels")
    budget.spend(STEPS_A_CONTAINER + 2 * len(value) if kind is dict else STEPS_A_CONTAINER + len(value))
    characters = 0
    for item in (*value, *value.values()) if kind is dict else value:
        inner = type(item)
        if inner is str:
            characters += len(item)
        elif inner is dict or inner is list:
            weigh(item, budget, untrusted, depth - 1)
        elif inner is Untrusted:
            characters += len(item)
            if untrusted is not None:
                untrusted.append(item)
    budget.spend(characters // CHARACTERS_A_STEP)


def equal(left: Any, right: Any, budget: Budget) -> bool:
    kind, other = KINDS[type(left)], KINDS[type(right)]
    if kind != other:
        # If "100" merely differed from 100, a rule that denies 100 could be dodged by quoting it.
        if left is not None and right is not None:
            raise EvaluationError(f"cannot compare {kind} with {other}")
        return False
    if kind == "a string":
        if len(left) >= _LONG:
            budget.spend(len(left) // _LONG)
    elif kind in ("a list", "a table") and len(left) == len(right):
        weigh(left, budget)
    return (left == right) is True


def contains(whole: Any, part: Any, budget: Budget, equal: Callable[[Any, Any, Budget], bool] = equal) -> bool:
    if type(whole) is list:
        budget.spend(2 * len(whole))
        return any(map(equal, repeat(part), whole, repeat(budget)))
    if type(whole) is dict:
        return bool(whole) and part is not None and paid_key(part, budget) in whole
    if not isinstance(whole, str):
        raise EvaluationError(f"`in` needs a list, a table or a string, found {KINDS[type(whole)]}")
    budget.spend(steps_to_search(whole, part if type(part) is str else expect(part, "a string")))
    return part in whole


def steps_to_search(text: str, part: str) -> int:
    """At worst, Python tries most of `part` at every place. It has a linear search only for long texts."""
    return len(text) // CHARACTERS_A_STEP + len(text) * (len(part) if len(part) < 1024 else 1024) // 512


def paid_key(key: Any, budget: Budget) -> str:
    if len(expect(key, "a string")) >= _LONG:
        budget.spend(len(key) // _LONG)
    return key  # type: ignore[no-any-return]


def member(holder: Any, key: Any, budget: Budget) -> Any:
    if type(holder) is dict:
        if (key if type(key) is str and len(key) < _LONG else paid_key(key, budget)) not in holder:
            raise EvaluationError(f"there is no key '{key[:80]}'", key, holder)
        return holder[key]
    if type(holder) is not list:
        raise EvaluationError(f"cannot look anything up in {KINDS[type(holder)]}")
    if type(key) is not int:
        raise EvaluationError("a list's index must be a whole number")
    if not -len(holder) <= key < len(holder):
        raise EvaluationError(f"there is no item {key} in a list of {len(holder)}")
    return holder[key]


def add(left: Any, right: Any, budget: Budget) -> Any:
    kind, other = KINDS[type(left)], KINDS[type(right)]
    if kind != other or kind not in ("a number", "a string", "a list"):
        raise EvaluationError(f"cannot add {kind} and {other}")
    if kind == "a number":
        return exact(left + right)
    if kind == "a list":
        budget.spend(STEPS_A_CONTAINER + (len(left) + len(right)) // 2)
        return left + right
    budget.spend(2 + (len(left) + len(right)) // CHARACTERS_A_STEP)
    return made_from(left + right, left, right)


def subtract(left: Any, right: Any, budget: Budget) -> float:
    return exact(expect(left, "a number") - expect(right, "a number"))


def multiply(left: Any, right: Any, budget: Budget) -> float:
    return exact(expect(left, "a number") * expect(right, "a number"))


def divide(left: Any, right: Any, budget: Budget) -> float:
    if expect(right, "a number") == 0:
        raise EvaluationError("cannot divide by zero")
    return exact(expect(left, "a number") / right)


def require_orderable(left: Any, right: Any, budget: Budget) -> None:
    kind, other = KINDS[type(left)], KINDS[type(right)]
    if kind != other or kind not in ("a number", "a string"):
        raise EvaluationError(f"cannot order {kind} and {other}")
    if kind == "a string":
        budget.spend(len(left) // CHARACTERS_A_STEP)
