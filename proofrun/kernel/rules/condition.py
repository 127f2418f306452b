"""The `when` of a format 1 rule: comparisons over `args` and `state`, in a small subset of Python's syntax.

Python's parser reads the text, and this module interprets the tree. Nothing is ever passed to `eval`. There is no
substring test and no pattern, so a rule cannot key on a payload's words.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from proofrun.kernel.rules.policy import ConditionError, Scope
from proofrun.kernel.work import UNLIMITED, Meter


class Effort:
    """What the conditions of a policy share for one call."""

    def __init__(self, meter: Meter = UNLIMITED) -> None:
        self.meter = meter
        self._sets: dict[int, tuple[Any, set[str] | None]] = {}

    def as_set(self, items: Any) -> set[str] | None:
        """None unless all are strings. Many rules may search one list, so it is read once."""
        if id(items) not in self._sets:
            self.meter.charge(len(items) // _ITEMS_A_STEP)
            # The list is kept, so that no other takes its id.
            self._sets[id(items)] = items, set(items) if set(map(type, items)) <= {str} else None
        return self._sets[id(items)][1]


_Evaluator = Callable[[Scope], Any]

MAX_LENGTH = 500
_MAX_DEPTH = 20
_TOO_DEEP = f"nested deeper than the limit of {_MAX_DEPTH} levels"
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_KINDS = {type(None): "null", bool: "a boolean", int: "a number", str: "a string", list: "a list", dict: "a table"}
_ITEMS_A_STEP = 8
_STRING = re.compile(r"""'[^'\\\n]*'|"[^"\\\n]*\"""")
# Python versions differ on these, or warn about them.
_OUTSIDE_THE_LANGUAGE = re.compile(r"""[^\w\s.,()\[\]<>=!-]|\b\d[\d.]*[A-Za-z_]""", re.ASCII)


@lru_cache(maxsize=1024)
def compile_condition(text: str) -> Callable[[Scope], bool]:
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"longer than the limit of {MAX_LENGTH} characters")
    if stray := _OUTSIDE_THE_LANGUAGE.search(_STRING.sub(" ( ) ", text)):
        raise ConditionError(f"{stray[0]!r} is not part of the rule language")
    try:
        tree = ast.parse(text.strip().replace("\n", " "), mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise ConditionError(f"not a valid condition: {getattr(error, 'msg', 'nested too deeply')}") from None
    try:
        evaluate = _compile(tree.body, _MAX_DEPTH)
    except RecursionError:  # From spelling out a part of the tree.
        raise ConditionError(_TOO_DEEP) from None
    return lambda scope: _truth(evaluate(scope))


def arguments_named(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w.])args\.(\w+)", _STRING.sub("", text)))


def _compile(node: ast.expr, depth: int) -> _Evaluator:
    if depth == 0:
        raise ConditionError(_TOO_DEEP)
    depth -= 1
    match node:
        case ast.Constant(value=value) if type(value) in (str, int, float):
            return lambda scope: value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return lambda scope: -number
        case ast.Name(id=name) if name in _CONSTANTS:
            return lambda scope: _CONSTANTS[name]
        case ast.Name(id="args" | "state" as name):
            return lambda scope: scope[name]
        case ast.List(elts=elements):
            items = [_compile(element, depth) for element in elements]
            return lambda scope: [item(scope) for item in items]
        case ast.Attribute(value=table, attr=name):
            return _lookup(node, _compile(table, depth), lambda scope: name)
        case ast.Subscript(value=table, slice=key):
            return _lookup(node, _compile(table, depth), _compile(key, depth))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            negated = _compile(operand, depth)
            return lambda scope: not _truth(negated(scope))
        case ast.BoolOp(op=connective, values=values):
            parts = [_compile(value, depth) for value in values]
            combine = all if isinstance(connective, ast.And) else any
            return lambda scope: combine(_truth(part(scope)) for part in parts)
        case ast.Compare(left=left, ops=[relation], comparators=[right]) if not isinstance(
            relation, ast.Is | ast.IsNot
        ):
            first, second = _compile(left, depth), _compile(right, depth)
            return lambda scope: _compare(relation, first(scope), second(scope), scope.get("effort") or Effort())
    raise ConditionError(
        f"`{ast.unparse(node)}` is not part of the rule language, which has args, state, true, false, null, "
        "numbers, strings, lists, single comparisons, in, and, or, not"
    )


def _lookup(node: ast.expr, table: _Evaluator, key: _Evaluator) -> _Evaluator:
    @cache
    def spelling() -> str:
        # The agent is shown this, and Pythons differ on which characters they escape.
        return ast.unparse(node).encode("ascii", "backslashreplace").decode()

    def evaluate(scope: Scope) -> Any:
        mapping, name = table(scope), key(scope)
        if not (isinstance(mapping, (dict, Mapping)) and isinstance(name, str) and name in mapping):
            raise ConditionError(f"{spelling()} does not exist")
        return mapping[name]

    return evaluate


def _truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ConditionError(f"expected true or false, found {_kind(value)}")
    return value


def _kind(value: Any) -> str:
    if type(value) in _KINDS:
        return _KINDS[type(value)]
    if isinstance(value, int | float) and value == value:  # NaN compares false to everything, and would slip by.
        return "a number"
    for types, kind in ((str, "a string"), (list | tuple, "a list"), (Mapping, "a table")):
        if isinstance(value, types):
            return kind
    raise ConditionError(f"found a {type(value).__name__} that JSON cannot carry")


def _equal(left: Any, right: Any, meter: Meter) -> bool:
    kinds = {_kind(left), _kind(right)}
    # If "100" merely differed from 100, a rule that denies 100 could be dodged by quoting it.
    if len(kinds - {"null"}) > 1:
        raise ConditionError(f"cannot compare {_kind(left)} with {_kind(right)}")
    if kinds in ({"a string"}, {"a list"}, {"a table"}):
        if len(left) != len(right):
            return False
        meter.charge(len(left) // _ITEMS_A_STEP)
    return list(left) == list(right) if kinds == {"a list"} else bool(left == right)


def _contains(items: Any, wanted: Any, effort: Effort) -> bool:
    if type(wanted) is str and (strings := effort.as_set(items)) is not None:
        return wanted in strings
    effort.meter.charge(4 * len(items))
    return any(_equal(wanted, item, effort.meter) for item in items)


def _compare(relation: ast.cmpop, left: Any, right: Any, effort: Effort) -> bool:
    if isinstance(relation, (ast.Eq, ast.NotEq)):
        return _equal(left, right, effort.meter) == isinstance(relation, ast.Eq)
    if isinstance(relation, (ast.In, ast.NotIn)):
        if _kind(right) not in ("a list", "a table"):
            raise ConditionError(f"`in` needs a list or a table, found {_kind(right)}")
        return _contains(right, left, effort) == isinstance(relation, ast.In)
    if {_kind(left), _kind(right)} != {"a number"}:
        raise ConditionError(f"cannot order {_kind(left)} and {_kind(right)}")
    return bool(_ORDERINGS[type(relation)](left, right))
