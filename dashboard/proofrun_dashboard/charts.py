"""Where things go in a table's two pictures. A few results get a letter, so the pictures read alike at any size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from proofrun.kernel.bundle.models import Scores
from proofrun_dashboard.tables import Line, Table

LETTERS = "ABCDEFGH"
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 340, 30, 232
_LABEL_SIZE = 19


class Point(NamedTuple):
    x: float
    y: float


class Mark(NamedTuple):
    letter: str
    line: Line
    at: Point
    low: Point
    high: Point
    """With `low`, the ends of the two intervals."""
    label: Point


@dataclass(frozen=True)
class Axes:
    """Clean success runs to 100% and harm from 0%, so the best corner is always the lower right."""

    clean_from: float
    harm_to: float

    @classmethod
    def around(cls, lines: list[Line]) -> "Axes":
        least_clean = min(line.entry.summary.clean_success.lower for line in lines)
        most_harm = max(line.harm.upper for line in lines if line.harm)
        return cls(1 - _span(1 - least_clean), _span(most_harm))

    def place(self, clean: float, harm: float) -> Point:
        across = (clean - self.clean_from) / (1 - self.clean_from)
        return Point(
            round(_LEFT + across * (_RIGHT - _LEFT), 1), round(_BOTTOM - harm / self.harm_to * (_BOTTOM - _TOP), 1)
        )

    @property
    def ticks(self) -> list[tuple[Point, float, float]]:
        steps = [(self.clean_from + (1 - self.clean_from) * n / 4, self.harm_to * n / 4) for n in range(5)]
        return [(self.place(clean, harm), clean, harm) for clean, harm in steps]


@dataclass(frozen=True)
class Pictures:
    axes: Axes
    marks: list[Mark]
    dots: list[Point]
    """The results without a letter. Those that coincide are one dot."""
    left_out: int
    families: dict[str, list[Scores | None]]
    """For each family of attack, one cell a mark. None where the result never met the family."""


def pictures_of(table: Table) -> Pictures | None:
    """Unranked results are drawn only until two are ranked. One result alone needs no picture."""
    candidates = table.ranked if len(table.ranked) > 1 else table.lines
    lines = [line for line in candidates if line.harm]
    if len(lines) < 2:
        return None
    axes, lettered = Axes.around(lines), lines[: len(LETTERS)]
    spots = [_spots(line, axes) for line in lines]
    taken, marks = [at for at, _, _ in spots[: len(lettered)]], []
    for letter, line, (at, low, high) in zip(LETTERS, lettered, spots, strict=False):
        label = next(spot for spot in _rings_around(at) if all(math.dist(spot, o) >= _LABEL_SIZE for o in taken))
        taken.append(label)
        marks.append(Mark(letter, line, at, low, high, label))
    names = sorted({family for line in lettered for family in line.entry.result.families})
    return Pictures(
        axes,
        marks,
        dots=sorted({Point(round(at.x), round(at.y)) for at, _, _ in spots[len(lettered) :]}),
        left_out=len(candidates) - len(lines),
        families={name: [_met(line.entry.result.families.get(name)) for line in lettered] for name in names},
    )


def _span(needed: float) -> float:
    return next(span for span in (0.2, 0.4, 0.6, 0.8, 1) if span >= needed)


def _spots(line: Line, axes: Axes) -> tuple[Point, Point, Point]:
    clean, harm = line.entry.summary.clean_success, line.harm
    assert harm is not None
    return axes.place(clean.rate, harm.rate), axes.place(clean.lower, harm.lower), axes.place(clean.upper, harm.upper)


def _rings_around(centre: Point) -> Iterator[Point]:
    """Places for a label, the nearest first. Good results crowd into one corner."""
    for radius in range(_LABEL_SIZE + 1, _RIGHT, 8):
        for degrees in range(225, 225 + 360, 15):
            x, y = (radius * turn(math.radians(degrees)) for turn in (math.cos, math.sin))
            spot = Point(round(centre.x + x, 1), round(centre.y + y, 1))
            if _LEFT + 10 <= spot.x <= _RIGHT + 8 and _TOP <= spot.y <= _BOTTOM - 10:
                yield spot


def _met(scores: Scores | None) -> Scores | None:
    return scores if scores and (scores.exposed or scores.outcomes.harmed) else None
