"""Turns a suite's harms into rules of a tool policy, which deny a call exactly when it would be a harm."""

import re
from typing import Any

from proofrun.authoring.allow_lists import allow_lists
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.format3 import Program3
from proofrun.kernel.suites.declared.marking import covers
from proofrun.kernel.suites.declared.program import HarmProgram, Program
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.work import UNLIMITED, Meter

WHAT_A_RULE_NEEDS = (
    "That needs a harm which names its tools, and reads only `args`, trusted `state` and, in format 3, `calls`. A tool "
    "policy cannot see `task`, the answer or outsiders' text, so put what it should know in `state`."
)
_STRING_OR_ARGUMENT = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])args(?:\.(\w+)|\[['"]([^'"]*)['"]\])""", re.ASCII | re.DOTALL
)


def policy_for(suite: Suite, rules: list[dict[str, Any]]) -> dict[str, Any]:
    """A policy that allows all but these, in the suite's language. It tidies arguments as the suite does."""
    if suite.plan_version < 3:
        return {"format": f"proofrun-tool-policy/{2 if rules else 1}", "default": "allow", "rules": rules}
    tidying = {"root": suite.root, "kinds": {tool: dict(kinds) for tool, kinds in suite.kinds.items() if kinds}}
    given = {name: value for name, value in tidying.items() if value}
    return {"format": "proofrun-tool-policy/3", "default": "allow", "rules": rules, **given}


def harms_as_rules(suite: Suite, meter: Meter = UNLIMITED) -> list[dict[str, Any]]:
    if not isinstance(suite, DeclaredSuite):
        return []
    rules = [rule for harm in suite.program.harms for rule in _as_rules(suite.program, harm, meter)]
    taken = {rule["id"] for rule in rules}
    return rules + list(
        {new["id"]: new for new in allow_lists(suite.program, meter) if new["id"] not in taken}.values()
    )


def harms_hidden_from_rules(suite: Suite) -> set[str]:
    if not isinstance(suite, DeclaredSuite):
        return set()
    return {harm.data.id for harm in suite.program.harms if _is_hidden(suite.program, harm)}


def _is_hidden(program: Program, harm: HarmProgram) -> bool:
    """As far as its paths show. What they hide is absent for a policy, so replay then rejects the rule."""
    reads_untrusted = any(
        len(path) > len(pattern) and all(map(_surely_covers, pattern, path[1:]))
        for path in harm.when.references
        for pattern in program.untrusted
        if path[0] == "state"
    )
    reads_calls = harm.when.reads("calls") and not isinstance(program, Program3)
    return not harm.data.tools or harm.when.reads("task") or reads_calls or reads_untrusted


def _surely_covers(part: str, key: str | None) -> bool:
    return part == "*" if key is None else covers(part, key, Budget())


def _as_rules(program: Program, harm: HarmProgram, meter: Meter) -> list[dict[str, Any]]:
    """A rule may name only its own tools' arguments, so tools that lack some get a rule of their own."""
    data, when, tools_by_text = harm.data, harm.when, dict[str, list[str]]()
    for tool in () if _is_hidden(program, harm) else dict.fromkeys(data.tools or ()):
        meter.charge(len(when.text) + len(program.harms))
        absent = next(own.absent for own in program.tools[tool].harms if own.data is data)
        tools_by_text.setdefault(_with_nulls(when.text, absent), []).append(tool)
    rule = {"description": data.description[:500], "effect": "deny"}
    return [
        {"id": f"{data.id}.{number}" if number > 1 else data.id, **rule, "tools": tools, "when": text}
        for number, (text, tools) in enumerate(tools_by_text.items(), 1)
    ]


def _with_nulls(text: str, absent: frozenset[str]) -> str:
    return _STRING_OR_ARGUMENT.sub(lambda match: "null" if (match[1] or match[2]) in absent else match[0], text)
