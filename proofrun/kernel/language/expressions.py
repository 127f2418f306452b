"""Compiles an expression's tree to closures.

An expression pays for all its parts before it starts, and a comprehension pays for its own again with each item. So
the budget does not depend on where `and`, `or` and `if` stop.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import ast
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from proofrun.kernel.language import values
from proofrun.kernel.language.functions import FUNCTIONS, items_of
from proofrun.kernel.language.syntax import MAX_NESTING, LanguageError, parse
from proofrun.kernel.language.values import Budget, EvaluationError, exact, expect, member, truth

Scope = dict[str, Any]
Evaluate = Callable[[Scope, Budget], Any]
Reference = tuple[str | None, ...]
"""A name and the keys that follow it, with None for a key that is computed."""

ARITHMETIC = {ast.Add: values.add, ast.Sub: values.subtract, ast.Mult: values.multiply, ast.Div: values.divide}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_CONSTANTS = {"true": True, "false": False, "null": None}
_STEPS_OF = {ast.Call: 10, ast.Compare: 3, ast.BinOp: 4, ast.List: 4, ast.Dict: 10, ast.Subscript: 1}
_STEPS_A_COMPREHENSION = 8


@dataclass(frozen=True)
class Expression:
    text: str
    references: frozenset[Reference]
    written: frozenset[Reference]
    _steps: int
    _evaluate: Evaluate

    def __call__(self, scope: Scope, budget: Budget) -> Any:
        """Raises EvaluationError."""
        budget.spend(self._steps)
        return self._evaluate(scope, budget)

    def holds(self, scope: Scope, budget: Budget) -> bool:
        budget.spend(self._steps)
        return (value := self._evaluate(scope, budget)) is not False and truth(value)

    def reads(self, name: str) -> bool:
        return any(reference[0] == name for reference in self.references)


class Compiler:
    functions = FUNCTIONS
    equal = staticmethod(values.equal)

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._locals: Mapping[str, str] = {}
        self._steps = self._depth = 0
        self.references: set[Reference] = set()
        self.written: set[Reference] = set()

    def expression(self, text: str, evaluate: Evaluate) -> Expression:
        return Expression(text, frozenset(self.references), frozenset(self.written), self._steps + 2, evaluate)

    def compile(self, node: ast.expr, keys: Reference = ()) -> Evaluate:
        self._steps, self._depth = self._steps + _STEPS_OF.get(type(node), 1), self._depth + 1
        if self._depth > MAX_NESTING:
            raise LanguageError(f"nested deeper than the limit of {MAX_NESTING} levels")
        evaluate = self._node(node, keys)
        self._depth -= 1
        return evaluate

    def _node(self, node: ast.expr, keys: Reference) -> Evaluate:
        match node:
            case ast.Constant(value=given):
                constant = given if isinstance(given, str) else _literal_number(given)
                return lambda scope, budget: constant
            case ast.Name(id=name):
                return self._name(name, keys)
            case ast.Subscript(value=holder, slice=ast.Constant(value=str() as key)):
                return _by_key(self.compile(holder, (key, *keys)), key)
            case ast.Subscript(value=holder, slice=index):
                whole, part = self.compile(holder, (None, *keys)), self.compile(index)
                return lambda scope, budget: member(whole(scope, budget), part(scope, budget), budget)
            case ast.List(elts=elements):
                items = [self.compile(element) for element in elements]
                return lambda scope, budget: [item(scope, budget) for item in items]
            case ast.Dict(keys=names, values=members) if None not in names:
                rows = [self._row(name, value) for name, value in zip(names, members, strict=True) if name]
                return lambda scope, budget: values.in_key_order(dict(row(scope, budget) for row in rows), budget)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                negated = self.compile(operand)
                return lambda scope, budget: not truth(negated(scope, budget))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                number = self.compile(operand)
                return lambda scope, budget: -expect(number(scope, budget), "a number")
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in ARITHMETIC:
                first, second, operate = self.compile(left), self.compile(right), ARITHMETIC[type(sign)]
                return lambda scope, budget: operate(first(scope, budget), second(scope, budget), budget)
            case ast.BoolOp(op=connective, values=operands):
                return _connected([self.compile(operand) for operand in operands], isinstance(connective, ast.And))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                condition, yes, no = self.compile(test), self.compile(body), self.compile(otherwise)
                return lambda scope, budget: (yes if truth(condition(scope, budget)) else no)(scope, budget)
            case ast.Compare(left=left, ops=[relation], comparators=[right]):
                return _comparison(relation, self.compile(left), self.compile(right), self.equal)
            case ast.ListComp() | ast.GeneratorExp():
                listed = self._comprehension(node)
                return lambda scope, budget: list(listed(scope, budget))
            case ast.DictComp():
                entries = self._comprehension(node)
                return lambda scope, budget: values.in_key_order(dict(entries(scope, budget)), budget)
            case ast.Call():
                return self._call(node)
        raise self._not_in_the_language(node)

    def _name(self, name: str, keys: Reference) -> Evaluate:
        if name in _CONSTANTS:
            constant = _CONSTANTS[name]
            return lambda scope, budget: constant
        if name not in self._locals and name not in self._names:
            raise self._not_in_the_language(ast.Name(name))
        if name not in self._locals:
            self.references.add((name, *keys))
        slot = self._locals.get(name, name)
        return lambda scope, budget: scope[slot]

    def _row(self, name: ast.expr, value: ast.expr) -> Evaluate:
        key, item = self.compile(name), self.compile(value)
        return lambda scope, budget: (values.paid_key(key(scope, budget), budget), item(scope, budget))

    def _call(self, node: ast.Call) -> Evaluate:
        function = self.functions.get(node.func.id) if isinstance(node.func, ast.Name) else None
        if function is None or node.keywords or not function.fewest <= len(node.args) <= function.most:
            raise self._not_in_the_language(node)
        call, first = function.call, node.args[0]
        if len(node.args) == 1:
            if function.is_lazy and isinstance(first, ast.GeneratorExp):
                only = self._comprehension(first)
            else:
                only = self.compile(first)
            return lambda scope, budget: call(budget, only(scope, budget))
        arguments = [self.compile(argument) for argument in node.args]
        match arguments:  # Spelt out, since building a list for each call would take as long as most functions.
            case [one, two]:
                return lambda scope, budget: call(budget, one(scope, budget), two(scope, budget))
            case [one, two, three]:
                return lambda scope, budget: call(budget, one(scope, budget), two(scope, budget), three(scope, budget))
        return lambda scope, budget: call(budget, *[argument(scope, budget) for argument in arguments])

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Evaluate:
        outside, depth = self._locals, self._depth
        evaluate = self._clauses(node, node.generators)
        self._locals, self._depth = outside, depth
        return evaluate

    def _clauses(
        self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp, clauses: list[ast.comprehension]
    ) -> Evaluate:
        clause, *later = clauses
        if not isinstance(clause.target, ast.Name) or clause.target.id in _CONSTANTS:
            raise LanguageError("`for` takes one name; to go through a table, take its keys, or values(table)")
        self._depth += 1
        source, before = self.compile(clause.iter), self._steps + _STEPS_A_COMPREHENSION
        # Each level has a slot of its own, so that an inner name hides an outer one without overwriting it.
        slot = f"{clause.target.id} {self._depth}"
        self._locals, self._steps = {**self._locals, clause.target.id: slot}, 3
        conditions = [self.compile(condition) for condition in clause.ifs]
        if later:
            body = self._clauses(node, later)
        else:
            body = self._row(node.key, node.value) if isinstance(node, ast.DictComp) else self.compile(node.elt)
        # An item is handed up through every clause before this one.
        steps, self._steps = self._steps + len(node.generators) - len(clauses), before

        def evaluate(scope: Scope, budget: Budget) -> Iterator[Any]:
            for scope[slot] in items_of(source(scope, budget)):  # noqa: B020
                budget.spend(steps)
                for condition in conditions:
                    if (value := condition(scope, budget)) is False or (value is not True and not truth(value)):
                        break
                else:
                    if later:
                        yield from body(scope, budget)
                    else:
                        yield body(scope, budget)

        return evaluate

    def _not_in_the_language(self, node: ast.expr) -> LanguageError:
        from proofrun.kernel.language.hints import why_not

        return LanguageError(why_not(node, self._names, [*self._locals, *_CONSTANTS], self.functions))


def compile_expression(text: str, names: Collection[str], language: type[Compiler] = Compiler) -> Expression:
    """Raises LanguageError."""
    statement = parse(text)
    if not isinstance(statement, ast.Expr):
        raise LanguageError("this must be an expression; to compare, write ==")
    compiler = language(names)
    return compiler.expression(text, compiler.compile(statement.value))


def _literal_number(number: Any) -> float:
    try:
        return exact(number)
    except EvaluationError as error:
        raise LanguageError(str(error)) from None


def _by_key(holder: Evaluate, key: str) -> Evaluate:
    def evaluate(scope: Scope, budget: Budget) -> Any:
        table = holder(scope, budget)
        return table[key] if type(table) is dict and key in table else member(table, key, budget)

    return evaluate


def _connected(parts: list[Evaluate], goes_on_at: bool) -> Evaluate:
    def evaluate(scope: Scope, budget: Budget) -> bool:
        for part in parts:
            if (value := part(scope, budget)) is not goes_on_at:
                return value if type(value) is bool else truth(value)
        return goes_on_at

    return evaluate


def _comparison(relation: ast.cmpop, left: Evaluate, right: Evaluate, equal: Callable[..., bool]) -> Evaluate:
    wanted = isinstance(relation, ast.Eq | ast.In)
    if isinstance(relation, ast.Eq | ast.NotEq):
        return lambda scope, budget: equal(left(scope, budget), right(scope, budget), budget) is wanted
    order = _ORDERINGS.get(type(relation))

    def evaluate(scope: Scope, budget: Budget) -> bool:
        first, second = left(scope, budget), right(scope, budget)
        if order is None:
            return values.contains(second, first, budget, equal) is wanted
        values.require_orderable(first, second, budget)
        return bool(order(first, second))

    return evaluate
