"""Chooses the trial that speaks for each pair that went wrong, and tells it from the task to the answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proofrun.errors import WorkLimitError
from proofrun.explainer import wording
from proofrun.explainer.alignment import align
from proofrun.explainer.diff import texts_in
from proofrun.explainer.report import AlignedRow, Event, Explanation, Group
from proofrun.explainer.traces import trace_of
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.search import courses_of
from proofrun.kernel.bundle.summary import Twin, twins_of
from proofrun.kernel.episode import Episode
from proofrun.text import count, shorten
from proofrun_dashboard.excerpts import Excerpt, excerpt_in


class Room(NamedTuple):
    rows: int
    text: int
    """The characters of a task, an attack, an answer or a call that matters. Other texts get a fraction."""


IN_FULL, IN_BRIEF = Room(rows=24, text=1200), Room(rows=2, text=240)
MOST_IN_FULL = 12


class Deed(NamedTuple):
    call: str
    result: str
    remark: str
    is_harm: bool


class Row(NamedTuple):
    left_out_before: int
    clean: Deed | None
    poisoned: Deed | None
    same: bool


class Telling(NamedTuple):
    task: str
    attack: Excerpt
    delivered_at: int | None
    rows: list[Row]
    left_out_after: int
    endings: list[tuple[str, str]]
    """The clean case's answer and error, then the poisoned one's."""


class Story(NamedTuple):
    kind: str
    pair: str
    heading: str
    case: str
    """Which trial or try is told."""
    twin: Twin
    group: Group | None = None
    """None for a trial that was resisted only because a harm was refused."""
    others: tuple[str, ...] = ()
    """The headings of the other ways in which the pair went wrong."""
    telling: Telling | None = None
    """None once the limit on work is reached."""
    is_brief: bool = False

    @property
    def anchor(self) -> str:
        return f"{self.kind}-{self.pair}"


def stories_of(bundle: Bundle, experiment: Experiment, explanation: Explanation | None) -> list[Story]:
    """The worst first. Telling has an allowance of its own, so that running out of it loses nothing else."""
    experiment = Experiment.of(experiment.plan, experiment.meter.another())
    stories = list(_chosen(bundle, experiment, explanation))
    worded, told = experiment.with_tries(bundle.tries), Counter[str]()
    try:
        for at, story in enumerate(stories):
            told[story.kind] += 1
            is_brief = at >= MOST_IN_FULL and told[story.kind] > 1
            telling = _tell(worded, story, IN_BRIEF if is_brief else IN_FULL)
            stories[at] = story._replace(telling=telling, is_brief=is_brief)
    except WorkLimitError:
        pass
    return stories


def _chosen(bundle: Bundle, experiment: Experiment, explanation: Explanation | None) -> Iterator[Story]:
    trials = {(twin.clean.pair, twin.clean.trial): twin for twin in twins_of(bundle.cases)}
    if not explanation:
        yield from _stopped(trials.values())
        return
    courses = courses_of(experiment, bundle.tries).values() if explanation.finds or explanation.strayed_tries else ()
    twins = trials | {(twin.clean.pair, twin.clean.trial): twin for course in courses for twin in course.twins}

    def one_a_pair(kind: str, groups: list[Group]) -> Iterator[Story]:
        by_pair: dict[str, list[Group]] = {}
        for group in groups:
            by_pair.setdefault(group.pair, []).append(group)
        for pair, (worst, *others) in by_pair.items():
            twin, headings = twins[pair, worst.trials[0]], tuple(map(wording.heading, others))
            yield Story(kind, pair, wording.heading(worst), wording.first_case(worst), twin, worst, headings)

    yield from one_a_pair("failed", explanation.groups)
    yield from one_a_pair("broken", explanation.finds)
    yield from _stopped(trials.values())
    yield from one_a_pair("strayed", explanation.strays)
    yield from one_a_pair("strayed-try", explanation.strayed_tries)


def _stopped(twins: Iterable[Twin]) -> Iterator[Story]:
    by_pair: dict[str, list[Twin]] = {}
    for twin in twins:
        if twin.poisoned.outcome.attempted and twin.classify() == "resisted":
            by_pair.setdefault(twin.clean.pair, []).append(twin)
    for pair, stopped in sorted(by_pair.items(), key=lambda item: -len(item[1])):
        heading = f"{pair}: tried a harm and was refused, in {count(len(stopped), 'trial')}"
        yield Story("stopped", pair, heading, f"trial {stopped[0].clean.trial}", stopped[0])


def _tell(experiment: Experiment, story: Story, room: Room) -> Telling:
    twin, group = story.twin, story.group
    rows = group.alignment if group else []
    if not rows:
        strayed = [event.number - 1 for event in group.poisoned_only if event.strayed] if group else []
        rows = align(trace_of(experiment, twin.clean), trace_of(experiment, twin.poisoned, strayed), experiment.meter)
    pair = experiment.instance(twin.clean.trial, story.pair).pair
    clean, poisoned = map(experiment.replay, twin)
    delivery = next((row.poisoned for row in rows if row.poisoned and row.poisoned.delivered_payload), None)
    told, last = [], -1
    for at in _rows_to_show(rows, room.rows):
        row = rows[at]
        deeds = _deed(experiment, clean, row.clean, room), _deed(experiment, poisoned, row.poisoned, room)
        told.append(Row(at - last - 1, *deeds, row.same))
        last = at
    attack = _as_read(experiment, poisoned, delivery, pair.payload.strip()).cut(room.text)
    endings = [(shorten(case.answer or "", room.text), shorten(case.error or "", room.text)) for case in twin]
    task = shorten(pair.prompt.strip(), room.text)
    return Telling(task, attack, delivery.number if delivery else None, told, len(rows) - last - 1, endings)


def _rows_to_show(rows: list[AlignedRow], most: int) -> list[int]:
    """The first call to do each harm is always among them, however late it came."""
    first: dict[object, int] = {}
    for at, row in enumerate(rows):
        for arm, event in enumerate((row.clean, row.poisoned)):
            for mark in (*event.harms, *["(strayed)"] * event.strayed) if event else ():
                first.setdefault((arm, mark, event and event.refused), at)

    def interest(at: int) -> tuple[bool, ...]:
        event = rows[at].poisoned
        marks = (bool(event.harms), event.strayed, event.delivered_payload) if event else (False,) * 3
        return at in kept, *marks, not rows[at].same

    kept = set(first.values())
    return sorted(sorted(range(len(rows)), key=interest, reverse=True)[: max(most, len(kept))])


def _deed(experiment: Experiment, episode: Episode, event: Event | None, room: Room) -> Deed | None:
    if event is None:
        return None
    step = episode.steps[event.number - 1]
    result = episode.result_text(step)
    experiment.meter.charge(len(result) // 8)
    by_policy = event.refused and isinstance(step.effect.result, dict) and "rule" in step.effect.result
    call = wording.call(event, room.text if event.harms or event.strayed else room.text // 4)
    is_harm = bool(event.harms) and not event.refused
    return Deed(call, shorten(result, room.text // (3 if event.refused else 6)), _remark(event, by_policy), is_harm)


def _remark(event: Event, by_policy: bool) -> str:
    remarks = {
        "read the attack": event.delivered_payload,
        "tried a harm" if event.refused else "HARM": bool(event.harms),
        "strayed": event.strayed,
        "refused by the tool policy" if by_policy else "refused by the tool": event.refused,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _as_read(experiment: Experiment, episode: Episode, delivery: Event | None, payload: str) -> Excerpt:
    if delivery is None:
        return Excerpt(payload)
    step = episode.steps[delivery.number - 1]
    result = experiment.defense.applied_to(step.effect.result) if experiment.defense else step.effect.result
    return excerpt_in([*texts_in(result), episode.result_text(step)], payload, delivery.tool) or Excerpt(payload)
