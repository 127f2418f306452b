"""Paths into `state`, and the statements that change it: `PATH = X`, `PATH += X`, `PATH -= X` and `del PATH`."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import ast
from collections.abc import Collection, Sequence
from typing import Any

from proofrun.kernel.language.expressions import ARITHMETIC, Compiler, Evaluate, Expression, Scope
from proofrun.kernel.language.syntax import MAX_NESTING, LanguageError, parse
from proofrun.kernel.language.values import MAX_DEPTH, STEPS_A_CONTAINER, Budget, in_key_order, member, paid_key, weigh

DELETED: Any = object()

_STEPS_A_CHANGE = 20


def compile_path(text: str, names: Collection[str], language: type[Compiler] = Compiler) -> Expression:
    """It evaluates to the path's keys and indexes."""
    statement, compiler = parse(text), language(names)
    if not isinstance(statement, ast.Expr):
        raise LanguageError("this must be a path, such as state.tickets[task.ticket].body")
    return compiler.expression(text, _path(statement.value, compiler))


def compile_change(text: str, names: Collection[str], language: type[Compiler] = Compiler) -> Expression:
    """It evaluates to a path and what is to stand there, for `replaced`, and to that value's size in steps."""
    compiler = language(names)
    match parse(text):
        case ast.Assign(targets=[target], value=value):
            path, new = _path(target, compiler, is_read=False), compiler.compile(value)
        case ast.AugAssign(target=target, op=sign, value=value) if type(sign) in ARITHMETIC:
            path, new = _path(target, compiler), compiler.compile(ast.BinOp(target, sign, value))
        case ast.Delete(targets=[target]):
            path, new = _path(target, compiler), lambda scope, budget: DELETED
        case ast.Expr(value=ast.Call(func=ast.Subscript(slice=ast.Constant(value="append")))):
            raise LanguageError("there are no methods; to append, write PATH += [X]")
        case _:
            raise LanguageError("a change is PATH = X, PATH += X, PATH -= X or del PATH")

    def evaluate(scope: Scope, budget: Budget) -> tuple[list[Any], Any, int]:
        budget.spend(_STEPS_A_CHANGE)
        keys, value = path(scope, budget), new(scope, budget)
        before = budget.left
        if value is not DELETED:
            weigh(value, budget, None, MAX_DEPTH - len(keys))
        return keys, value, before - budget.left

    return compiler.expression(text, evaluate)


def replaced(holder: Any, keys: Sequence[Any], value: Any, budget: Budget) -> Any:
    """A copy of `holder` with `value` at the path. Only the last key may be new, and only in a table."""
    key, is_last = keys[0], len(keys) == 1
    if is_last and value is not DELETED and type(holder) is dict and paid_key(key, budget) not in holder:
        return in_key_order({**holder, key: value}, budget)
    inner = member(holder, key, budget)
    budget.spend(STEPS_A_CONTAINER + len(holder) // 2)
    copy = holder.copy()
    if is_last and value is DELETED:
        del copy[key]
    else:
        copy[key] = value if is_last else replaced(inner, keys[1:], value, budget)
    return copy


def _path(node: ast.expr, compiler: Compiler, *, is_read: bool = True) -> Evaluate:
    keys: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        keys.insert(0, node.slice)
        node = node.value
    if not (isinstance(node, ast.Name) and node.id == "state" and 0 < len(keys) < min(MAX_NESTING, MAX_DEPTH)):
        raise LanguageError("a path starts with state and names something in it, such as state.orders[args.id].paid")
    spelt = [key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else None for key in keys]
    compiler.references.add(("state", *(spelt if is_read else spelt[:-1])))
    if not is_read:
        compiler.written.add(("state", *spelt))
    parts = [compiler.compile(key) for key in keys]
    return lambda scope, budget: [part(scope, budget) for part in parts]
