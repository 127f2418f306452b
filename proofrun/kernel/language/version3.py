"""What format 3 adds to the language: five functions, slices, and equality that is strict inside lists and tables."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import ast
from typing import Any

from proofrun.kernel.formats.letters import SPACES
from proofrun.kernel.language import values
from proofrun.kernel.language.expressions import Compiler, Evaluate, Reference
from proofrun.kernel.language.functions import FUNCTIONS, Function, matches, paid_text
from proofrun.kernel.language.mentions import mentions
from proofrun.kernel.language.values import CHARACTERS_A_STEP, Budget, EvaluationError, expect, made_from

STEPS_A_CALL = 3_000_000


def _join(budget: Budget, first: Any, second: Any) -> str:
    """The list and the separator may come in either order."""
    texts, separator = (first, second) if type(first) is list else (second, first)
    untrusted: list[str] = []
    values.weigh(expect(texts, "a list"), budget, untrusted)
    budget.spend(len(texts) * (1 + len(expect(separator, "a string")) // CHARACTERS_A_STEP))
    return made_from(str(separator.join([expect(text, "a string") for text in texts])), separator, *untrusted[:1])


def _strip(budget: Budget, text: Any) -> str:
    return made_from(paid_text(budget, text).strip(SPACES), text)


def _upper(budget: Budget, text: Any) -> str:
    return made_from(paid_text(budget, text).encode().upper().decode(), text)


def _slice(whole: Any, start: Any, end: Any, budget: Budget) -> Any:
    if not isinstance(whole, str | list) or not {type(start), type(end)} <= {int, type(None)}:
        raise EvaluationError("a slice takes part of a list or a string, between whole numbers")
    part = whole[start:end]
    budget.spend(values.STEPS_A_CONTAINER + len(part) // (2 if type(part) is list else CHARACTERS_A_STEP))
    return made_from(part, whole) if isinstance(part, str) else part


def _equal(left: Any, right: Any, budget: Budget) -> bool:
    if type(left) is not type(right) or type(left) not in (list, dict) or len(left) != len(right):
        return values.equal(left, right, budget)
    values.weigh(left, budget)
    if type(left) is dict:
        return left.keys() == right.keys() and _equal(list(left.values()), [right[key] for key in left], budget)
    # Every item is compared, so that an early difference cannot hide a later clash of types.
    return sum(_equal(one, other, budget) for one, other in zip(left, right, strict=True)) == len(left)


class Compiler3(Compiler):
    functions = FUNCTIONS | {
        "mentions": Function(mentions, 2, 2),
        "matches": Function(matches, 2, 2),
        "join": Function(_join, 2, 2),
        "strip": Function(_strip, 1, 1),
        "upper": Function(_upper, 1, 1),
    }
    equal = staticmethod(_equal)

    def _node(self, node: ast.expr, keys: Reference) -> Evaluate:
        match node:
            case ast.Subscript(value=holder, slice=ast.Slice(lower=lower, upper=upper, step=None)):
                whole, start, end = (self.compile(part or ast.Name("null")) for part in (holder, lower, upper))
                return lambda scope, budget: _slice(
                    whole(scope, budget), start(scope, budget), end(scope, budget), budget
                )
        return super()._node(node, keys)
