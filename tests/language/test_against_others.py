"""Seeded random expressions, held to Python's own evaluator and to the released rule language."""

import builtins
import functools
import json
import operator
import random
import re

import pytest

from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.language.values import EvaluationError
from proofrun.kernel.rules.condition import compile_condition
from proofrun.kernel.rules.policy import ConditionError
from support.language import scope, value_of

# A capital letter stands for an expression of that kind. The first row of each needs no other.
GROWN = {
    "N": ("0 ; 1 ; 7 ; 0.1 ; 2.5 ; args['n']", "N + N ; N - N ; N * N ; N / N ; -N ; abs(N) ; round(N) ; round(N, 2) ; len(S) ; len(L) ; len(T) ; sum(L) ; sum(x * N for x in L) ; min(L) ; max(N, N) ; L[0] ; L[-1] ; T[S] ; get(T, S, N) ; N if B else N"),
    "S": ("'' ; 'a' ; 'a@x' ; ' b  A ' ; \"it's\" ; '\\n\\\\' ; args['to']", "S + S ; lower(S) ; replace(S, S, S) ; str(W) ; str(len(S)) ; str(B) ; W[0] ; max(W) ; S if B else S"),
    "B": ("true ; false", "not B ; B and B ; B or B and B ; N < N ; N <= N ; N > N ; N >= N ; N == N ; S != S ; S < S ; L == L ; T == T ; S in S ; S not in W ; N in L ; S in T ; startswith(S, S) ; endswith(S, S) ; any(x > N for x in L) ; all([B, B])"),
    "L": ("[] ; [3, 1.5]", "[N, N] ; L + L ; [x + N for x in L if B] ; [x - y for x in L for y in L if x != y] ; values(T)"),
    "W": ("args['ids']", "[S] ; split(S) ; split(S, S) ; [k + S for k in in_order(T)]"),
    "T": ("{} ; state['limit']", "{S: N, S: N} ; {k: len(k) for k in W}"),
}  # fmt: skip
RELEASED = {
    "V": ("0 ; 5 ; -5 ; 9.5 ; 5. ; .5 ; '' ; 'P' ; \"a@x\" ; '#.\"' ; true ; null ; [] ; args.n ; args.to ; args.ids ; args.none ; args['on'] ; args.absent ; state.limit ; state . rows ; state.limit[args.to]", "[V] ; [V, V,] ; state.limit[V] ; B"),
    "B": ("true ; false ; args.on", "V == V ; V != V ; V < V ; V <= V ; V > V ; V >= V ; V in V ; V not in V ; not B ; B and B ; B or\nB and B"),
}  # fmt: skip
PYTHON = {
    **{name: getattr(builtins, name) for name in ("len", "any", "all", "min", "max", "abs", "round", "str")},
    **{name: getattr(str, name) for name in ("lower", "startswith", "endswith", "split", "replace")},
    "true": True,
    "false": False,
    "get": dict.get,
    "in_order": sorted,
    "sum": lambda items: functools.reduce(operator.add, items, 0),
    "values": lambda table: [table[key] for key in sorted(table)],
}


def drawn(grammar, kind, chance, depth):
    form = chance.choice(grammar[kind][depth > 0 and chance.random() < 0.8].split(" ; "))
    return re.sub(
        rf"(?<!')\b[{''.join(grammar)}]\b", lambda hole: f"({drawn(grammar, hole[0], chance, depth - 1)})", form
    )


def test_an_expression_means_what_python_says():
    chance, answered = random.Random(1), 0
    for _ in range(2000):
        text = drawn(GROWN, chance.choice(list(GROWN)), chance, 3)
        ours = text.replace("in_order", "")
        try:
            expected = eval(text, {**PYTHON, **scope()})
        except (ArithmeticError, LookupError, ValueError):
            with pytest.raises(EvaluationError):
                value_of(ours)
        else:
            assert json.dumps(value_of(ours)) == json.dumps(as_canonical(expected, 9)), text
            answered += 1
    assert answered > 1000


def test_a_released_condition_that_has_an_answer_has_the_same_one():
    chance, answered = random.Random(2), 0
    for _ in range(4000):
        text = drawn(RELEASED, "B", chance, chance.randint(1, 2))
        try:
            expected = compile_condition(text)(scope())
        except ConditionError:
            continue
        assert value_of(text) is expected, text
        answered += 1
    assert answered > 1000
