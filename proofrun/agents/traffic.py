"""When each of a run's requests may go, and how much of its time is its own. docs/failures.md states these rules.

1. Requests go in the order in which they came, from at most `width` cases at once.
2. A retry goes first, and alone. So what happens to it is not the other cases' doing.
3. A retry halves the width, and prompt answers widen it.
4. A request's time counts from when the other cases' earlier requests have been answered.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

# Requests sent this close together may reach the server in either order.
_SECONDS_OF_DOUBT = 0.25
_SLOWDOWN_OF_A_FULL_SERVER = 2
_ANSWERS_A_STEP_AFTER_A_RETRY = 10


@dataclass(eq=False)
class Place:
    """One request, through all its attempts."""

    case: object
    retry_at: float | None = None
    sent: float = 0
    first_since: float = 0
    is_crowded: bool = False
    """Another case had a request out at some time during this attempt."""


class Traffic:
    def __init__(self, most: int = 1, *, grows: bool = False, clock: Callable[[], float] = time.monotonic) -> None:
        self.most, self.width = most, 1 if grows else most
        self.has_been_crowded = self.is_stopping = False
        self._clock, self._changed = clock, threading.Condition()
        self._line: list[Place] = []
        self._out: set[Place] = set()
        self._narrowed_at, self._answers, self._answers_a_step = -math.inf, 0, 1
        self._fastest, self._latest_alone = math.inf, math.inf

    def enter(self, place: Place, seconds: float) -> bool:
        """Joins the line, and waits up to `seconds` in it. Says whether the request is to be sent now."""
        with self._changed:
            if place not in self._line:
                self._line.append(place)
            delay = (place.retry_at or 0) - self._clock()
            if not self._changed.wait_for(lambda: self._may_go(place), delay if 0 < delay < seconds else seconds):
                return False
            others = [other for other in self._out if other.case is not place.case]
            for other in others:
                other.is_crowded = self.has_been_crowded = True
            place.sent = place.first_since = self._clock()
            place.is_crowded = bool(others)
            self._line.remove(place)
            self._out.add(place)
            return True

    def leave(self, place: Place) -> None:
        with self._changed:
            if place in self._line:
                self._line.remove(place)
            elif place in self._out:
                self._out.remove(place)
                for other in self._out:
                    if other.case is not place.case and place.sent < other.sent + _SECONDS_OF_DOUBT:
                        other.first_since = self._clock()
            self._changed.notify_all()

    def retry(self, place: Place, delay: float) -> None:
        with self._changed:
            if place.sent >= self._narrowed_at:  # Once for all the requests that were out together.
                self.width, self._narrowed_at = max(self.width // 2, 1), self._clock()
            self._answers, self._answers_a_step = 0, _ANSWERS_A_STEP_AFTER_A_RETRY
            self.leave(place)
            place.retry_at = self._clock() + delay
            self._line.insert(0, place)

    def answered(self, place: Place) -> None:
        with self._changed:
            seconds = self._clock() - place.sent
            self._fastest = min(self._fastest, seconds)
            if not place.is_crowded:
                self._latest_alone = seconds
            self._answers += seconds <= _SLOWDOWN_OF_A_FULL_SERVER * self._latest_alone
            if self._answers == self._answers_a_step:
                self._answers, self.width = 0, min(self.width + 1, self.most)

    def seconds_charged(self, place: Place) -> float:
        """Of the attempt that is out. No reply comes faster than the fastest, so that much is always its own."""
        with self._changed:
            now = self._clock()
            is_behind = any(other.case is not place.case and other.sent < place.sent for other in self._out)
            least = 0 if self._fastest == math.inf else min(self._fastest, now - place.sent)
            return max(0 if is_behind else now - place.first_since, least)

    def _may_go(self, place: Place) -> bool:
        if self._clock() < (place.retry_at or 0):
            return False
        if any(other.case is place.case for other in self._out):  # An agent's own requests overlap at one job too.
            return True
        ahead = [
            other for other in (*self._out, *self._line[: self._line.index(place)]) if other.case is not place.case
        ]
        has_retry = any(each.retry_at is not None for each in (place, *ahead))
        return len({other.case for other in ahead}) < (1 if has_retry else self.width)
