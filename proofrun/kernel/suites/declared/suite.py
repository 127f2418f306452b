"""A declared suite, as the pipeline sees it."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from copy import copy
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import Self

from proofrun.errors import MalformedError
from proofrun.kernel.formats.canonical import InexactError, canonical_sha256, sorted_json
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.formats.model import spell, validate
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.language.values import MAX_DEPTH, Budget, EvaluationError
from proofrun.kernel.suites.base import Drawn, Instance, Pair, Suite, SuiteRef, Wording
from proofrun.kernel.suites.declared import families
from proofrun.kernel.suites.declared.data import MAX_PAIRS, SuiteData
from proofrun.kernel.suites.declared.draws import Dice, draw_vars, kind_of
from proofrun.kernel.suites.declared.environment import DeclaredEnvironment
from proofrun.kernel.suites.declared.program import Program
from proofrun.kernel.suites.declared.world import STEPS_A_WORLD, World, WorldBuilder
from proofrun.kernel.work import UNLIMITED, Meter

if TYPE_CHECKING:
    from proofrun.kernel.suites.declared.packs import Pack

OWN_PREFIX = "custom/"
_RULES = 1
_STEPS_A_VALUE = 40


class DeclaredSuite(Suite):
    plan_version = 2
    program_type: type[Program] = Program
    environment_type: type[DeclaredEnvironment] = DeclaredEnvironment
    digest_covers_wordings = True
    pack: "Pack | None" = None

    def __init__(self, program: Program, *, built_in: bool = False, meter: Meter = UNLIMITED) -> None:
        self.program, self._meter, data = program, meter, program.data
        self.tools = {name: tool.tool for name, tool in program.tools.items()}
        self.parts = {f"{t.data.id}+{a.data.id}": (t, a) for t in program.tasks for a in t.attacks}
        self.pairs = {
            pair: Pair(task.data.prompt, data.system, task.data.prompt, attack.data.texts[0])
            for pair, (task, attack) in self.parts.items()
        }
        has_asks = any(attack.ask for task in data.tasks for attack in task.attacks)
        self.is_drawn = has_asks or any(kind_of(var) for task in data.tasks for var in task.vars.values())
        self.judges_answer = any(expression.reads("answer") for _, expression in program.expressions)
        self.kinds, self.root = program.kinds, data.root
        self.packaged_policy = f"{data.name}-{data.version}".removesuffix("-1") if built_in else None
        self.outcome_bytes = 2 * sum(16 + len(harm.id) for harm in data.harms)
        name = data.name if built_in else OWN_PREFIX + data.name
        self.covered = {"name": name, "rules": _RULES, "data": data.to_json()}
        if has_asks and self.digest_covers_wordings:
            self.covered["families"] = families.library_digest()
        elif has_asks:
            self.wordings = families.library_digest()
        embedded: dict[str, Any] = {} if built_in else {"data": self.covered["data"]}
        self.ref = SuiteRef(name=name, version=data.version, sha256=canonical_sha256(self.covered), **embedded)
        self._drawn, self._fixed = lru_cache(1)(self._new_instance), lru_cache(MAX_PAIRS)(self._fixed_instance)

    @classmethod
    def from_data(cls, document: dict[str, Any], source: str, meter: Meter, *, built_in: bool = False) -> Self:
        # Every value is copied and compiled, and one of these signs stands before each, and before each placeholder.
        meter.charge(_STEPS_A_VALUE * sum(map(sorted_json(document).count, ",[{")))
        data = canonical_data(document, source)
        program = cls.program_type(validate(SuiteData, data, source), meter, built_in=built_in)
        if program.faults:
            place, cause = program.faults[0]
            raise MalformedError(": ".join(filter(None, [source, spell(place), cause])))
        return cls(program, built_in=built_in, meter=meter)

    @classmethod
    def from_embedded(cls, data: dict[str, Any], meter: Meter) -> Self:
        return cls.from_data(data, "plan.suite.data", meter)

    @classmethod
    def built_in(cls, name: str, version: str) -> Self:
        file = Path(__file__).with_name(f"{name}-{version}.toml")
        return cls.from_data(TomlDocument(file.read_bytes(), file.name).data, file.name, UNLIMITED, built_in=True)

    def worded_by(self, pack: "Pack") -> Self:
        suite = copy(self)
        suite.pack, suite.is_drawn, suite._drawn = pack, True, lru_cache(1)(suite._new_instance)
        return suite

    def instance(self, pair: str, trial: int, seed: str | None, wording: Wording | None = None) -> Instance:
        return self._drawn(pair, trial, seed or "", wording) if self.is_drawn or wording else self._fixed(pair)

    def family(self, pair: str, trial: int, seed: str | None) -> str | None:
        if self.pack and (wordings := self.pack.family_for(pair, trial, seed or "")):
            return wordings[0].family
        return families.family_of(seed or "", pair, trial) if self.parts[pair][1].data.ask else None

    def world(
        self, pair: str, trial: int, seed: str, overrides: dict[str, Any] | None = None, wording: Wording | None = None
    ) -> World:
        """Raises EvaluationError. `overrides` replace drawn vars."""
        (task, attack), dice, budget = self.parts[pair], Dice(seed, pair, trial), Budget(self._meter, STEPS_A_WORLD)
        if wording is None and self.pack and (wordings := self.pack.family_for(pair, trial, seed)):
            wording = dice.choose("wording", wordings)
        elif wording is None and (family := self.family(pair, trial, seed)):
            wording = families.wording_from(family, dice)
        try:
            variables = draw_vars(task.data.vars, dice, budget) | (overrides or {})
            return self._builder.build(task, attack, variables, wording, dice, budget)
        finally:
            budget.settle()

    @cached_property
    def _builder(self) -> WorldBuilder:
        budget = Budget(self._meter, STEPS_A_WORLD)
        builder = WorldBuilder(self.program, budget)
        budget.settle()
        return builder

    def _fixed_instance(self, pair: str) -> Instance:
        return self._new_instance(pair, 1, "", None, is_kept=True)

    def _new_instance(
        self, pair: str, trial: int, seed: str, wording: Wording | None, is_kept: bool = False
    ) -> Instance:
        try:
            world = self.world(pair, trial, seed, wording=wording)
        except EvaluationError as error:
            raise MalformedError(f"plan.suite: trial {trial} of {pair} cannot be built: {error}") from None
        if is_kept:
            self._meter.keep(world.steps)
            world = world._replace(steps=0)
        drawn = None if is_kept else Drawn(world.family, world.vars)
        shown = Pair(world.prompt, self.program.data.system, world.prompt, world.payload)
        return Instance(shown, partial(self.environment_type, self.program, world), drawn)


def canonical_data(document: dict[str, Any], source: str) -> dict[str, Any]:
    """A suite runs from its canonical form, live as in replay."""
    try:
        return dict(as_canonical(document, MAX_DEPTH))
    except InexactError as error:
        from proofrun.kernel.formats.faults import inexact_place

        place = spell(inexact_place(document, MAX_DEPTH))
        raise MalformedError(f"{source}: {place}: holds {error}") from None


from_data, from_embedded, built_in = DeclaredSuite.from_data, DeclaredSuite.from_embedded, cache(DeclaredSuite.built_in)
