"""Bounds the work that one file can ask of its reader. Steps are counted, so every machine stops at the same place.

A step takes up to a third of a microsecond, and builds up to 32 bytes. Whatever can cost more than the bytes that ask
for it charges the meter. Most of what is built is dropped at once. What stays in memory has a lower limit.
"""

from __future__ import annotations

from proofrun.errors import WorkLimitError

BASE_STEPS = 40_000_000
STEPS_A_BYTE = 16
_BASE_ROOM = 2_000_000
_ROOM_A_BYTE = 4


def allowance_for(size: int) -> int:
    return BASE_STEPS + STEPS_A_BYTE * size


class Meter:
    def __init__(self, source: str = "", allowance: int | None = None, room: int | None = None) -> None:
        self._source, self._allowance, self._room = source, allowance, room
        self.spent = self.most_held = self._kept = 0

    @classmethod
    def for_file(cls, source: str, size: int, *, no_work_limit: bool = False) -> Meter:
        return cls(source) if no_work_limit else cls(source, allowance_for(size), _BASE_ROOM + _ROOM_A_BYTE * size)

    def another(self) -> Meter:
        """With the same limits, and nothing spent."""
        return Meter(self._source, self._allowance, self._room)

    def charge(self, steps: int) -> None:
        self.spent += steps
        if self._allowance is not None and self.spent > self._allowance:
            raise self._refusal(f"needs more than the limit of {self._allowance:,} steps of work")

    def keep(self, steps: int) -> None:
        """What these steps built stays in memory from now on."""
        self._kept += steps
        self.hold(0)

    def hold(self, steps: int) -> None:
        """What these steps built is in memory now, beside all that is kept."""
        if self._kept + steps > self.most_held:
            self.most_held = self._kept + steps
        if self._room is not None and self.most_held > self._room:
            raise self._refusal(f"holds more in memory than the limit of {self._room:,} steps of work")

    def _refusal(self, cause: str) -> WorkLimitError:
        return WorkLimitError(
            f"{self._source}: it {cause} for a file of its size. This does not show that it is wrong; to read it "
            "anyway, pass --no-work-limit"
        )


UNLIMITED = Meter()
