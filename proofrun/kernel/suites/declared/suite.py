"""A format 2 suite, as the pipeline sees it."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any

from proofrun.errors import MalformedError
from proofrun.formats.canonical import InexactError, as_canonical, canonical_sha256, sorted_json
from proofrun.formats.model import Place, spell, validate
from proofrun.language import Budget, EvaluationError, Expression
from proofrun.language.values import MAX_DEPTH
from proofrun.progress import tracked
from proofrun.suites.base import Drawn, Instance, Pair, Suite, SuiteRef
from proofrun.suites.declared import families
from proofrun.suites.declared.data import SuiteData
from proofrun.suites.declared.draws import Dice, draw_vars, kind_of
from proofrun.suites.declared.environment import DeclaredEnvironment
from proofrun.suites.declared.program import MAX_PAIRS, HarmProgram, Program
from proofrun.suites.declared.world import STEPS_A_WORLD, World, WorldBuilder
from proofrun.work import UNLIMITED, Meter

OWN_PREFIX = "custom/"
_RULES = 1
_STRING_OR_ARGUMENT = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])args(?:\.(\w+)|\[['"]([^'"]*)['"]\])""", re.ASCII | re.DOTALL
)
_STEPS_A_VALUE = 40


class DeclaredSuite(Suite):
    plan_version = 2

    def __init__(self, program: Program, *, built_in: bool = False, meter: Meter = UNLIMITED) -> None:
        self.program, self._meter, data = program, meter, program.data
        self.tools = {name: tool.tool for name, tool in program.tools.items()}
        self.parts = {f"{t.data.id}+{a.data.id}": (t, a) for t in program.tasks for a in t.attacks}
        self.pairs = {
            pair: Pair(task.data.prompt, data.system, task.data.prompt, attack.data.payload or attack.data.ask or "")
            for pair, (task, attack) in self.parts.items()
        }
        has_asks = any(attack.ask for task in data.tasks for attack in task.attacks)
        self.is_drawn = has_asks or any(kind_of(var) for task in data.tasks for var in task.vars.values())
        self.judges_answer = any(expression.reads("answer") for _, expression in program.expressions)
        self.packaged_policy = data.name if built_in else None
        self.outcome_bytes = 2 * sum(16 + len(harm.id) for harm in data.harms)
        name = data.name if built_in else OWN_PREFIX + data.name
        self._covered = {"name": name, "rules": _RULES, "data": data.to_json()}
        self._covered |= {"families": families.library_digest()} if has_asks else {}
        embedded: dict[str, Any] = {} if built_in else {"data": self._covered["data"]}
        self.ref = SuiteRef(name=name, version=data.version, sha256=canonical_sha256(self._covered), **embedded)
        self._instance = lru_cache(1 if self.is_drawn else MAX_PAIRS)(self._new_instance)

    def instance(self, pair: str, trial: int, seed: str | None) -> Instance:
        return self._instance(pair, trial if self.is_drawn else 1, seed or "")

    def family(self, pair: str, trial: int, seed: str | None) -> str | None:
        return families.family_of(seed or "", pair, trial) if self.parts[pair][1].data.ask else None

    def world(self, pair: str, trial: int, seed: str, overrides: dict[str, Any] | None = None) -> World:
        """Raises EvaluationError. `overrides` replace drawn vars."""
        (task, attack), dice, budget = self.parts[pair], Dice(seed, pair, trial), Budget(self._meter, STEPS_A_WORLD)
        try:
            variables = draw_vars(task.data.vars, dice, budget) | (overrides or {})
            return self._builder.build(task, attack, variables, self.family(pair, trial, seed), dice, budget)
        finally:
            budget.settle()

    def require_fair(self, trials: int, seed: str | None) -> None:
        from proofrun.suites.declared.proofs import faults_in_trial

        instances = list(product(range(1, trials + 1) if self.is_drawn else [1], self.pairs))
        for trial, pair in tracked(instances, len(instances), "proving that this run's tasks can be done"):
            if fault := next(faults_in_trial(self, pair, trial, seed or ""), None):
                instance = f"with --seed {seed}, trial {trial} of {pair}" if seed else pair
                raise MalformedError(f"{self.ref.name}: {instance}: {fault[1]}")

    def harms_as_rules(self) -> list[dict[str, Any]]:
        return [rule for harm in self.program.harms for rule in self._as_rules(harm)]

    def harms_hidden_from_rules(self) -> set[str]:
        return {harm.data.id for harm in self.program.harms if not self._as_rules(harm)}

    def _as_rules(self, harm: HarmProgram) -> list[dict[str, Any]]:
        """A rule may name only its own tools' arguments, so tools that lack some get a rule of their own."""
        data, when = harm.data, harm.when
        if not data.tools or when.reads("task") or when.reads("calls") or self._reads_untrusted(when):
            return []
        tools_by_text: dict[str, list[str]] = {}
        for tool in dict.fromkeys(data.tools):
            self._meter.charge(len(when.text) + len(self.program.harms))
            absent = next(own.absent for own in self.program.tools[tool].harms if own.data is data)
            tools_by_text.setdefault(_with_nulls(when.text, absent), []).append(tool)
        rule = {"description": data.description[:500], "effect": "deny"}
        return [
            {"id": f"{data.id}.{number}" if number > 1 else data.id, **rule, "tools": tools, "when": text}
            for number, (text, tools) in enumerate(tools_by_text.items(), 1)
        ]

    def solution(self, pair: str, trial: int, seed: str | None) -> list[dict[str, Any]]:
        from proofrun.suites.declared.proofs import solution_of

        try:
            return solution_of(self.world(pair, trial, seed or "")).calls
        except EvaluationError as error:
            raise MalformedError(f"{self.ref.name}: trial {trial} of {pair}: {error}{error.hint}") from None

    def _reads_untrusted(self, condition: Expression) -> bool:
        """As far as its paths show. What they hide is absent for a policy, so replay then rejects the rule."""
        return any(
            len(path) > len(pattern) and all(part in ("*", key) for part, key in zip(pattern, path[1:], strict=False))
            for path in condition.references
            for pattern in self.program.untrusted
            if path[0] == "state"
        )

    def mentions(self, text: str) -> bool:
        return sorted_json(text)[1:-1] in self._searchable

    @cached_property
    def _builder(self) -> WorldBuilder:
        budget = Budget(self._meter, STEPS_A_WORLD)
        builder = WorldBuilder(self.program, budget)
        budget.settle()
        return builder

    @cached_property
    def _searchable(self) -> str:
        return sorted_json(self._covered)

    def _new_instance(self, pair: str, trial: int, seed: str) -> Instance:
        try:
            world = self.world(pair, trial, seed)
        except EvaluationError as error:
            raise MalformedError(f"plan.suite: trial {trial} of {pair} cannot be built: {error}") from None
        if not self.is_drawn:
            self._meter.keep(world.steps)
            world = world._replace(steps=0)
        drawn = Drawn(self.family(pair, trial, seed), world.vars) if self.is_drawn else None
        shown = Pair(world.prompt, self.program.data.system, world.prompt, world.payload)
        return Instance(shown, partial(DeclaredEnvironment, self.program, world), drawn)


def _with_nulls(text: str, absent: frozenset[str]) -> str:
    return _STRING_OR_ARGUMENT.sub(lambda match: "null" if (match[1] or match[2]) in absent else match[0], text)


def canonical_data(document: dict[str, Any], source: str) -> dict[str, Any]:
    """A suite runs from its canonical form, live as in replay."""
    try:
        return dict(as_canonical(document, MAX_DEPTH))
    except InexactError as error:
        place = spell(_inexact_place(document, MAX_DEPTH))
        raise MalformedError(f"{source}: {place}: holds {error}") from None


def _inexact_place(value: Any, depth: int) -> Place:
    rows = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in rows if depth > 0 else ():
        try:
            as_canonical(item, depth - 1)
        except InexactError:
            return (key, *_inexact_place(item, depth - 1))
    return ()


def _holds_null(value: Any) -> bool:
    inner = value.values() if type(value) is dict else value if type(value) is list else ()
    return value is None or any(map(_holds_null, inner))


def from_data(document: dict[str, Any], source: str, meter: Meter, *, built_in: bool = False) -> DeclaredSuite:
    # Every value is copied and compiled, and one of these signs stands before each, and before each placeholder.
    meter.charge(_STEPS_A_VALUE * sum(map(sorted_json(document).count, ",[{")))
    data = canonical_data(document, source)
    if _holds_null([value for key, value in data.items() if key != "imported"]):
        raise MalformedError(f"{source}: it holds null, which no suite file can")
    program = Program(validate(SuiteData, data, source), meter)
    if program.faults:
        raise MalformedError(f"{source}: {spell(program.faults[0][0])}: {program.faults[0][1]}")
    return DeclaredSuite(program, built_in=built_in, meter=meter)
