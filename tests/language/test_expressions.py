"""The language, by example. docs/language.md says the same in prose."""

import json
import re

import pytest

from proofrun.errors import WorkLimitError
from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.changes import compile_change
from proofrun.kernel.language.expressions import compile_expression
from proofrun.kernel.language.syntax import LanguageError
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.work import Meter
from support.language import scope, state_after, value_of

TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("-args.n * (1 + 1)", -10),
        ("[1.0, 6 / 2, 0.5 + 0.5, -0.0, 1e3]", [1, 3, 1, 0, 1000]),
        ("'a' + \"b\" + '\\n\\'\\\\'", "ab\n'\\"),
        ("args.ids + [null]", ["P", "Q", None]),
        ("'big' if args.n > 3 else state.absent", "big"),
        ("[true or state.absent, false and state.absent, not true]", [True, False, False]),
        ("[1 < 1, 1 <= 1, 2 > 1, 1 >= 2, '2026-01-09' < '2026-01-10']", [False, True, True, False, True]),
        ("[args.none == null, args.n != null, [1] == [1.0], {'a': 1} != {'a': 2}]", [True, True, True, True]),
        ("['P' in args.ids, 'a@x' in state.limit, '@' in args.to, 'z' not in args.to]", [True, True, True, True]),
        ("null in state.limit", False),
        ("{'b': 1, args.to: 2}", {"a@x": 2, "b": 1}),
        ("[args.ids[0], args.ids[-1], state.rows[2 / 2].n, args['to'], args.from]", ["P", "Q", 2, "a@x", "Me"]),
        ("[key for key in state.limit]", ["a@x", "b@x"]),
        ("[id + str(row.n) for row in state.rows if row.n > 1 for id in args.ids]", ["P2", "Q2"]),
        ("{id: 1 for id in ['b', 'a']}", {"a": 1, "b": 1}),
        ("[[[x for x in x], x] for x in [[1]]]", [[[1], [1]]]),
        ("[[args for args in [1]], args.n]", [[1], 5]),
        ("[len('\U0001f600'), len(args.ids), len(state.limit), len(x for x in [1])]", [1, 2, 2, 1]),
        ("[any([]), any([false, true]), all([]), all([true, false])]", [False, True, True, False]),
        ("any(1 / n == 1 for n in [1, 0])", True),
        ("[sum([]), sum(row.n for row in state.rows), sum([true, true])]", [0, 3, 2]),
        ("sum([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1])", 0.9999999999999999),
        ("[min(2, 1), max([1, 3]), min(state.limit), abs(-2.5)]", [1, 3, "a@x", 2.5]),
        ("[round(2.5), round(3.5), round(1.256, 2), round(1250, -2)]", [2, 4, 1.26, 1200]),
        ("lower('AB\u00c9\u0130')", "ab\u00c9\u0130"),
        ("[str('a'), str(2.0), str(1.5), str(true), str(null)]", ["a", "2", "1.5", "True", "None"]),
        ("str({'b': [\"it's\"], 'a': '\u00ad\\n'})", "{'a': '\u00ad\\n', 'b': [\"it's\"]}"),
        ("values(state.limit)", [9.5, 2]),
        ("[get(args, 'n'), get(args, 'z'), get(args, 'z', 1), get(args, null, 2)]", [5, None, 1, 2]),
        ("[startswith('ab', 'a'), startswith('ab', 'b')]", [True, False]),
        ("[endswith('ab', 'a'), endswith('ab', 'b')]", [False, True]),
        ("[split(' a \\t b '), split('a,,b', ',')]", [["a", "b"], ["a", "", "b"]]),
        ("replace('a-b-c', '-', '')", "abc"),
    ],
)
def test_an_expression_has_its_value(text, expected):
    # As JSON, so that 1.0, true and the order of keys all show.
    assert json.dumps(value_of(text)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("args.absent", "there is no key 'absent'"),
        ("args.__class__", "there is no key"),
        ("args.ids[2]", "no item 2 in a list of 2"),
        ("args.ids[true]", "whole number"),
        ("args.to[0]", "cannot look anything up in a string"),
        ("args.n == '5'", "cannot compare a number with a string"),
        ("args.on == 1", "cannot compare a boolean with a number"),
        ("5 in args.ids", "cannot compare"),
        ("5 in args.to", "expected a string"),
        ("'a' in 5", "`in` needs"),
        ("args.none < 1", "cannot order null and a number"),
        ("args.n and true", "expected true or false"),
        ("1 if '' else 2", "expected true or false"),
        ("any([1])", "expected true or false"),
        ("'a' + 1", "cannot add"),
        ("'a' * 1000", "expected a number"),
        ("-true", "expected a number"),
        ("1 / 0", "divide by zero"),
        ("9007199254740991 + 1", "beyond 2^53"),
        ("1 / 1e-320", "beyond 2^53"),
        ("sum([9007199254740991, 1, -1])", "beyond 2^53"),
        ("round(1, 1000)", "up to 15"),
        ("{1: 2}", "expected a string"),
        ("[c for c in 'abc']", "expected a list or a table"),
        ("len(5)", "has no length"),
        ("max([])", "empty list"),
        ("min([1, 'a'])", "cannot order"),
        ("get(args.ids, 0)", "expected a table"),
        ("split('a', '')", "empty string"),
        ("replace('a', 'a', 1)", "expected a string"),
    ],
)
def test_what_cannot_be_evaluated_is_an_error_that_says_why(text, cause):
    with pytest.raises(EvaluationError, match=re.escape(cause)):
        value_of(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "empty"),
        ("agrs.n", "did you mean args?"),
        ("[x for x in [1]] + [x]", "x is not known"),
        ("lenn([])", "did you mean len?"),
        ("open('x')", "no function open"),
        ("args.to.lower()", "write lower(x)"),
        ("len([], [])", "takes 1"),
        ("round(1, digits=2)", "unnamed"),
        ("args.n = 5", "write =="),
        ("True", "write true"),
        ("args.n is null", "write == or !="),
        ("1 < 2 < 3", "chained"),
        ("args.ids[0:1]", "slices"),
        ("(1, 2)", "[brackets]"),
        ("[1 for a, b in []]", "one name"),
        ("['a' 'b']", "side by side"),
        ("'to' in .to", "a dot must follow a value"),
        ("'a", "never closed"),
        ("'\\x41'", "backslash"),
        ("f'{1}'", "not a valid expression"),
        ("2 ** 3", "not a valid expression"),
        ("5 % 2", "not part of the language"),
        ("lambda: 1", "not part of the language"),
        ("1 # note", "not part of the language"),
        ("\uff41rgs", "not part of the language"),
        ("1e999", "beyond 2^53"),
        pytest.param("9" * 40, "too many digits", id="digits"),
        pytest.param("-" * 60 + "1", "50 levels", id="depth"),
        pytest.param("1" + " " * 2000, "2000 characters", id="length"),
    ],
)
def test_what_is_not_in_the_language_is_refused_before_it_runs(text, cause):
    with pytest.raises(LanguageError, match=re.escape(cause)):
        compile_expression(text, ("args", "state"))


@pytest.mark.parametrize(
    "text",
    [
        "state.mail",
        "'From: ' + state.mail",
        "state.mail + ''",
        "{'a': [state.mail]}.a[0]",
        "[key for key in {state.mail: 1}][0]",
        "values({key: state[key] for key in ['mail']})[0]",
        "get(state, 'mail')",
        "max(state.mail, '')",
        "lower(state.mail)",
        "str(state.mail)",
        "str(state)",
        "str({state.mail: 1})",
        "split(state.mail)[1]",
        "split(state.mail, 'M')[0]",
        "replace(state.mail, 'Pay', '')",
        "replace('Text: X', 'X', state.mail)",
    ],
)
def test_text_made_from_untrusted_text_is_untrusted(text):
    assert type(value_of(text)) is Untrusted


@pytest.mark.parametrize("text", ["args.to + '!'", "[state.mail, 'a'][1]", "str(state.rows)", "split('a b')[0]"])
def test_other_text_is_not(text):
    assert type(value_of(text)) is str


@pytest.mark.parametrize(
    ("change", "key", "expected"),
    [
        ("state.limit.a = 1.0", "limit", {"a": 1, "a@x": 9.5, "b@x": 2}),
        ("state.limit[args.to] += 0.5", "limit", {"a@x": 10, "b@x": 2}),
        ("state.limit[args.to] -= 0.5", "limit", {"a@x": 9, "b@x": 2}),
        ("del state.limit[args.to]", "limit", {"b@x": 2}),
        ("state.rows += [3]", "rows", [{"n": 1}, {"n": 2}, 3]),
        ("state.rows[-1].n = 7", "rows", [{"n": 1}, {"n": 7}]),
        ("del state.rows[0]", "rows", [{"n": 2}]),
    ],
)
def test_a_change_gives_a_new_state_and_leaves_the_old(change, key, expected):
    before = scope()
    assert json.dumps(state_after(change, before)[key]) == json.dumps(expected)
    assert before == scope()


def test_a_stored_value_is_not_shared_with_its_source():
    copied = state_after("state.copy = state.rows")
    changed = state_after("state.copy[0].n = 9", {"state": copied})
    assert changed["copy"][0] == {"n": 9}
    assert changed["rows"][0] == {"n": 1}


@pytest.mark.parametrize("change", ["state.a.b = 1", "state.rows[2] = 1", "del state.a", "state.a += 1"])
def test_only_the_last_key_of_an_assignment_to_a_table_may_be_new(change):
    with pytest.raises(EvaluationError, match="there is no"):
        state_after(change)


@pytest.mark.parametrize("change", ["args.n = 1", "state = {}", "state.a == 1", "state.a = state.b = 1"])
def test_a_change_names_one_path_into_the_state(change):
    with pytest.raises(LanguageError):
        compile_change(change, ("args", "state"))


def test_a_state_cannot_be_nested_without_end():
    with pytest.raises(EvaluationError, match="40 levels"):
        state_after(f"state.a = {'[' * 40}{']' * 40}")


def test_the_budget_stops_nested_comprehensions():
    with pytest.raises(EvaluationError, match="200,000 steps"):
        value_of(f"[1 {f'for n in {TEN} ' * 9}]")


def test_text_is_paid_for_before_it_is_built():
    with pytest.raises(EvaluationError, match="steps"):
        value_of(f"[replace(replace(replace(s, '', s), '', s), '', s) for s in ['{'a' * 1500}']]")


def test_a_budget_is_enough_up_to_its_last_step():
    value_of(f"sum({TEN})", counted := Budget(steps=1000))
    needed = 1000 - counted.left
    assert value_of(f"sum({TEN})", Budget(steps=needed)) == 45
    with pytest.raises(EvaluationError, match="steps"):
        value_of(f"sum({TEN})", Budget(steps=needed - 1))


def test_a_budget_passes_each_step_to_the_meter_once():
    budget = Budget(meter := Meter("file", 100))
    budget.spend(60)
    budget.settle()
    budget.settle()
    assert meter.spent == 60
    budget.spend(60)
    with pytest.raises(WorkLimitError):
        budget.settle()
