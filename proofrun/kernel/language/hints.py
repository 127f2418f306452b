"""Tells an author why a text is not in the language. It decides nothing, and is loaded only after a fault."""

import ast
import difflib
from collections.abc import Collection, Iterable, Mapping

from proofrun.kernel.language.functions import FUNCTIONS, Function
from proofrun.kernel.language.values import EvaluationError
from proofrun.kernel.language.version3 import Compiler3

_Functions = Mapping[str, Function]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name[:100], [other for other in known if len(other) <= 100][:300], 1)
    return f"; did you mean {close[0]}?" if close else ""


def hint_for(error: EvaluationError) -> str:
    return "" if error.missing_key is None else did_you_mean(error.missing_key, error.keys)


def why_not(node: ast.expr, names: Collection[str], others: Collection[str], functions: _Functions = FUNCTIONS) -> str:
    """`names` are those that the expression may read."""
    match node:
        case ast.Name(id=name):
            hint = did_you_mean(name, [*names, *others]) or f"; this can read {', '.join(names)}"
            return f"{name} is not known here{hint}"
        case ast.Call(func=ast.Subscript(slice=ast.Constant(value=str() as method))):
            return f"there are no methods{_instead_of_method(method[:40], functions)}"
        case ast.Call(func=ast.Name(id=name)) if name in functions:
            counts = dict.fromkeys(map(str, (functions[name].fewest, functions[name].most)))
            return f"{name} takes {' to '.join(counts)} unnamed argument(s)"
        case ast.Call(func=other):
            name = getattr(other, "id", "")
            return f"there is no function {name or 'here'}{_instead_of_function(name, functions)}"
        case ast.Compare():
            return "comparisons cannot be chained; write a < b and b < c"
        case ast.Tuple() | ast.Set() | ast.SetComp():
            return "write a list in [brackets], and a table as {'key': value}"
        case ast.Slice() if functions is FUNCTIONS:
            return "slices are not part of the language before format 3"
        case ast.Slice():
            return "a slice is x[start:end], with no step, and can only be read"
    return "this is not part of the language"


def _instead_of_method(name: str, functions: _Functions) -> str:
    if name not in functions:
        return f", and no function {name}{_instead_of_function(name, functions)}"
    others = "..." * (functions[name].fewest > 1)
    return f"; write {name}({', '.join(filter(None, ['x', others]))}) in place of x.{name}({others})"


def _instead_of_function(name: str, functions: _Functions) -> str:
    """A near spelling is offered only for a slip of the hand: `sorted` is not a misspelt `str`."""
    if name in ("keys", "items"):
        return "; `for` and `in` go through a table's keys"
    if name in Compiler3.functions:
        return " before format 3"
    slips = [other for other in functions if abs(len(other) - len(name)) <= 1]
    return did_you_mean(name, slips) or f"; the functions are {', '.join(sorted(functions))}"
