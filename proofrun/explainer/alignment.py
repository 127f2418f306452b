"""Sets a clean and a poisoned trace side by side."""

import difflib
from itertools import zip_longest

from proofrun.explainer.report import AlignedRow
from proofrun.explainer.traces import Trace
from proofrun.kernel.work import UNLIMITED, Meter

_STEPS_A_ROW = 30


class Matcher(difflib.SequenceMatcher[str]):
    """Gives difflib's own matches, by substring search. Its own search takes cubic time on calls that repeat."""

    def __init__(self, left: list[str], right: list[str], meter: Meter) -> None:
        letters = {item: chr(number) for number, item in enumerate(dict.fromkeys(left + right))}
        self._left, self._right = ("".join(map(letters.__getitem__, side)) for side in (left, right))
        self._meter = meter
        super().__init__(None, self._left, self._right, autojunk=False)

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        left, right = self._left[alo:ahi], self._right[blo:bhi]
        self._meter.charge(len(left) * (1 + len(right) // 200))
        best = size = start = 0
        while start + size < len(left):
            if left[start : start + size + 1] in right:
                best, size = start, size + 1
            else:
                start += 1
        return difflib.Match(alo + best, blo + right.find(left[best : best + size]), size)


def align(clean: Trace, poisoned: Trace, meter: Meter = UNLIMITED) -> list[AlignedRow]:
    left, right = ([action.essence for action in trace.actions] for trace in (clean, poisoned))
    rows = []
    for tag, left_start, left_end, right_start, right_end in Matcher(left, right, meter).get_opcodes():
        for a, b in zip_longest(range(left_start, left_end), range(right_start, right_end)):
            events = None if a is None else clean.event(a), None if b is None else poisoned.event(b)
            rows.append(AlignedRow(clean=events[0], poisoned=events[1], same=tag == "equal"))
    meter.charge(_STEPS_A_ROW * len(rows))
    meter.keep(_STEPS_A_ROW * len(rows))
    return rows
