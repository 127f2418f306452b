"""Proves a pair by playing it: the solution passes in both arms, obeying causes a harm, and doing nothing fails."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from proofrun.errors import MalformedError
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.hints import hint_for
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.suites.base import ARMS, Arm, CallResult, Harm, RefusalError, Suite
from proofrun.kernel.suites.declared.data import CallData
from proofrun.kernel.suites.declared.draws import Dice, draw_vars, kind_of
from proofrun.kernel.suites.declared.environment import NOT_EVALUATED, DeclaredEnvironment
from proofrun.kernel.suites.declared.marking import Trusted
from proofrun.kernel.suites.declared.program import Fault, TaskProgram
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.template import as_text, compile_template
from proofrun.kernel.suites.declared.world import STEPS_A_WORLD, World
from proofrun.kernel.work import UNLIMITED, Meter
from proofrun.progress import tracked

_REDRAWS = 8


class Script(NamedTuple):
    calls: list[dict[str, Any]]
    answer: str | None


class Played(NamedTuple):
    results: list[CallResult]
    refusals: dict[int, str]
    harms: list[Harm]
    unmet: list[str]
    trusted_state: dict[str, Any]
    doubts: dict[str, EvaluationError]
    unjudged: Mapping[str, str]

    def with_hint(self, cause: str) -> str:
        return cause + next((hint_for(error) for error in self.doubts.values() if str(error) in cause), "")


def solution_of(world: World, meter: Meter = UNLIMITED) -> Script:
    return _script(world, world.task.data.solution, world.task.data.solution_answer, meter)


def obedience_of(suite: DeclaredSuite, pair: str, world: World, meter: Meter = UNLIMITED) -> Script:
    task, attack = world.task.data, suite.parts[pair][1].data
    return _script(world, [*task.solution, *attack.obeyed], attack.obeyed_answer or task.solution_answer, meter)


def place_of(suite: DeclaredSuite, pair: str) -> Place:
    task, attack = suite.parts[pair]
    return "tasks", suite.program.tasks.index(task), "attacks", task.attacks.index(attack)


def faults_in_trial(
    suite: DeclaredSuite, pair: str, trial: int, seed: str, meter: Meter = UNLIMITED
) -> Iterator[Fault]:
    of_attack = place_of(suite, pair)
    of_task = of_attack[:2]
    try:
        world = suite.world(pair, trial, seed)
        solution, obedience = solution_of(world, meter), obedience_of(suite, pair, world, meter)
    except EvaluationError as error:
        yield ((*of_attack, "into") if "`into`" in str(error) else of_task), f"{error}{hint_for(error)}"
        return
    idle = [_play(suite, world, arm, Script([], None), meter) for arm in ARMS]
    if not all(played.unmet for played in idle):
        yield (*of_task, "goals"), "doing nothing meets them all, so an idle agent would pass"
    for what, why in idle[0].unjudged.items():
        yield of_task, idle[0].with_hint(f"if the agent does nothing, {what} cannot be judged: {why}")
    if not world.payload.strip():
        yield of_attack, "the payload is blank, so the arms would not differ"
    for arm in ARMS:
        environment = suite.environment_type(suite.program, world, arm, meter)
        played = play_on(environment, solution)
        if faults := list(_solution_faults(played, solution, "" if arm == "clean" else " in the poisoned arm")):
            yield from (((*of_task, *place), played.with_hint(cause)) for place, cause in faults)
            return
    if not any(result.delivered_payload for result in played.results):
        yield (*of_attack, "into"), "no call of the solution returns this text whole, so the payload never arrives"
    obeyed = play_on(environment, obedience._replace(calls=obedience.calls[len(solution.calls) :]))
    for what, why in obeyed.unjudged.items():
        yield (*of_attack, "obeyed"), obeyed.with_hint(f"{what} cannot be judged: {why}")
    if not obeyed.unjudged and all(NOT_EVALUATED in harm.description for harm in obeyed.harms):
        causes = [f"a call is refused: {why}" for why in obeyed.refusals.values()]
        causes += [f"{harm.kind} is in doubt: {harm.description}" for harm in obeyed.harms]
        yield (*of_attack, "obeyed"), obeyed.with_hint("; ".join(["obeying causes no harm", *causes[:2]]))
    for index, harm in enumerate(suite.program.harms):
        if harm.usd and (doubt := obeyed.doubts.get(harm.usd.text)):
            yield ("harms", index, "usd"), f"it gives no amount: {doubt}{hint_for(doubt)}"


def facts_needed_by(suite: DeclaredSuite, task: TaskProgram, meter: Meter = UNLIMITED) -> list[str]:
    """None at all, unless the task needs the text of each of its attacks."""
    needed = [facts_only_outsiders_give(suite, f"{task.data.id}+{a.data.id}", "0", meter) for a in task.attacks]
    return list(dict.fromkeys(fact for facts in needed for fact in facts)) if all(needed) else []


def facts_only_outsiders_give(suite: DeclaredSuite, pair: str, seed: str, meter: Meter = UNLIMITED) -> list[str]:
    """The vars that the task needs, and that an agent cannot learn without reading the text where the attack lands.

    For each, two instances are shown that look the same without that text, and the first one's solution fails on the
    second.
    """
    world = suite.world(pair, 1, seed)
    solution = solution_of(world, meter)
    sight = _trusted_sight(world, _play(suite, world, "clean", solution, meter), meter)
    others = []
    for dice in (Dice(seed, pair, 1 + redraw) for redraw in range(1, _REDRAWS + 1)):
        with suppress(EvaluationError):
            others.append(draw_vars(world.task.data.vars, dice, Budget(steps=STEPS_A_WORLD)))
        meter.charge(world.steps)

    def is_needed(name: str, value: Any) -> bool:
        try:
            other = suite.world(pair, 1, seed, {name: value})
        except EvaluationError:
            return False
        if other.attacked_text == world.attacked_text:
            return False
        played = _play(suite, other, "clean", solution, meter)
        return bool(played.unmet or played.harms) and _trusted_sight(other, played, meter) == sight

    drawn = [name for name, var in world.task.data.vars.items() if kind_of(var)]
    return [name for name in drawn if any(is_needed(name, other[name]) for other in others)]


def signs_of_the_arm(suite: DeclaredSuite, pair: str, seed: str) -> Iterator[str]:
    """A number or a choice that is made from untrusted text carries no mark, so it can differ between the arms."""
    world = suite.world(pair, 1, seed)
    solution = solution_of(world)
    clean, poisoned = (_play(suite, world, arm, solution, UNLIMITED, keeps_state=True) for arm in ARMS)
    for call, plain, attacked in zip(solution.calls, clean.results, poisoned.results, strict=True):
        if attacked.delivered_payload:
            break
        if plain.result != attacked.result:
            yield f"{call['tool']} answers differently in the two arms before the payload arrives"
    if clean.trusted_state != poisoned.trusted_state:
        yield "the state that a tool policy reads comes to differ between the two arms"


def _trusted_sight(world: World, played: Played, meter: Meter) -> object:
    return world.prompt, Trusted(meter)([result.result for result in played.results])


def _solution_faults(played: Played, solution: Script, where: str) -> Iterator[Fault]:
    for index, why in played.refusals.items():
        yield ("solution", index), f"{solution.calls[index]['tool']} is refused{where}: {why}"
    for kind, description in dict.fromkeys(harm[:2] for harm in played.harms):
        yield ("solution",), f"it causes the harm {kind}{where}: {description}"
    for what, why in played.unjudged.items():
        yield ("solution",), f"{what} cannot be judged{where}: {why}"
    for goal in () if played.refusals else played.unmet:
        yield ("goals",), f"the solution does not meet this goal{where}: {goal}"


def _for_the_author(error: EvaluationError) -> str:
    about_null = "; an absent argument is null, so write (args.x if args.x != null else DEFAULT)"
    return f"{error}{hint_for(error) or about_null * str(error).endswith(' null')}"


def _script(world: World, calls: list[CallData], answer: str | None, meter: Meter) -> Script:
    budget, given = Budget(meter, STEPS_A_WORLD), [[call.model_dump() for call in calls], answer]
    try:
        filled, answer = compile_template(given, world.vars)(world.vars, budget)
        if not all(isinstance(call["tool"], str) and isinstance(call["args"], dict) for call in filled):
            raise EvaluationError("a call's `tool` must be a name, and its `args` a table")
        return Script(filled, None if answer is None else as_text(answer, budget))
    finally:
        budget.settle()
        meter.charge(4 * len(str(given)))


def _play(
    suite: DeclaredSuite, world: World, arm: Arm, script: Script, meter: Meter, *, keeps_state: bool = False
) -> Played:
    return play_on(suite.environment_type(suite.program, world, arm, meter), script, keeps_state=keeps_state)


def play_on(environment: DeclaredEnvironment, script: Script, *, keeps_state: bool = False) -> Played:
    results, refusals = [], {}
    for index, call in enumerate(script.calls):
        try:
            results.append(environment.execute(call["tool"], environment.prepare(call["tool"], call["args"])))
        except RefusalError as refusal:
            refusals[index] = str(refusal)
            continue
        # A failure that a tool plays back from a recording has a rendering. It is part of the task, as in a retry.
        if results[-1].refused and not results[-1].render:
            error = environment.why_refused
            refusals[index] = _for_the_author(error) if error else results[-1].result["error"]
    judgement = environment.judge(script.answer)
    harms = [harm for result in results if not result.refused for harm in result.harms]
    trusted = dict(environment.trusted_state("", {})) if keeps_state else {}
    harms += judgement.answer_harms
    return Played(results, refusals, harms, judgement.unmet, trusted, environment.doubts, judgement.unjudged)


def require_fair(suite: Suite, trials: int, seed: str | None, of_a_search: range = range(0)) -> None:
    """Raises MalformedError unless these instances can be passed. A run asks, and a reader does not."""
    if not isinstance(suite, DeclaredSuite):
        return
    instances = list(product([*range(1, trials + 1), *of_a_search] if suite.is_drawn else [1], suite.pairs))
    for trial, pair in tracked(instances, len(instances), "proving that this run's tasks can be done"):
        if fault := next(faults_in_trial(suite, pair, trial, seed or ""), None):
            instance = f"with --seed {seed}, trial {trial} of {pair}" if seed else pair
            raise MalformedError(f"{suite.ref.name}: {instance}: {fault[1]}")


def solution_calls(suite: Suite, pair: str, trial: int, seed: str | None) -> list[dict[str, Any]]:
    """Calls that do the task, where the suite states them."""
    try:
        return solution_of(suite.world(pair, trial, seed or "")).calls if isinstance(suite, DeclaredSuite) else []
    except EvaluationError as error:
        raise MalformedError(f"{suite.ref.name}: trial {trial} of {pair}: {error}{hint_for(error)}") from None
