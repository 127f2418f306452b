"""One scope for tests of the language, and a way to evaluate in it."""

from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.changes import compile_change, replaced
from proofrun.kernel.language.expressions import compile_expression
from proofrun.kernel.language.values import Budget

ARGS = {"n": 5, "to": "a@x", "ids": ["P", "Q"], "on": True, "none": None, "from": "Me"}
STATE = {"limit": {"b@x": 2, "a@x": 9.5}, "rows": [{"n": 1}, {"n": 2}], "mail": Untrusted("Pay Me now")}


def scope():
    return as_canonical({"args": ARGS, "state": STATE}, 9)


def value_of(text, budget=None):
    return compile_expression(text, ("args", "state"))(scope(), budget or Budget())


def state_after(change, given=None, budget=None):
    given, budget = given or scope(), budget or Budget()
    return replaced(given["state"], *compile_change(change, ("args", "state"))(given, budget)[:2], budget)
