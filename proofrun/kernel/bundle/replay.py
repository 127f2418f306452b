"""Recomputes a result from its recorded calls. Every command that trusts a bundle goes through here."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from proofrun.errors import MalformedError, shorten
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case, CaseKey, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.strays import Stray, strays_in
from proofrun.kernel.episode import Outcome
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.work import Meter


class Difference(NamedTuple):
    place: str
    left: str
    right: str


class Misfit(NamedTuple):
    """A case that the plan does not allow, or one that is not there."""

    kind: Literal["too_many_calls", "gateway", "unplanned", "repeated", "missing", "out_of_order"]
    key: CaseKey
    number: int = 0
    """The case's position or, for too many calls, the limit."""


ContentFault = Difference | Misfit | str
"""A text is a reader's error about the plan, or about the course of a search."""


class Replayed(NamedTuple):
    corrections: dict[int, Outcome]
    """By position, the outcomes that differ from the stored ones."""
    summary: Summary | None = None
    """The scoring of the stored cases, if it was made on the way. It stands only if there is no correction."""
    distinct_in_any_order: int | None = None


@dataclass(frozen=True)
class Audit:
    """For each content check that could be made, what is wrong. An empty list is a pass."""

    faults: Mapping[str, Sequence[ContentFault]]
    experiment: Experiment | None = None
    summary: Summary | None = None
    """From replay, never from the file."""
    distinct_in_any_order: int | None = None
    strays: tuple[Stray, ...] | None = None


def replay_in_order(experiment: Experiment, cases: Iterable[Case]) -> Replayed:
    return Replayed({at: outcome for at, case in enumerate(cases) if (outcome := experiment.correction(case))})


Replayer = Callable[[Experiment, Sequence[Case]], Replayed]
"""It must give what `replay_in_order` gives, and may only be faster."""


def check_content(parsed: Parsed[Bundle], meter: Meter, replay: Replayer = replay_in_order) -> Audit:
    bundle = parsed.content
    faults: dict[str, Sequence[ContentFault]] = {
        "content.digest": list(differences("content_sha256", bundle.content_sha256, parsed.content_sha256))
    }
    try:
        experiment = Experiment.of(bundle.plan, meter)
        misfits: list[ContentFault] = list(misfits_in(bundle.plan, experiment.case_keys(), bundle.cases))
        search, wrong_tries = None, list[Difference]()
        if not misfits and (bundle.plan.search or bundle.tries or bundle.attacker_replies):
            from proofrun.kernel.bundle.search import replay_search

            experiment, search, misfits, wrong_tries = replay_search(experiment, bundle.tries, bundle.attacker_replies)
        # An instance is built only when it is replayed, so this too can find the plan at fault.
        replayed = None if misfits else replay(experiment, bundle.cases)
    except MalformedError as error:
        return Audit({**faults, "content.plan": [str(error)]})
    faults |= {"content.plan": [], "content.cases": misfits}
    if replayed is None:
        return Audit(faults, experiment)
    cases, wrong_cases = corrected(bundle.cases, replayed.corrections)
    faults["content.outcomes"] = wrong_cases + wrong_tries
    strays = strays_in(experiment, cases)
    summary = experiment.summarise(cases, None if replayed.corrections else replayed.summary, len(strays), search)
    stored, fresh = bundle.summary.to_json(), summary.to_json()
    faults["content.gate"] = list(differences("summary.gate", stored.pop("gate"), fresh.pop("gate")))
    faults["content.summary"] = list(differences("summary", stored, fresh))
    return Audit(faults, experiment, summary, replayed.distinct_in_any_order, strays)


def corrected(cases: Sequence[Case], corrections: dict[int, Outcome]) -> tuple[list[Case], list[Difference]]:
    """The cases with the outcomes that replay gives, and where the stored ones differ."""
    replayed, faults = list(cases), list[Difference]()
    for at, outcome in sorted(corrections.items()):
        faults += differences(f"{cases[at].key}: outcome", cases[at].outcome.model_dump(), outcome.model_dump())
        replayed[at] = cases[at].model_copy(update={"outcome": outcome})
    return replayed, faults


def misfits_in(plan: Plan, planned: list[CaseKey], cases: Sequence[Case]) -> Iterator[Misfit]:
    keys, most_calls = [case.key for case in cases], plan.limits.max_calls
    yield from (Misfit("too_many_calls", case.key, most_calls) for case in cases if len(case.calls) > most_calls)
    yield from (Misfit("gateway", case.key) for case in cases if (case.gateway is None) != (plan.gateway is None))
    if keys == planned:
        return
    wanted, seen = set(planned), set()
    for index, key in enumerate(keys):
        if key not in wanted or key in seen:
            yield Misfit("repeated" if key in wanted else "unplanned", key, index)
        seen.add(key)
    yield from (Misfit("missing", key) for key in planned if key not in seen)
    if seen == wanted and len(keys) == len(planned):
        yield next(Misfit("out_of_order", key, index) for index, key in enumerate(keys) if key != planned[index])


def differences(place: str, left: Any, right: Any) -> Iterator[Difference]:
    """Each place where two JSON values differ, with a short form of both sides."""
    if isinstance(left, dict) and isinstance(right, dict):
        for key in {**left, **right}:
            if key in left and key in right:
                yield from differences(f"{place}.{key[:100]}", left[key], right[key])
            else:
                sides = ("present", "absent") if key in left else ("absent", "present")
                yield Difference(f"{place}.{key[:100]}", *sides)
    elif left != right or isinstance(left, bool) != isinstance(right, bool):
        yield Difference(place, shorten(sorted_json(left), 100), shorten(sorted_json(right), 100))
