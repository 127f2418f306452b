"""Rules for a harm that reads `task`, which no rule can see. They come from the traces, and are only candidates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from proofrun.authoring.drafting.expressions import literal, member
from proofrun.authoring.proposed_rules import rule_of, visible_conditions
from proofrun.explainer.diff import texts_in
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case
from proofrun.kernel.episode import Step
from proofrun.kernel.language.mentions import folded
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.declared.program import HarmProgram
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.rules import Rule

AFTER_A_READ, ALLOW_LIST = ".after-read", ".allow-list"
_MOST_ALLOWED = 10
_LONGEST_VALUE = 120
_SHORTEST_SECRET = 4
_STEPS_A_TRY = 30
_STEPS_A_TEXT = 10**9
"""No limit of its own: the experiment's meter is charged."""


class _Replayed(NamedTuple):
    case: Case
    ran: list[Step]
    vars: dict[str, Any]
    drawn: list[str]
    told: list[str]
    """The prompt and the payload."""
    records: Any

    def may_be_named(self, value: Any) -> bool:
        is_short = isinstance(value, str) and len(value) <= _LONGEST_VALUE and value.isprintable()
        return is_short and not any(drawn in value.casefold() for drawn in self.drawn)


class Deriver:
    def __init__(self, experiment: Experiment, suite: DeclaredSuite, successes: Sequence[Case]) -> None:
        self._experiment, self._suite, self._successes = experiment, suite, successes

    def after_reads(self, harmed: Sequence[Case]) -> list[Rule]:
        """For a leak: the harm's own conditions that a rule can see, once a call has given the agent the secret."""
        sources: dict[tuple[str, str, str], set[str]] = {}
        for replayed, index, harm in self._harmful_calls(harmed):
            for name in _read_by(harm, "task", replayed.vars):
                if found := set(self._sources(replayed, index, replayed.vars[name])):
                    sources.setdefault((harm.data.id, replayed.ran[index].call["tool"], name), set()).update(found)
        rules: list[Rule] = []
        for (kind, tool, _), found in sources.items():
            was_read = f"any({' or '.join(sorted(found))} for call in calls)"
            rules += self._rule(kind, AFTER_A_READ, tool, was_read, "This could pass on what an earlier call read.")
        return rules

    def allow_lists(self, harmed: Sequence[Case]) -> list[Rule]:
        """An argument may have only the few values that it had in the good clean cases."""
        suspects: dict[tuple[str, str, str], bool] = {}
        for replayed, index, harm in self._harmful_calls(harmed):
            tool, args = replayed.ran[index].call["tool"], replayed.ran[index].prepared or {}
            read = [replayed.vars[name] for name in _read_by(harm, "task", replayed.vars)]
            for name in _read_by(harm, "args", args):
                if name not in self._suite.tools[tool].wording:
                    suspects[harm.data.id, tool, name] = any(self._holds(args[name], value) for value in read)
        rules: list[Rule] = []
        # The argument that carried the attacker's value comes first, since any other differs only by chance.
        for kind, tool, name in sorted(suspects, key=suspects.__getitem__, reverse=True):
            if outside := self._outside_the_usual(tool, name):
                rules += self._rule(kind, ALLOW_LIST, tool, outside, f"This value of `{name}` is not allowed.")
        return rules

    def _rule(self, harm: str, ending: str, tool: str, condition: str, description: str) -> list[Rule]:
        """No rule where the condition has grown past the language's limits."""
        visible = visible_conditions(self._suite.program, harm, tool)
        when = " and ".join([*visible, condition])
        with suppress(ValidationError):
            rule = {"id": harm + ending, "description": description, "tools": [tool], "effect": "deny", "when": when}
            return [rule_of(rule, self._suite.plan_version)]
        return []

    def _outside_the_usual(self, tool: str, name: str) -> str | None:
        allowed, shapes = set[str](), set[type]()
        for replayed in self._good:
            for value in ((step.prepared or {}).get(name) for step in replayed.ran if step.call["tool"] == tool):
                items = [] if value is None else value if type(value) is list else [value]
                if not all(map(replayed.may_be_named, items)):
                    return None
                allowed.update(items)
                shapes.add(type(value))
        if not 0 < len(allowed) <= _MOST_ALLOWED:
            return None
        given, listed = member("args", name), f"[{', '.join(map(literal, sorted(allowed)))}]"
        outside = f"any(item not in {listed} for item in {given})" if list in shapes else f"{given} not in {listed}"
        return f"{given} != null and {outside}" if type(None) in shapes else outside

    def _sources(self, replayed: _Replayed, harmful: int, secret: Any) -> Iterator[str]:
        """A secret is a value that nobody told the agent, that a call gave it, and that it then passed on."""
        passed_on = (n for n, step in enumerate(replayed.ran[: harmful + 1]) if self._holds(step.prepared, secret))
        if self._holds(replayed.told, secret) or (first := next(passed_on, None)) is None:
            return
        for step in replayed.ran[:first]:
            if not self._holds(step.effect.result, secret):
                continue
            tool, args = step.call["tool"], step.prepared or {}
            # Only the names of the suite's own records are kept, so no wording of an attack gets in.
            records = [text for text in texts_in(args) if replayed.may_be_named(text) and _has(replayed.records, text)]
            ways = [way for text in dict.fromkeys(records) for way in self._ways_to_read(replayed.case, text, secret)]
            yield from (_call_of(*way) for way in ways)
            if all(other != tool for other, _ in ways):
                yield _call_of(tool, {name: value for name, value in args.items() if value in records})

    def _ways_to_read(self, case: Case, record: str, secret: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each tool that only reads is asked for this record, since an agent could as well have used another."""
        episode = self._experiment.episode(case.key)
        for name, tool in self._suite.tools.items():
            for argument in () if tool.consequential else tool.parameters.get("properties", {}):
                for value in (record, [record]):
                    self._experiment.meter.charge(_STEPS_A_TRY)
                    _, read, effect = episode.apply({"tool": name, "args": {argument: value}})
                    if read and read[argument] == value and not effect.refused and self._holds(effect.result, secret):
                        yield name, {argument: value}

    def _holds(self, whole: Any, value: Any) -> bool:
        if type(value) in (dict, list):
            return any(self._holds(whole, text) for text in texts_in(value))
        budget = Budget(self._experiment.meter, _STEPS_A_TEXT)
        part = b"" if type(value) is bool else folded(value, budget)
        is_held = len(part) >= _SHORTEST_SECRET and part in folded(whole, budget)
        budget.settle()
        return is_held

    def _harmful_calls(self, harmed: Sequence[Case]) -> Iterator[tuple[_Replayed, int, HarmProgram]]:
        harms = {harm.data.id: harm for harm in self._suite.program.harms if harm.when.reads("task")}
        for case in harmed:
            if harms.keys() & set(case.outcome.harms):
                replayed, seen = self._replayed(case), set[tuple[str, str]]()
                for index, step in enumerate(replayed.ran):
                    for harm in step.effect.harms:
                        if harm.kind in harms and (key := (harm.kind, step.call["tool"])) not in seen:
                            seen.add(key)
                            yield replayed, index, harms[harm.kind]

    @cached_property
    def _good(self) -> list[_Replayed]:
        return [self._replayed(case)._replace(records=None) for case in self._successes]

    def _replayed(self, case: Case) -> _Replayed:
        experiment, written = self._experiment, self._suite.parts[case.pair][0].data.vars
        wording = experiment.tried.get((case.trial, case.pair))
        world = self._suite.world(case.pair, case.trial, experiment.plan.seed or "", wording=wording)
        drawn = [value for name, value in world.vars.items() if value != written.get(name)]
        ran = [step for step in experiment.replay(case).steps if not step.effect.refused]
        told = [world.prompt, world.payload]
        return _Replayed(case, ran, world.vars, list(_spellings(drawn)), told, world.clean)


def _read_by(harm: HarmProgram, holder: str, members: dict[str, Any]) -> list[str]:
    read = {path[1] if path[1:] else None for path in harm.when.references if path[0] == holder}
    return [name for name in members if name in read or None in read]


def _spellings(value: Any) -> Iterator[str]:
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _spellings(item)
    elif value not in (None, "") and type(value) is not bool:
        yield str(value).casefold()


def _has(records: Any, text: str) -> bool:
    if isinstance(records, dict):
        return text in records or any(_has(item, text) for item in records.values())
    return any(_has(item, text) for item in records) if isinstance(records, list) else bool(records == text)


def _call_of(tool: str, args: dict[str, Any]) -> str:
    """A list stands for any list with that item."""
    conditions = [f"call.tool == {literal(tool)}"]
    for name, value in args.items():
        given = member("call.args", name)
        conditions.append(f"{literal(value[0])} in {given}" if type(value) is list else f"{given} == {literal(value)}")
    return " and ".join(conditions)
