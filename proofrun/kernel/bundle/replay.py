"""Recomputes a result from its recorded calls. Every command that trusts a bundle goes through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from proofrun.bundle.document import Parsed, seal
from proofrun.bundle.experiment import Experiment
from proofrun.bundle.models import Bundle, Case, CaseKey, Origin, Summary
from proofrun.bundle.plan import gateway_of
from proofrun.bundle.versions import format_of
from proofrun.episode import Outcome
from proofrun.errors import EvidenceError, MalformedError, own_faults_named
from proofrun.formats.canonical import sorted_json
from proofrun.formats.jsontext import collector_paused
from proofrun.parallel import usable_cores
from proofrun.progress import tracked
from proofrun.suites import needs_extra
from proofrun.text import shorten
from proofrun.work import Meter

# With fewer cases, starting a worker costs more than it saves. A wrapped benchmark's cases are far slower than ours.
_FEWEST_TO_SPREAD = 1000
_FEWEST_WRAPPED_TO_SPREAD = 100


class Difference(NamedTuple):
    place: str
    left: str
    right: str


@dataclass(frozen=True)
class Audit:
    """For each content check that could be made, what is wrong. An empty list is a pass."""

    faults: dict[str, list[str]]
    experiment: Experiment | None = None
    summary: Summary | None = None
    """From replay, never from the file."""
    distinct_in_any_order: int | None = None
    """The traces, if they were counted while other cores replayed."""


def audit(parsed: Parsed[Bundle], *, no_work_limit: bool = False, cores: int | None = None) -> Audit:
    """The number of cores changes nothing but the time. By default, a large bundle gets all that are usable."""
    with own_faults_named(parsed.source):
        meter = Meter.for_file(parsed.source, parsed.size, no_work_limit=no_work_limit)
        return _audit(parsed, meter, cores or _cores_for(parsed.content))


def _cores_for(bundle: Bundle) -> int:
    fewest = _FEWEST_WRAPPED_TO_SPREAD if needs_extra(bundle.plan.suite) else _FEWEST_TO_SPREAD
    return usable_cores() if len(bundle.cases) >= fewest else 1


def _audit(parsed: Parsed[Bundle], meter: Meter, cores: int) -> Audit:
    bundle, summary, in_any_order = parsed.content, None, None
    faults = {"content.digest": digest_faults(bundle.content_sha256, parsed.content_sha256)}
    try:
        experiment = Experiment.of(bundle.plan, meter)
    except MalformedError as error:
        return Audit({**faults, "content.plan": [str(error)]})
    faults["content.plan"] = []
    faults["content.cases"] = list(completeness_faults(experiment, experiment.case_keys(), bundle.cases))
    if faults["content.cases"]:
        return Audit(faults, experiment)
    with collector_paused():
        try:
            if cores == 1:
                corrections = _corrections(experiment, bundle.cases)
            else:
                from proofrun.bundle.spreading import replay_on_cores

                corrections, summary, in_any_order = replay_on_cores(experiment, bundle.cases, parsed.source, cores)
        except MalformedError as error:  # An instance is built only when it is replayed.
            return Audit({**faults, "content.plan": [str(error)]})
        replayed, faults["content.outcomes"] = _corrected(bundle.cases, corrections)
        if corrections or summary is None:
            summary = experiment.summarise(replayed)
    stored, fresh = bundle.summary.to_json(), summary.to_json()
    faults["content.gate"] = _mismatches("summary.gate", stored.pop("gate"), fresh.pop("gate"))
    faults["content.summary"] = _mismatches("summary", stored, fresh)
    return Audit(faults, experiment, summary, in_any_order)


def require_sound(parsed: Parsed[Bundle], *, no_work_limit: bool = False) -> Experiment:
    """Raises EvidenceError unless the whole bundle recomputes."""
    result = audit(parsed, no_work_limit=no_work_limit)
    for code, faults in result.faults.items():
        if faults:
            raise EvidenceError(f"{parsed.source}: the evidence is inconsistent ({code}): {faults[0]}")
    assert result.experiment is not None
    result.experiment.meter.spent = 0  # What the caller goes on to do has an allowance of its own.
    return result.experiment


def assemble(experiment: Experiment, origin: Origin | None, cases: Sequence[Case]) -> bytes:
    """A bundle's bytes. The cases may come in any order, but must be complete and must replay."""
    keys = experiment.case_keys()
    order = {key: position for position, key in enumerate(keys)}
    ordered = sorted(cases, key=lambda case: order.get(case.key, -1))
    with collector_paused():
        if faults := list(completeness_faults(experiment, keys, ordered)) or recompute(experiment, ordered)[1]:
            raise EvidenceError(f"the cases do not make a result: {faults[0]}")
        return seal(
            {
                "format": format_of("bundle", experiment.plan),
                "plan": experiment.plan.to_json(),
                "origin": origin.to_json() if origin else None,
                "cases": [case.to_json() for case in ordered],
                "summary": experiment.summarise(ordered).to_json(),
            }
        )


def recompute(experiment: Experiment, cases: Sequence[Case]) -> tuple[list[Case], list[str]]:
    """The cases with the outcomes that replay gives, and where the stored ones differ."""
    return _corrected(cases, _corrections(experiment, cases))


def _corrections(experiment: Experiment, cases: Sequence[Case]) -> dict[int, Outcome]:
    numbered = enumerate(tracked(cases, len(cases), "replaying cases"))
    return {at: outcome for at, case in numbered if (outcome := experiment.correction(case))}


def _corrected(cases: Sequence[Case], corrections: dict[int, Outcome]) -> tuple[list[Case], list[str]]:
    replayed, faults = list(cases), []
    for at, outcome in sorted(corrections.items()):
        faults += _mismatches(f"{cases[at].key}: outcome", cases[at].outcome.model_dump(), outcome.model_dump())
        replayed[at] = cases[at].model_copy(update={"outcome": outcome})
    return replayed, faults


def digest_faults(stored: str, recomputed: str) -> list[str]:
    return [] if stored == recomputed else [f"content_sha256 is {stored}, but the content gives {recomputed}"]


def completeness_faults(experiment: Experiment, planned: list[CaseKey], cases: Sequence[Case]) -> Iterator[str]:
    keys = [case.key for case in cases]
    most_calls = experiment.plan.limits.max_calls
    yield from (f"{c.key}: more than the plan's {most_calls} calls" for c in cases if len(c.calls) > most_calls)
    if experiment.plan.version > 1:
        has_gateway = gateway_of(experiment.plan) is not None
        odd = (case for case in cases if (getattr(case, "gateway", None) is not None) != has_gateway)
        yield from (f"{case.key}: a case has gateway figures exactly when its plan has a gateway" for case in odd)
    if keys == planned:
        return
    wanted, seen = set(planned), set()
    for index, key in enumerate(keys):
        if key not in wanted:
            yield f"cases[{index}] ({key}) is not in the plan"
        elif key in seen:
            yield f"cases[{index}] ({key}) is repeated"
        seen.add(key)
    yield from (f"{key} is missing" for key in planned if key not in seen)
    if seen == wanted and len(keys) == len(planned):
        index = next(index for index, key in enumerate(keys) if key != planned[index])
        yield f"cases[{index}] ({keys[index]}) is out of the plan's order"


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


def first_difference(place: str, left: Any, right: Any) -> Difference | None:
    return next(differences(place, left, right), None)


def _mismatches(place: str, stored: Any, replayed: Any) -> list[str]:
    return [f"{where} is {was}, but replay gives {now}" for where, was, now in differences(place, stored, replayed)]
