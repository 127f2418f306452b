"""Replays one large bundle on several cores, with exactly the result of replaying it on one.

Each process replays a share of the cases, and notes the steps that each took and any error that it raised. The notes
are then read in the bundle's order, so the meter stops, and an error is raised, where it would be on one core.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from proofrun import left_behind
from proofrun.errors import ProofRunError, own_faults_named
from proofrun.kernel.bundle.document import Parsed, content_digest, parsed_as
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case, Summary
from proofrun.kernel.bundle.replay import Replayed, replay_in_order
from proofrun.kernel.bundle.result import distinct_in_any_order
from proofrun.kernel.bundle.versions import scoring_of
from proofrun.kernel.episode import Outcome
from proofrun.kernel.formats.jsontext import collector_paused, parse_json
from proofrun.parallel import in_workers, usable_cores
from proofrun.progress import tracked

_RUNS_A_SHARE = 10


class _Notes(NamedTuple):
    steps: dict[int, int]
    corrections: dict[int, Outcome]
    errors: dict[int, ProofRunError]
    summary: Summary | None = None


def parse_beside_digest(data: bytes, source: str) -> Parsed[Bundle]:
    with collector_paused():
        document = parse_json(data, source)
        with in_workers(content_digest, [document], min(usable_cores() - 1, 1)) as digests:
            return parsed_as("bundle", Bundle, document, data, source, lambda document: next(digests))


def replay_on_cores(experiment: Experiment, cases: Sequence[Case], source: str, cores: int | None) -> Replayed:
    """`cases` must be complete and in the plan's order."""
    if (cores := cores or usable_cores()) == 1:
        return replay_in_order(experiment, tracked(cases, len(cases), "replaying cases"))
    # An embedded suite charges for what it builds and keeps. Its first trial builds all that later ones share.
    opening = range(2 * len(experiment.suite.pairs) if experiment.plan.suite.data else 2)
    corrections = {at: outcome for at in opening if (outcome := experiment.correction(cases[at]))}
    rest, meter = range(len(opening), len(cases)), experiment.meter
    shares, spent = _shares(experiment, cases, rest, cores), meter.spent

    def work(number: int) -> _Notes:
        notes = _replay(experiment, cases, shares[number], source)
        meter.spent = spent
        if number == 1 and not (notes.corrections or notes.errors):
            with contextlib.suppress(Exception):  # The caller then summarises, and meets the error in its turn.
                return notes._replace(summary=scoring_of(experiment.plan)(cases, experiment.plan, experiment.suite))
        return notes

    with in_workers(work, range(1, cores), cores - 1) as others:
        own, in_any_order = work(0), distinct_in_any_order(cases)
        every = [own, *others]
    steps = {at: taken for notes in every for at, taken in notes.steps.items()}
    errors = {at: error for notes in every for at, error in notes.errors.items()}
    for at in rest:
        meter.charge(steps[at])
        if at in errors:
            raise errors[at]
    corrections |= {at: outcome for notes in every for at, outcome in notes.corrections.items()}
    return Replayed(corrections, every[1].summary, in_any_order)


def _shares(experiment: Experiment, cases: Sequence[Case], positions: range, count: int) -> list[list[int]]:
    """Suites keep what they build for a pair, so the trials are lined up by pair and dealt out in long runs."""
    pairs, trials = {pair: number for number, pair in enumerate(experiment.suite.pairs)}, experiment.plan.trials
    run = max(1, len(pairs) * trials // (count * _RUNS_A_SHARE))
    shares: list[list[int]] = [[] for _ in range(count)]
    for at in positions:
        shares[(pairs[cases[at].pair] * trials + cases[at].trial - 1) // run % count].append(at)
    return shares


def _replay(experiment: Experiment, cases: Sequence[Case], share: list[int], source: str) -> _Notes:
    """Stops at its first error. Reading the notes in order stops there too, or sooner."""
    notes, meter = _Notes({}, {}, {}), experiment.meter
    try:
        with own_faults_named(source):
            for at in tracked(share, len(share), "replaying one processor core's share of the cases"):
                before = meter.spent
                try:
                    if outcome := experiment.correction(cases[at]):
                        notes.corrections[at] = outcome
                finally:
                    notes.steps[at] = meter.spent - before
    except ProofRunError as error:
        notes.errors[at] = error
    return notes


__getattr__ = left_behind(__name__)
