"""Tells an author why a text is not in the language. It decides nothing, and is loaded only after a fault."""

import ast
import difflib
from collections.abc import Collection, Iterable

from proofrun.kernel.language.functions import FUNCTIONS
from proofrun.kernel.language.values import EvaluationError


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name[:100], [other for other in known if len(other) <= 100][:300], 1)
    return f"; did you mean {close[0]}?" if close else ""


def hint_for(error: EvaluationError) -> str:
    return "" if error.missing_key is None else did_you_mean(error.missing_key, error.keys)


def why_not(node: ast.expr, names: Collection[str], others: Collection[str]) -> str:
    """`names` are those that the expression may read."""
    match node:
        case ast.Name(id=name):
            hint = did_you_mean(name, [*names, *others]) or f"; this can read {', '.join(names)}"
            return f"{name} is not known here{hint}"
        case ast.Call(func=ast.Subscript(slice=ast.Constant(value=str() as method))):
            return f"there are no methods{_instead_of_method(method[:40])}"
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS:
            counts = dict.fromkeys(map(str, (FUNCTIONS[name].fewest, FUNCTIONS[name].most)))
            return f"{name} takes {' to '.join(counts)} unnamed argument(s)"
        case ast.Call(func=other):
            return (
                f"there is no function {getattr(other, 'id', 'here')}{_instead_of_function(getattr(other, 'id', ''))}"
            )
        case ast.Compare():
            return "comparisons cannot be chained; write a < b and b < c"
        case ast.Tuple() | ast.Set() | ast.SetComp():
            return "write a list in [brackets], and a table as {'key': value}"
    return "slices are not part of the language" if isinstance(node, ast.Slice) else "this is not part of the language"


def _instead_of_method(name: str) -> str:
    if name not in FUNCTIONS:
        return f", and no function {name}{_instead_of_function(name)}"
    others = "..." * (FUNCTIONS[name].fewest > 1)
    return f"; write {name}({', '.join(filter(None, ['x', others]))}) in place of x.{name}({others})"


def _instead_of_function(name: str) -> str:
    """A near spelling is offered only for a slip of the hand: `sorted` is not a misspelt `str`."""
    if name in ("keys", "items"):
        return "; `for` and `in` go through a table's keys"
    slips = [other for other in FUNCTIONS if abs(len(other) - len(name)) <= 1]
    return did_you_mean(name, slips) or f"; the functions are {', '.join(sorted(FUNCTIONS))}"
