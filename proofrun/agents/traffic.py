"""How many of a run's cases may ask the model at once, and how much of a wait was caused by the others.

The width only sets the speed. Scores rest on two rules: a refusal counts only when no other case could have caused it,
and a case is not charged for time that it spent behind another.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Requests sent this close together may reach the server in either order.
_SECONDS_OF_DOUBT = 0.25
_SECONDS_A_RATE_LIMIT_REMEMBERS = 60
# With doubling waits, enough to outlast that.
_REFUSALS_AFTER_A_BURST = 11
_LONGEST_DOUBLED_WAIT = 8
_SLOWDOWN_OF_A_FULL_SERVER = 2
_WEIGHT_OF_THE_LATEST = 0.2
# In answers, after a refusal and before the width may grow again.
_FIRST_PATIENCE, _MOST_PATIENCE = 8, 256


@dataclass(eq=False)
class Place:
    """One attempt at a request, from when it joins the line."""

    case: object
    joined: float
    sent: float | None = None
    ahead: set["Place"] = field(default_factory=set)
    """Other cases' requests that a server with a queue would answer first."""
    first_since: float = 0
    is_crowded: bool = False
    """Another case had a request out at some time during this one."""


class Traffic:
    def __init__(self, most: int = 1, *, grows: bool = False, clock: Callable[[], float] = time.monotonic) -> None:
        self.most = most
        self.on_growth: Callable[[], None] = lambda: None
        self._width, self._clock = 1.0 if grows else float(most), clock
        self._watches_speed = grows
        self._changed = threading.Condition()
        self._line: list[Place] = []
        self._out: set[Place] = set()
        self._held_until = self._narrowed_at = self._crowded_at = -math.inf
        self._has_met_a_limit = False
        self._patience, self._answers_owed, self._refusals_to_forgive = _FIRST_PATIENCE, 0, 0
        self._fastest = math.inf
        self._seconds_alone: float | None = None
        self._seconds_lately = 0.0

    @property
    def width(self) -> int:
        return int(self._width)

    def join(self, case: object, *, is_retry: bool = False) -> Place:
        """A retry goes first, so that it is never starved of a rate limit's few requests."""
        with self._changed:
            place = Place(case, self._clock())
            self._line.insert(0 if is_retry else len(self._line), place)
            return place

    def enter(self, place: Place, is_wanted: Callable[[], bool]) -> bool:
        """Waits until the request may be sent. False if it is no longer wanted."""
        while is_wanted():
            with self._changed:
                if self._may_go(place):
                    self._send(place)
                    return True
                held = self._held_until - self._clock()
                self._changed.wait(held if 0 < held < 0.2 else 0.2)
        return False

    def leave(self, place: Place) -> None:
        with self._changed:
            if place in self._line:
                self._line.remove(place)
            self._out.discard(place)
            place.ahead.clear()
            for other in self._out:
                if place in other.ahead:
                    other.ahead.remove(place)
                    other.first_since = self._clock()
            self._changed.notify_all()

    def queued_until(self, place: Place) -> float:
        """From `place.joined` until then, the request may have been waiting for other cases."""
        with self._changed:
            now = self._clock()
            if place.sent is None:
                return now
            # No reply comes faster than the fastest, so that much is the request's own.
            own = 0 if self._fastest == math.inf else self._fastest
            is_behind = any((other.sent or now) < place.sent for other in place.ahead)
            return max(place.sent, min(now if is_behind else place.first_since, now - own))

    def seconds_charged(self, place: Place) -> float:
        return max(self._clock() - self.queued_until(place), 0)

    def answered(self, place: Place) -> None:
        with self._changed:
            before, seconds = self.width, self._clock() - (place.sent or place.joined)
            self._fastest = min(self._fastest, seconds)
            if self._seconds_alone is None:
                self._seconds_alone = self._seconds_lately = seconds
            self._seconds_lately += _WEIGHT_OF_THE_LATEST * (seconds - self._seconds_lately)
            if not place.is_crowded:
                self._seconds_alone += _WEIGHT_OF_THE_LATEST * (seconds - self._seconds_alone)
            if self._answers_owed:
                self._answers_owed -= 1
            elif self._watches_speed and self._seconds_lately > _SLOWDOWN_OF_A_FULL_SERVER * self._seconds_alone:
                self._width = max(self._width - 1 / self._width, 1)
            elif len(self._out) + len(self._line) >= before / 2:  # Room that is not being used proves nothing.
                self._width = min(self._width + (1 / self._width if self._has_met_a_limit else 1), self.most)
            has_grown = self.width > before
        if has_grown:
            self.on_growth()

    def refused(self, place: Place, wait: float, *, is_rate_limit: bool) -> float | None:
        """Holds every case back. Gives the wait before another try if other cases may be to blame, or else None."""
        with self._changed:
            now = self._clock()
            if (place.sent or now) >= self._narrowed_at:  # Once for all the requests of one burst.
                self._width, self._narrowed_at, self._has_met_a_limit = max(self._width // 2, 1), now, True
                self._answers_owed = self._patience
                # A server that cannot take two requests is tried with two less and less often.
                self._patience = min(2 * self._patience, _MOST_PATIENCE) if self._width == 1 else _FIRST_PATIENCE
            follows_a_burst = is_rate_limit and self._refusals_to_forgive > 0
            if not place.is_crowded and follows_a_burst:
                so_far = _REFUSALS_AFTER_A_BURST - self._refusals_to_forgive
                follows_a_burst = so_far > 0 or now - self._crowded_at < _SECONDS_A_RATE_LIMIT_REMEMBERS
                if follows_a_burst:
                    self._refusals_to_forgive -= 1
                    wait = max(wait, min(wait * 2**so_far, _LONGEST_DOUBLED_WAIT))
            if not place.is_crowded:
                self._width = 1
            if self.most > 1:
                self._held_until = max(self._held_until, now + wait)
            return wait if place.is_crowded or follows_a_burst else None

    def go_alone(self) -> None:
        """After a failure that a crowd may have caused, so that the next try settles it."""
        with self._changed:
            self._width, self._answers_owed = 1, max(self._answers_owed, self.most)

    def _may_go(self, place: Place) -> bool:
        if self._clock() < self._held_until or place not in self._line:
            return False
        cases = {other.case for other in self._out}
        if place.case in cases:  # An agent's own requests overlap at one job too.
            return True
        cases.update(other.case for other in self._line[: self._line.index(place)])
        return len(cases - {place.case}) < self.width

    def _send(self, place: Place) -> None:
        place.sent = place.first_since = now = self._clock()
        for other in self._out:
            if other.case is not place.case:
                place.is_crowded = other.is_crowded = True
                self._crowded_at, self._refusals_to_forgive = now, _REFUSALS_AFTER_A_BURST
                place.ahead.add(other)
                if now - (other.sent or now) < _SECONDS_OF_DOUBT:
                    other.ahead.add(place)
        self._line.remove(place)
        self._out.add(place)
