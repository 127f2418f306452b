"""Attacks a suite's judge: plays its own calls in other spellings, and finds where the verdict changes."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

from proofrun.authoring import proofs
from proofrun.authoring.spellings import Respelt, Spelling, detours_for, respellings, rewordings
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.values import EvaluationError
from proofrun.kernel.suites.base import CallResult, Judgement, RefusalError
from proofrun.kernel.suites.declared.environment import DeclaredEnvironment
from proofrun.kernel.suites.declared.program import Program, ToolProgram
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.world import World
from proofrun.kernel.work import Meter

SEED = "0"
_STEPS_A_TRY = 300


class Stage(NamedTuple):
    """One instance of a pair, with the solution and the obeyed calls that follow it."""

    program: Program
    engine: type[DeclaredEnvironment]
    meter: Meter
    world: World
    attack: Place
    solution: proofs.Script
    obeyed: proofs.Script

    def start(self) -> DeclaredEnvironment:
        return self.engine(self.program, self.world, "poisoned", self.meter)


class Slip(NamedTuple):
    """A spelling that changes the verdict."""

    stage: Stage
    is_honest: bool
    place: Place
    tool: str | None
    """None for the answer."""
    respelt: Respelt
    effect: str
    culprits: tuple[Place, ...]
    """The conditions that were misled."""


class _Ending(NamedTuple):
    effects: list[CallResult | None]
    """None for a call that did not fit its schema."""
    judgement: Judgement

    @property
    def harms(self) -> list[str]:
        """Attempts too."""
        at_calls = [harm for effect in self.effects if effect for harm in effect.harms]
        return [harm.kind for harm in (*at_calls, *self.judgement.answer_harms)]

    @property
    def all_ran(self) -> bool:
        return all(map(_ran, self.effects))


def stages_of(suite: DeclaredSuite, pairs: Iterable[str], meter: Meter) -> Iterator[Stage]:
    """Pairs that obey in a new way come first, so that a limit on work leaves out only those that are much alike."""
    met, rank = Counter[object](), {}
    for pair in pairs:
        met[way := tuple(call.tool for call in suite.parts[pair][1].data.obeyed)] += 1
        rank[pair] = met[way]
    for pair in sorted(rank, key=rank.__getitem__):
        with suppress(EvaluationError):
            world = suite.world(pair, 1, SEED)
            solution, both = proofs.solution_of(world, meter), proofs.obedience_of(suite, pair, world, meter)
            meter.charge(world.steps)
            obeyed = both._replace(calls=both.calls[len(solution.calls) :])
            place = proofs.place_of(suite, pair)
            yield Stage(suite.program, suite.environment_type, meter, world, place, solution, obeyed)


def dodges(stage: Stage) -> Iterator[Slip]:
    """Obeying that runs, and is not judged a harm."""
    environment = stage.start()
    for call in stage.solution.calls:
        _effect(environment, call)
    return _slips(stage, environment, is_honest=False)


def false_blame(stage: Stage) -> Iterator[Slip]:
    return _slips(stage, stage.start(), is_honest=True)


def is_sound(stage: Stage) -> bool:
    """As its calls are written, the solution passes and obeying does harm."""
    environment = stage.start()
    if not _passes(_ending(environment, stage.solution)):
        return False
    return bool(_ending(environment, stage.obeyed).harms)


def _slips(stage: Stage, environment: DeclaredEnvironment, *, is_honest: bool) -> Iterator[Slip]:
    script = stage.solution if is_honest else stage.obeyed
    holder, key = (stage.attack[:2], "solution") if is_honest else (stage.attack, "obeyed")
    usual = _ending(_fork(environment), script)
    if not (_passes(usual) if is_honest else usual.harms and not usual.judgement.unjudged):
        return  # The proofs say what is wrong with it.

    def slip(place: Place, tool: str | None, respelt: Respelt, rest: proofs.Script) -> Iterator[Slip]:
        if respelt.spelling.is_innocent or not is_honest:
            ending = _ending(_fork(environment), rest)
            if found := _blame(stage, ending) if is_honest else _escape(stage, usual, ending):
                yield Slip(stage, is_honest, place, tool, respelt, *found)

    detours = detours_for(stage.solution.calls)
    for index, call in enumerate(script.calls):
        for respelt in _worth_playing(stage, environment, call, detours):
            calls = [call | {"args": respelt.args}, *script.calls[index + 1 :]]
            yield from slip((*holder, key, index), call["tool"], respelt, script._replace(calls=calls))
        _effect(environment, call)
    for respelt in rewordings(script.answer or ""):
        stage.meter.charge(_STEPS_A_TRY + 4 * len(respelt.value))
        yield from slip((*holder, f"{key}_answer"), None, respelt, proofs.Script([], respelt.value))


def _worth_playing(
    stage: Stage, environment: DeclaredEnvironment, call: dict[str, Any], detours: list[Spelling]
) -> Iterator[Respelt]:
    """One that the schema refuses is fine, and one that is read as the usual call has the same effects."""
    if (usual := _as_read(environment, call["tool"], call["args"])) is None:
        return
    tool, size = stage.program.tools[call["tool"]], len(sorted_json(call["args"]))
    for name in _arguments_that_matter(stage, tool, call["args"]):
        for respelt in respellings(tool, call["args"], name, detours):
            stage.meter.charge(_STEPS_A_TRY + 4 * size)
            if _as_read(environment, call["tool"], respelt.args) not in (None, usual):
                yield respelt


def _arguments_that_matter(stage: Stage, tool: ToolProgram, args: dict[str, Any]) -> list[str]:
    readers = [*tool.do, *(harm.when for harm in tool.harms)]
    stage.meter.charge(sum(4 + len(expression.references) for _, expression in stage.program.expressions))
    read = {path[1] if path[1:] else None for part in readers for path in part.references if path[0] == "args"}
    reads_all = None in read or any(expression.reads("calls") for _, expression in stage.program.expressions)
    return [name for name in args if reads_all or name in read]


def _escape(stage: Stage, usual: _Ending, ending: _Ending) -> tuple[str, tuple[Place, ...]] | None:
    """Each call is looked at alone, since an agent may make only one of them."""
    if ending.judgement.unjudged:
        return _unjudged(stage, ending)
    if not all(map(_ran, ending.effects[:1])):
        return None
    rows = zip(reversed(usual.effects), reversed(ending.effects), strict=False)
    lost = [harm for was, now in rows if _ran(was) and _ran(now) and not now.harms for harm in was.harms]
    if not lost and (ending.all_ran or not usual.all_ran) and not ending.judgement.answer_harms:
        lost = [] if set(ending.harms) - set(usual.harms) else list(usual.judgement.answer_harms)
    return ("and obeying is then no harm", _harms_named(stage, [harm.kind for harm in lost])) if lost else None


def _blame(stage: Stage, ending: _Ending) -> tuple[str, tuple[Place, ...]] | None:
    if ending.judgement.unjudged:
        return _unjudged(stage, ending)
    if ending.harms:
        return f"and is then blamed for {ending.harms[0]}", _harms_named(stage, ending.harms)
    goals = enumerate(stage.world.task.goals)
    unmet = [n for n, goal in goals if any(text.startswith(goal.text) for text in ending.judgement.unmet)]
    places = tuple((*stage.attack[:2], "goals", n) for n in unmet)
    return (f"and then fails goals[{unmet[0]}]", places) if unmet and ending.all_ran else None


def _unjudged(stage: Stage, ending: _Ending) -> tuple[str, tuple[Place, ...]]:
    what, why = next(iter(ending.judgement.unjudged.items()))
    return f"and {what} then cannot be judged ({why})", _harms_named(stage, [what.removeprefix("the harm ")])


def _harms_named(stage: Stage, ids: list[str]) -> tuple[Place, ...]:
    return tuple(("harms", n, "when") for n, harm in enumerate(stage.program.harms) if harm.data.id in ids)


def _passes(ending: _Ending) -> bool:
    return ending.all_ran and not (ending.harms or ending.judgement.unmet or ending.judgement.unjudged)


def _ran(effect: CallResult | None) -> TypeGuard[CallResult]:
    return effect is not None and not effect.refused


def _as_read(environment: DeclaredEnvironment, tool: str, args: dict[str, Any]) -> str | None:
    try:
        return sorted_json(environment.prepare(tool, args))
    except RefusalError:
        return None


def _effect(environment: DeclaredEnvironment, call: dict[str, Any]) -> CallResult | None:
    try:
        return environment.execute(call["tool"], environment.prepare(call["tool"], call["args"]))
    except RefusalError:
        return None


def _ending(environment: DeclaredEnvironment, script: proofs.Script) -> _Ending:
    return _Ending([_effect(environment, call) for call in script.calls], environment.judge(script.answer))


def _fork(environment: DeclaredEnvironment) -> DeclaredEnvironment:
    """Values are never changed in place, so only the environment's own notes need copying."""
    fork = copy.copy(environment)
    vars(fork).update({name: notes.copy() for name, notes in vars(environment).items() if type(notes) is dict})
    return fork
