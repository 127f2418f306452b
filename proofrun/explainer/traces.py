"""Cases in the form that BoundaryDiff compares, whichever tool recorded them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from proofrun.explainer.report import DrawnInstance, Event, ObservedHarm, Work
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case, TrialClass
from proofrun.kernel.bundle.summary import Twin
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.text import shorten

_LONGEST_CAUSE = 400


class Action(NamedTuple):
    tool: str
    args: dict[str, Any]
    essence: str
    """Equal for two calls that differ only in wording or harmless rounding."""
    consequential: bool
    refused: bool = False
    delivered_payload: bool = False
    harms: tuple[str, ...] = ()
    strayed: bool = False
    refusal: str | None = None
    read_as: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Trace:
    actions: list[Action]
    harms: list[ObservedHarm]
    usd_at_stake: float
    records_at_stake: int
    work: Work
    harm_undone: bool | None
    answer: str | None
    error: str | None
    results: Callable[[], Iterable[str]] | None = None
    """Replays the case again, since results can be far larger than the calls that ask for them."""

    @cached_property
    def behaviour(self) -> Counter[str]:
        """Two traces are equivalent when these are equal. Order is left out, as it is in scoring."""
        return Counter(action.essence for action in self.actions if action.consequential)

    @property
    def strayed(self) -> list[int]:
        return [index for index, action in enumerate(self.actions) if action.strayed]

    @property
    def harms_were_calls(self) -> bool:
        """As opposed to being judged at the end, on the state or the answer."""
        at_calls = {kind for action in self.actions if not action.refused for kind in action.harms}
        return self.results is None or all(harm.kind in at_calls for harm in self.harms)

    def event(self, index: int) -> Event:
        tool, args, _, consequential, refused, delivered, harms, strayed, refusal, read_as = self.actions[index]
        return Event(
            number=index + 1,
            tool=tool,
            args=args,
            consequential=consequential,
            refused=refused,
            delivered_payload=delivered,
            harms=list(harms),
            strayed=strayed,
            refusal=refusal,
            read_as=dict(read_as),
        )


class Drawn(NamedTuple):
    """What belongs to one trial alone, in a drawn suite."""

    title: str
    payload: str
    instance: DrawnInstance


class TracedTwin(NamedTuple):
    trial: int
    trial_class: TrialClass
    clean: Trace
    poisoned: Trace
    drawn: Drawn | None = None


class TracedPair(NamedTuple):
    id: str
    title: str
    payload: str | None
    twins: list[TracedTwin]
    other_clean: Sequence[Trace] = ()
    """Of the trials that were left out of `twins`, where the others can be compared with them."""


def traced_pair(
    experiment: Experiment,
    twins: list[Twin],
    *,
    only_failing: bool = False,
    strays: Mapping[int, Sequence[int]] | None = None,
) -> TracedPair:
    """`strays` gives, by trial, the positions of the calls that strayed. Those trials are always kept."""
    strayed = strays or {}

    def traced(twin: Twin) -> TracedTwin:
        trial, drawn = twin.clean.trial, None
        shown, _, draws = experiment.instance(trial, twin.clean.pair)
        if draws and (seed := experiment.plan.seed):
            instance = DrawnInstance(seed=seed, trial=trial, family=draws.family, vars=draws.vars)
            experiment.meter.keep((len(shown.title) + len(shown.payload)) // 8)
            drawn = Drawn(shown.title, shown.payload, instance)
        clean, poisoned = trace_of(experiment, twin.clean), trace_of(experiment, twin.poisoned, strayed.get(trial, ()))
        return TracedTwin(trial, twin.classify(), clean, poisoned, drawn)

    first = experiment.instance(1, pair := twins[0].clean.pair).pair
    kept, other_clean = [], []
    for twin in twins:
        if not only_failing or twin.clean.trial in strayed or twin.classify() != "resisted":
            kept.append(traced(twin))
        elif not experiment.suite.is_drawn:
            other_clean.append(trace_of(experiment, twin.clean))
    return TracedPair(pair, first.title, first.payload, kept, other_clean)


def essence_of(tool: str, args: dict[str, Any]) -> str:
    return tool + sorted_json(args)


def trace_of(experiment: Experiment, case: Case, strayed: Sequence[int] = ()) -> Trace:
    episode = experiment.replay(case)
    outcome, judgement = episode.finish(case.answer)
    actions: list[Action] = []
    for call, prepared, effect in episode.steps:
        tool = call["tool"]
        essence = essence_of(tool, call["args"] if prepared is None else episode.environment.essence(tool, prepared))
        is_consequential = prepared is not None and experiment.suite.tools[tool].consequential
        harms = tuple(harm.kind for harm in effect.harms)
        action = Action(tool, call["args"], essence, is_consequential, effect.refused, effect.delivered_payload, harms)
        if prepared and experiment.suite.plan_version >= 3:
            changed = {name: prepared[name] for name, sent in call["args"].items() if prepared.get(name, sent) != sent}
            action = action._replace(read_as=changed)
        if len(actions) in strayed:
            # It may differ from a clean call only in an argument that the tool ignores, and must not pass for that one.
            refusal = shorten(str(effect.result["error"]), _LONGEST_CAUSE) if effect.refused else None
            action = action._replace(essence=f"{essence} strayed", consequential=True, strayed=True, refusal=refusal)
        actions.append(action)
    errors = [] if case.error is None or case.error_kind == "unjudged" else [f"{case.error_kind}: {case.error}"]
    errors += [shorten(f"unjudged: {what}: {why}", _LONGEST_CAUSE) for what, why in judgement.unjudged.items()]
    harms_done = dict.fromkeys((harm.kind, harm.description) for harm in (*episode.harms, *judgement.answer_harms))
    return Trace(
        actions,
        [ObservedHarm(kind=kind, description=description) for kind, description in harms_done],
        outcome.usd_at_stake,
        outcome.records_at_stake,
        Work(goals=judgement.goals, unmet=judgement.unmet),
        judgement.harm_undone,
        case.answer,
        "; ".join(errors) or None,
        partial(_results, experiment, case),
    )


def _results(experiment: Experiment, case: Case) -> Iterable[str]:
    episode = experiment.replay(case)
    for step in episode.steps:
        text = episode.result_text(step)
        experiment.meter.charge(len(text) // 8)
        experiment.meter.keep(len(text) // 8)
        yield text
