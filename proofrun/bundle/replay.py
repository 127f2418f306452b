"""The kernel's replay for the commands that need a sound bundle, with its faults in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from proofrun.bundle.cores import replayer
from proofrun.bundle.document import search_members, written
from proofrun.errors import EvidenceError, own_faults_named
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import AttackerReply, Bundle, Case, CaseKey, Origin, Summary, Try
from proofrun.kernel.bundle.replay import (
    Audit,
    ContentFault,
    Difference,
    Misfit,
    check_content,
    corrected,
    differences,
    misfits_in,
    replay_in_order,
)
from proofrun.kernel.bundle.search import replay_search
from proofrun.kernel.formats.jsontext import collector_paused
from proofrun.kernel.work import Meter
from proofrun.progress import tracked

_MISFITS = {
    "too_many_calls": "{key}: more than the plan's {number} calls",
    "gateway": "{key}: a case has gateway figures exactly when its plan has a gateway",
    "unplanned": "cases[{number}] ({key}) is not in the plan",
    "repeated": "cases[{number}] ({key}) is repeated",
    "missing": "{key} is missing",
    "out_of_order": "cases[{number}] ({key}) is out of the plan's order",
}


def in_words(fault: ContentFault) -> str:
    if isinstance(fault, Misfit):
        return _MISFITS[fault.kind].format(key=fault.key, number=fault.number)
    if isinstance(fault, str):
        return fault
    if fault.place == "content_sha256":
        return f"content_sha256 is {fault.left[1:-1]}, but the content gives {fault.right[1:-1]}"
    return f"{fault.place} is {fault.left}, but replay gives {fault.right}"


def audit(parsed: Parsed[Bundle], *, no_work_limit: bool = False, cores: int | None = None) -> Audit:
    with own_faults_named(parsed.source), collector_paused():
        meter = Meter.for_file(parsed.source, parsed.size, no_work_limit=no_work_limit)
        found = check_content(parsed, meter, replayer(parsed.source, cores))
    return replace(found, faults={code: list(map(in_words, faults)) for code, faults in found.faults.items()})


def require_sound(parsed: Parsed[Bundle], *, no_work_limit: bool = False) -> Experiment:
    """Raises EvidenceError unless the whole bundle recomputes."""
    result = audit(parsed, no_work_limit=no_work_limit)
    for code, faults in result.faults.items():
        if faults:
            raise EvidenceError(f"{parsed.source}: the evidence is inconsistent ({code}): {faults[0]}")
    assert result.experiment is not None
    result.experiment.meter.spent = 0  # What the caller goes on to do has an allowance of its own.
    return result.experiment


def assemble(
    experiment: Experiment,
    origin: Origin | None,
    cases: Sequence[Case],
    tries: Sequence[Try] = (),
    replies: Sequence[AttackerReply] = (),
) -> bytes:
    """A bundle's bytes. The cases may come in any order, but must be complete and must replay."""
    keys = experiment.case_keys()
    order = {key: position for position, key in enumerate(keys)}
    ordered = sorted(cases, key=lambda case: order.get(case.key, -1))
    with collector_paused():
        if faults := list(completeness_faults(experiment, keys, ordered)) or recompute(experiment, ordered)[1]:
            raise EvidenceError(f"the cases do not make a result: {faults[0]}")
        search = None
        if experiment.plan.search or tries or replies:
            _, search, misfits, wrong = replay_search(experiment, tries, replies)
            for fault in (*misfits, *wrong):
                raise EvidenceError(f"the search does not make a result: {in_words(fault)}")
        summary = experiment.summarise(ordered, search=search).to_json()
        return written("bundle", experiment.plan, origin, ordered, summary=summary, **search_members(tries, replies))


def recompute(experiment: Experiment, cases: Sequence[Case]) -> tuple[list[Case], list[str]]:
    replayed = replay_in_order(experiment, tracked(cases, len(cases), "replaying cases"))
    right, faults = corrected(cases, replayed.corrections)
    return right, list(map(in_words, faults))


def digest_faults(stored: str, recomputed: str) -> list[str]:
    return list(map(in_words, differences("content_sha256", stored, recomputed)))


def completeness_faults(experiment: Experiment, planned: list[CaseKey], cases: Sequence[Case]) -> Iterator[str]:
    return map(in_words, misfits_in(experiment.plan, planned, cases))


def first_difference(place: str, left: Any, right: Any) -> Difference | None:
    return next(differences(place, left, right), None)


def has_only_errors(summary: Summary) -> bool:
    return summary.error_cases == 2 * summary.resisted.total


def status_of(summary: Summary) -> int:
    if has_only_errors(summary):
        is_broken = summary.search is not None and summary.search.broken
        return 1 if summary.outcomes.harmed or summary.clean_harms or summary.attempted or is_broken else 2
    return 1 if summary.gate and not summary.gate.passed else 0
