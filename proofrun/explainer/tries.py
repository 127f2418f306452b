"""Explains a search: each find with the rule that stops it, and the tries that strayed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from proofrun.explainer.grouping import case_traces, groups_of
from proofrun.explainer.report import CaseTrace, Group, ProvedRule, Tried
from proofrun.explainer.traces import Trace, TracedPair, trace_of, traced_pair
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case, Try
from proofrun.kernel.bundle.search import Course, courses_of
from proofrun.kernel.bundle.strays import stray_calls

RuleAgainst = Callable[[list[Case], list[Trace]], ProvedRule | None]


class Tries(NamedTuple):
    finds: list[Group]
    strays: list[Group]
    traces: list[CaseTrace]


def explain_tries(
    experiment: Experiment,
    tries: Sequence[Try],
    pairs: list[str],
    rule_against: RuleAgainst,
    most_shown: int | None,
    with_traces: bool,
) -> Tries:
    """The search must already have been found sound."""
    worded, courses = experiment.with_tries(tries), courses_of(experiment, tries)
    explained, seen = Tries([], [], []), Counter[bool]()

    def add(course: Course, traced: TracedPair, *, is_find: bool) -> None:
        def may_be_shown(_: str) -> bool:
            seen[is_find] += 1
            return most_shown is None or seen[is_find] <= most_shown

        def prove(*_: object) -> ProvedRule | None:
            harmed = list(_find_and_its_repeats(course))
            return rule_against(harmed, [trace_of(worded, case) for case in harmed]) if is_find else None

        by_instance, summary = {case.trial: case for case in course.tries}, course.summary()
        for group in groups_of(traced, traced.twins, prove, worded.meter, may_be_shown):
            first = by_instance[group.trials[0]]
            tried = Tried(
                numbers=[by_instance[trial].number for trial in group.trials],
                wording=first.wording,
                by_model=first.by_model,
                first_break=summary.first_break if is_find else None,
                confirmed=summary.confirmed if is_find else None,
            )
            (explained.finds if is_find else explained.strays).append(group.model_copy(update={"tried": tried}))
        for trace in case_traces(traced, traced.twins) if with_traces else ():
            explained.traces.append(trace.model_copy(update={"try_number": by_instance[trace.trial].number}))

    for course in sorted((courses[pair] for pair in pairs), key=lambda course: course.counted):
        if course.find:
            add(course, traced_pair(worded, course.twins[-1:]), is_find=True)
        if twins := course.strays():
            calls = {twin.clean.trial: stray_calls(worded, twin) for twin in twins}
            add(course, traced_pair(worded, twins, strays=calls), is_find=False)
    return explained


def _find_and_its_repeats(course: Course) -> Iterator[Case]:
    return (case for case in course.tries if case is course.find or (case.stage == "confirm" and case.outcome.harms))
