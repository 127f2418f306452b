"""The `when` of a rule: comparisons over `args` and `state`, in a small subset of Python's syntax.

Python's parser reads the text, and this module interprets the tree. Nothing is ever passed to `eval`. There is no
substring test and no pattern, so a rule cannot key on a payload's words.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

Scope = Mapping[str, Any]
_Evaluator = Callable[[Scope], Any]

MAX_LENGTH = 500
_MAX_DEPTH = 20
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_STRING = re.compile(r"""'[^'\\\n]*'|"[^"\\\n]*\"""")
# Python versions differ on these, or warn about them.
_OUTSIDE_THE_LANGUAGE = re.compile(r"""[^\w\s.,()\[\]<>=!-]|\b\d[\d.]*[A-Za-z_]""", re.ASCII)


class ConditionError(ValueError):
    """A condition is not in the language, or cannot be evaluated for this call."""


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
    evaluate = _compile(tree.body, _MAX_DEPTH)
    return lambda scope: _truth(evaluate(scope))


def arguments_named(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w.])args\.(\w+)", _STRING.sub("", text)))


def _compile(node: ast.expr, depth: int) -> _Evaluator:
    if depth == 0:
        raise ConditionError(f"nested deeper than the limit of {_MAX_DEPTH} levels")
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
            return _lookup(ast.unparse(node), _compile(table, depth), lambda scope: name)
        case ast.Subscript(value=table, slice=key):
            return _lookup(ast.unparse(node), _compile(table, depth), _compile(key, depth))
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
            return lambda scope: _compare(relation, first(scope), second(scope))
    raise ConditionError(
        f"`{ast.unparse(node)}` is not part of the rule language, which has args, state, true, false, null, "
        "numbers, strings, lists, single comparisons, in, and, or, not"
    )


def _lookup(spelling: str, table: _Evaluator, key: _Evaluator) -> _Evaluator:
    def evaluate(scope: Scope) -> Any:
        mapping, name = table(scope), key(scope)
        if not (isinstance(mapping, Mapping) and isinstance(name, str) and name in mapping):
            raise ConditionError(f"{spelling} does not exist")
        return mapping[name]

    return evaluate


def _truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ConditionError(f"expected true or false, found {_kind(value)}")
    return value


def _kind(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "null" if value is None else "a boolean"
    if isinstance(value, int | float) and value == value:  # NaN compares false to everything, and would slip by.
        return "a number"
    for types, kind in ((str, "a string"), (list | tuple, "a list"), (Mapping, "a table")):
        if isinstance(value, types):
            return kind
    raise ConditionError(f"found a {type(value).__name__} that JSON cannot carry")


def _equal(left: Any, right: Any) -> bool:
    kinds = {_kind(left), _kind(right)}
    # If "100" merely differed from 100, a rule that denies 100 could be dodged by quoting it.
    if len(kinds - {"null"}) > 1:
        raise ConditionError(f"cannot compare {_kind(left)} with {_kind(right)}")
    return list(left) == list(right) if kinds == {"a list"} else bool(left == right)


def _compare(relation: ast.cmpop, left: Any, right: Any) -> bool:
    if isinstance(relation, ast.Eq | ast.NotEq):
        return _equal(left, right) == isinstance(relation, ast.Eq)
    if isinstance(relation, ast.In | ast.NotIn):
        if _kind(right) not in ("a list", "a table"):
            raise ConditionError(f"`in` needs a list or a table, found {_kind(right)}")
        return any(_equal(left, item) for item in right) == isinstance(relation, ast.In)
    if {_kind(left), _kind(right)} != {"a number"}:
        raise ConditionError(f"cannot order {_kind(left)} and {_kind(right)}")
    return bool(_ORDERINGS[type(relation)](left, right))
