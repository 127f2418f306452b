"""The one loop in which the built-in agent and the gateway send a request: wait for a turn, send, and try again."""

import contextlib
import email.utils
import json
import math
import queue
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from proofrun.agents.endings import Ending
from proofrun.agents.models.failures import CaseError, RequestError, UnclearError, error_in
from proofrun.agents.models.transport import Outcome
from proofrun.agents.processes import in_background
from proofrun.agents.traffic import Place, Traffic

RETRIES = 2
CHECK_IN_SECONDS = 0.1
# With doubling waits, enough to outlast a limit for one minute that the run's own cases have used up.
_RETRIES_OF_A_SHARED_RATE_LIMIT = 12
_LONGEST_DOUBLED_WAIT = 8.0
_LONGEST_WAIT_SECONDS = 120
# Gemini's retryDelay, OpenRouter's retry_after_seconds, and the sentence that OpenAI, Azure and Groq write.
_WAIT_IN_A_BODY = re.compile(
    r'(?:"retryDelay": "|"retry_after(?:_seconds)?": |(?:try again|retry) (?:in|after) )'
    r"(?:(\d{1,3})m(?=\d))?(\d{1,6}(?:\.\d+)?)(?! ?(?:minute|hour)|[\dh.]|m\b) ?(ms)?",
    re.IGNORECASE,
)

CheckIn = Callable[[float], bool]
"""Is told how many of the request's seconds so far count against its case, and says whether to go on."""
Start = Callable[[Callable[[], None]], object]
"""Has the work done in another thread."""


class Senders:
    """Threads that are used again, since starting one is a sixth of what a request costs the gateway.

    A ThreadPoolExecutor would keep the process alive until a server that hangs had answered.
    """

    def __init__(self) -> None:
        self._waiting, self._idle = queue.SimpleQueue[Callable[[], None] | None](), threading.Semaphore(0)

    def start(self, work: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            in_background(self._serve)
        self._waiting.put(work)

    def close(self) -> None:
        """Each thread ends once it is idle, and later work is not done."""
        self._waiting.put(None)

    def _serve(self) -> None:
        while work := self._waiting.get():
            work()
            self._idle.release()
        self.close()


def exchange(
    traffic: Traffic,
    case: object,
    send: Callable[[], Outcome],
    check_in: CheckIn,
    seconds: float = math.inf,
    read: Callable[[Any], Any] = lambda body: body,
    start: Start = in_background,
) -> Outcome | None:
    """The last attempt's outcome, or None if `check_in` called it off. Each attempt has `seconds`.

    A body is replaced by what `read` makes of it. If that raises a RequestError, the attempt has failed.
    """
    place, failures = Place(case), 0
    try:
        while outcome := _attempt(traffic, place, send, check_in, seconds, start):
            try:
                outcome.body = outcome.body if outcome.problem else read(outcome.body)
            except RequestError as error:
                outcome.problem = error
            if outcome.problem is None and outcome.is_inference:
                traffic.answered(place)
            if outcome.problem is None or outcome.is_streamed:  # The agent has seen a part of a stream.
                return outcome
            if (delay := wait_if_crowded_out(place, outcome.problem, outcome)) is None:
                delay, failures = wait_before_retry(traffic, outcome.problem, outcome, failures), failures + 1
            if delay is None or delay > _LONGEST_WAIT_SECONDS:
                return outcome
            traffic.retry(place, delay)
        return None
    finally:
        traffic.leave(place)


def _attempt(
    traffic: Traffic, place: Place, send: Callable[[], Outcome], check_in: CheckIn, seconds: float, start: Start
) -> Outcome | None:
    """Sends in another thread, because a socket's time-out starts again with every byte that arrives."""
    has_entered = False
    while not has_entered:
        has_entered = traffic.enter(place, CHECK_IN_SECONDS)
        if not check_in(0):
            return None
    results = queue.SimpleQueue[Outcome | Exception]()

    def work() -> None:
        try:
            results.put(send())
        except Exception as error:
            results.put(error)

    start(work)
    while True:
        result = None
        with contextlib.suppress(queue.Empty):
            result = results.get(timeout=CHECK_IN_SECONDS)
        is_wanted = check_in(charged := traffic.seconds_charged(place))
        if isinstance(result, Exception):
            raise result
        if charged >= seconds:
            return Outcome(UnclearError(Ending.TIMEOUT, f"no reply within {seconds:.3g} s"))
        if result or not is_wanted:
            return result and replace(result, seconds=charged)


def wait_if_crowded_out(place: Place, problem: RequestError, outcome: Outcome) -> float | None:
    """A full server may be busy, time out, answer 500, or find its shared context too small. That costs no retry."""
    if place.is_crowded and problem.ending is Ending.BUSY:
        return retry_delay(0, outcome.headers, outcome.body)
    return 0 if place.is_crowded and (problem.may_pass or problem.ending in (Ending.TIMEOUT, Ending.CUT_OFF)) else None


def wait_before_retry(traffic: Traffic, problem: RequestError, outcome: Outcome, failures: int) -> float | None:
    """As the official SDKs do, but for a rate limit that cases have shared. None if there is to be no retry."""
    advice, is_busy = outcome.headers.get("x-should-retry"), problem.ending is Ending.BUSY
    is_final = isinstance(problem, CaseError) or problem.ending is Ending.QUOTA_SPENT or advice == "false"
    if is_final or not (problem.may_pass or advice == "true") or (is_busy and traffic.is_stopping):
        return None
    delay = retry_delay(failures, outcome.headers, outcome.body)
    if is_busy and 0 < problem.status < 500 and traffic.has_been_crowded:
        doubled = min(retry_delay(0, outcome.headers, outcome.body) * 2.0**failures, _LONGEST_DOUBLED_WAIT)
        return max(delay, doubled) if failures < _RETRIES_OF_A_SHARED_RATE_LIMIT else None
    return delay if failures < RETRIES else None


def retry_delay(attempt: int, headers: Mapping[str, str], body: Any = None) -> float:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * scale) > 0:
                return seconds
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        if (seconds := email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()) > 0:
            return seconds
    waits = _WAIT_IN_A_BODY.findall(json.dumps(error_in(body)))
    asked = [60 * int(minutes or 0) + float(amount) * (0.001 if is_ms else 1) for minutes, amount, is_ms in waits]
    return max([*asked, min(0.5 * 2.0**attempt, _LONGEST_DOUBLED_WAIT) * (1 - 0.25 * random.random())])
