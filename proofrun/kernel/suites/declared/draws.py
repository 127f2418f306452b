"""Draws a trial's vars from the seed. Only SHA-256 is used, so that every Python draws the same."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import hashlib
import string
from collections.abc import Sequence
from typing import Any, TypeVar

from proofrun.kernel.language.values import Budget, EvaluationError

KINDS = ("one_of", "between", "pattern")

ALPHABETS = {"#": string.digits, "?": string.ascii_lowercase}
_TRIES_FOR_A_DISTINCT_DRAW = 1000
_STEPS_A_DRAW = 12

_Item = TypeVar("_Item")


class Dice:
    """Each label has a number of its own, so that adding a var to a task changes no other var."""

    def __init__(self, seed: str, pair: str, trial: int) -> None:
        self._prefix = f"proofrun-draw/1\n{seed}\n{pair}\n{trial}\n"

    def roll(self, label: str) -> int:
        """256 bits, so that a remainder is uniform to within far less than any run could show."""
        return int.from_bytes(hashlib.sha256((self._prefix + label).encode()).digest(), "big")

    def choose(self, label: str, options: Sequence[_Item]) -> _Item:
        return options[self.roll(label) % len(options)]


def kind_of(var: Any) -> str | None:
    """None for a constant."""
    return next(iter(var)) if type(var) is dict and len(var) == 1 and next(iter(var)) in KINDS else None


def draw_vars(declared: dict[str, Any], dice: Dice, budget: Budget) -> dict[str, Any]:
    drawn, taken = {}, set[str]()
    for name, var in declared.items():
        kind = kind_of(var)
        budget.spend(_STEPS_A_DRAW if kind else 2)
        if kind == "one_of":
            drawn[name] = dice.choose(f"var {name}", var[kind])
        elif kind == "between":
            drawn[name] = var[kind][0] + dice.roll(f"var {name}") % (var[kind][1] - var[kind][0] + 1)
        elif kind == "pattern":
            drawn[name] = _distinct(name, var[kind], dice, taken, budget)
        else:
            drawn[name] = var
    return drawn


def _distinct(name: str, pattern: str, dice: Dice, taken: set[str], budget: Budget) -> str:
    for attempt in range(_TRIES_FOR_A_DISTINCT_DRAW):
        budget.spend(_STEPS_A_DRAW + len(pattern))
        number, characters = dice.roll(f"var {name} {attempt}"), []
        for character in pattern:
            if character in ALPHABETS:
                number, index = divmod(number, len(ALPHABETS[character]))
                character = ALPHABETS[character][index]
            characters.append(character)
        if (text := "".join(characters)) not in taken:
            taken.add(text)
            return text
    raise EvaluationError(f"the pattern of {name} has too few values to differ from the task's other patterns")
