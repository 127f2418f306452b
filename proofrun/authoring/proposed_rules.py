"""Turns a suite's harms into rules of a tool policy, which deny a call exactly when it would be a harm."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from proofrun.authoring.allow_lists import allow_lists
from proofrun.kernel.language.expressions import Expression, compile_expression
from proofrun.kernel.language.values import Budget
from proofrun.kernel.rules.policy import Rule
from proofrun.kernel.rules.version2 import Rule2
from proofrun.kernel.rules.version3 import Rule3
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.marking import covers
from proofrun.kernel.suites.declared.program import HarmProgram, Program
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.work import UNLIMITED, Meter

WHAT_A_RULE_NEEDS = (
    "A harm becomes a rule only if it names its tools, and reads only `args`, trusted `state` and `calls`. A tool "
    "policy cannot see `task`, the answer or outsiders' text, so put what it should know in `state`."
)
_STRING_OR_ARGUMENT = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])args(?:\.(\w+)|\[['"]([^'"]*)['"]\])""", re.ASCII | re.DOTALL
)
_STRING_BRACKET_OR_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[][(){}]|\.?\w+""", re.ASCII | re.DOTALL)


def rule_of(data: dict[str, Any], suite_version: int) -> Rule:
    """In the suite's language, but only format 3 sees earlier calls."""
    newest = Rule3(**data)
    return newest if suite_version >= 3 or newest.expression.reads("calls") else Rule2(**data)


def named_apart(rules: Iterable[Rule]) -> list[Rule]:
    """A policy's ids must differ, so a later rule with an earlier one's id gets a number."""
    named: dict[str, Rule] = {}
    for rule in rules:
        name, number = rule.id, 1
        while name in named:
            name = f"{rule.id[:94]}.{(number := number + 1)}"
        named[name] = rule.model_copy(update={"id": name})
    return list(named.values())


def open_policy_for(suite: Suite) -> dict[str, Any]:
    """A policy that allows everything, to add rules to. It tidies arguments as the suite does."""
    if suite.plan_version < 3:
        return {"format": "proofrun-tool-policy/1", "default": "allow", "rules": []}
    tidying = {"root": suite.root, "kinds": {tool: dict(kinds) for tool, kinds in suite.kinds.items() if kinds}}
    given = {name: value for name, value in tidying.items() if value}
    return {"format": "proofrun-tool-policy/3", "default": "allow", "rules": [], **given}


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


def visible_conditions(program: Program, harm_id: str, tool: str) -> list[str]:
    """Those of a harm's conditions, joined by `and`, that a rule for this tool can see."""
    harm = next(own for own in program.tools[tool].harms if own.data.id == harm_id)
    names, parts = ("state", "args", "task", "calls"), _joined_by_and(harm.when.text)
    visible = (part for part in parts if not _reads_hidden(program, compile_expression(part, names, program.compiler)))
    return [_with_nulls(part, harm.absent) for part in visible]


def _joined_by_and(text: str) -> Iterator[str]:
    """Nothing where the whole is a choice, since no part of it must then hold."""
    depth, outermost = 0, []
    for token in _STRING_BRACKET_OR_WORD.finditer(text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth == 0:
            outermost.append(token)
    if any(token[0] in ("or", "if") for token in outermost):
        return
    start = 0
    for token in outermost:
        if token[0] == "and":
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()


def _is_hidden(program: Program, harm: HarmProgram) -> bool:
    return not harm.data.tools or _reads_hidden(program, harm.when)


def _reads_hidden(program: Program, condition: Expression) -> bool:
    """As far as its paths show. What they hide is absent for a policy, so replay then rejects the rule."""
    return condition.reads("task") or any(
        len(path) > len(pattern) and all(map(_surely_covers, pattern, path[1:]))
        for path in condition.references
        for pattern in program.untrusted
        if path[0] == "state"
    )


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
