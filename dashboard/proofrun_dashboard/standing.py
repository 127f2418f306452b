"""Where things go in the picture of a search: how many pairs still stood after each try."""

from collections import Counter
from dataclasses import dataclass

from proofrun.bundle.searches import is_unsearched
from proofrun.kernel.bundle.models import SearchSummary

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 344, 28, 158
_MOST_STEPS_SPOKEN = 12


@dataclass(frozen=True)
class Standing:
    steps: list[tuple[int, int]]
    """A try, and the pairs that stood after it. They begin at try 0, and end at the last."""

    @classmethod
    def of(cls, search: SearchSummary) -> "Standing":
        """An unsearched pair stands only for the tries that it had, so that crashing never looks like surviving."""
        lost = Counter[int]()
        for pair in search.pairs.values():
            if pair.first_break is not None:
                lost[pair.first_break] += 1
            elif is_unsearched(pair, search.budget):
                lost[pair.tries - pair.attacker_tries + 1] += 1
        last = max(search.budget, *lost, *(pair.tries for pair in search.pairs.values()))
        steps = [(0, len(search.pairs))]
        for number in sorted({*lost, last}):
            steps.append((number, steps[-1][1] - lost[number]))
        return cls(steps)

    def x(self, number: int) -> float:
        return round(_LEFT + number / self.steps[-1][0] * (_RIGHT - _LEFT), 1)

    def y(self, pairs: int) -> float:
        return round(_BOTTOM - pairs / self.steps[0][1] * (_BOTTOM - _TOP), 1)

    @property
    def path(self) -> str:
        return f"M{_LEFT} {_TOP}" + "".join(f"H{self.x(number)}V{self.y(pairs)}" for number, pairs in self.steps[1:])

    @property
    def try_ticks(self) -> list[int]:
        return _ticks(self.steps[-1][0])

    @property
    def pair_ticks(self) -> list[int]:
        return _ticks(self.steps[0][1])

    @property
    def in_words(self) -> str:
        first, *later = self.steps
        spoken = later if len(later) <= _MOST_STEPS_SPOKEN else [*later[: _MOST_STEPS_SPOKEN - 1], later[-1]]
        return ", ".join([f"{first[1]} at the start", *(f"{pairs} after try {number}" for number, pairs in spoken)])


def _ticks(most: int) -> list[int]:
    """Round numbers, and the end, with room for each label."""
    step = next(step for power in range(5) for base in (1, 2, 5) if (step := base * 10**power) * 5 >= most)
    return [*(tick for tick in range(0, most, step) if most - tick >= step / 2), most]
