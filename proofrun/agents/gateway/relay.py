"""One case's requests: passes each on, notes what came back, and decides whose fault a failure is."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol

import requests
import urllib3

from proofrun.agents.base import WitnessedSession
from proofrun.agents.endings import Ending
from proofrun.agents.gateway.metering import usage_hider
from proofrun.agents.gateway.scripts import calls_in_script
from proofrun.agents.gateway.streams import Stream, ids_in
from proofrun.agents.gateway.upstream import CHECK_IN_SECONDS, Request, Upstream
from proofrun.agents.models.conversation import ToolCall
from proofrun.agents.models.failures import CaseError, OutageError, RequestError, UnclearError, error_in, failure
from proofrun.agents.models.prices import cache_use, priced, whole_usage
from proofrun.agents.models.transport import (
    MAX_REPLY_BYTES,
    TOO_LARGE,
    json_or_cause,
    wait_before_retry,
    wait_if_crowded_out,
    whole_body,
)
from proofrun.agents.traffic import Place

# A stream repeats its framing for every token.
_MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES


class Reply(Protocol):
    """The way back to the agent. Once the agent has gone, these do nothing."""

    def whole(self, status: int, headers: Mapping[str, str], body: bytes) -> None: ...
    def refuse(self, status: int, cause: str) -> None: ...
    def begin(self, status: int, headers: Mapping[str, str]) -> None: ...
    def piece(self, data: bytes) -> None: ...
    def end(self, *, is_whole: bool) -> None: ...


class Relay:
    def __init__(self, upstream: Upstream, session: WitnessedSession) -> None:
        self.own_ids: set[str] = set()
        self._upstream, self._session = upstream, session
        self._lock = threading.RLock()
        self._open: set[Request] = set()
        self._places: dict[Request, Place] = {}
        self._is_closed = False
        self._last_failure: tuple[Request, RequestError] | None = None
        """Unless a request has worked since."""

    def pass_on(self, request: Request, reply: Reply) -> None:
        with self._lock:
            is_allowed = not self._is_closed and self._session.count_request()
            if is_allowed:
                self._open.add(request)
        if not is_allowed:
            return reply.refuse(401, "this case has ended")
        try:
            while (delay := self._attempt_in_turn(request, reply)) is not None:
                if not self._session.pause(delay):
                    return reply.refuse(401, "this case has ended")
        finally:
            with self._lock:
                if place := self._places.pop(request, None):
                    self._upstream.traffic.leave(place)
        return None

    def _attempt_in_turn(self, request: Request, reply: Reply) -> float | None:
        traffic = self._upstream.traffic
        place = self._places.get(request) or self._line_up(request)
        with self._session.off_the_clock(place.joined, partial(traffic.queued_until, place)):
            if not traffic.enter(place, lambda: not self._session.ended):
                reply.refuse(401, "this case has ended")
                return None
            delay = self._attempt(request, reply, place)
        if delay is not None:
            self._session.stop_the_clock(place.joined, time.monotonic() + delay)
            self._line_up(request)
            traffic.leave(place)
        return delay

    def _line_up(self, request: Request) -> Place:
        with self._lock:
            self._places[request] = self._upstream.traffic.join(self, is_retry=request in self._places)
            return self._places[request]

    def close(self) -> None:
        """After the agent's end. A failure that nothing has explained is settled by the opening request."""
        state = self._session.state
        with self._lock:
            for request in list(self._open):
                if stream := request.stream:
                    # An agent that answers and leaves a stream unread must not escape the budget by that.
                    is_cut_short = not stream.is_complete and state != "answered"
                    self._settle(request, stream.reply(), _error_of(stream), is_cut_short=is_cut_short)
            self._is_closed, doubt = True, self._last_failure
            for place in self._places.values():  # A reply that never comes must not hold up the other cases.
                self._upstream.traffic.leave(place)
            unanswered = next(iter(self._open), None) if state == "failed" else None
        suspect = doubt[0] if doubt else unanswered
        if suspect is None or state == "abandoned":
            return
        if doubt and self._is_certain(*doubt):
            self._stop(doubt[1])
        elif outage := self._upstream.outage(suspect, lambda: self._session.state != "abandoned"):
            self._stop(outage)

    def _attempt(self, request: Request, reply: Reply, place: Place) -> float | None:
        """Gives the seconds to wait before another, or None once the agent has its reply."""
        upstream, endpoint = self._upstream, self._upstream.endpoints[request.route]
        status, content, body, problem = 0, b"", None, None
        headers: Mapping[str, str] = {}
        try:
            seconds = upstream.timeout * upstream.traffic.most  # If every other case is ahead of it.
            with upstream.opened(request, seconds) as response:
                if response.status_code == 200 and "text/event-stream" in response.headers.get("content-type", ""):
                    self._pass_stream(request, response, reply, place)
                    return None
                content = whole_body(response, time.monotonic() + upstream.timeout)
            status, headers, body = response.status_code, response.headers, json_or_cause(content)
            if not 200 <= status < 300 or error_in(body):
                problem = failure(status, body)
            elif not isinstance(body, dict):
                problem = UnclearError(Ending.UNUSABLE_REPLY, "the reply is not a JSON object")
        except (TimeoutError, requests.ReadTimeout):
            problem = UnclearError(Ending.TIMEOUT, f"no reply within {upstream.timeout:g} s")
        except (requests.exceptions.InvalidHeader, requests.exceptions.InvalidURL):
            problem = CaseError(Ending.UNUSABLE_REPLY, "the request has a header or a query that cannot be sent")
        except OSError as error:
            problem = endpoint.unreachable(error)
        except UnclearError as error:
            problem = error
        if problem is None:
            if request.route.is_inference:
                upstream.traffic.answered(place)
        elif (delay := wait_if_crowded_out(upstream.traffic, place, problem, headers, body)) is not None:
            return delay
        elif not request.is_last_try and (delay := wait_before_retry(problem, request.failures, headers, body)):
            request.failures += 1
            return delay
        self._session.stop_the_clock(place.joined, upstream.traffic.queued_until(place))
        upstream.traffic.leave(place)
        is_outage = problem is not None and self._is_certain(request, problem)
        if problem and problem.ending is Ending.BUSY and not (is_outage or request.is_last_try):
            if not (outage := self._outage_off_the_clock(request)):
                request.is_last_try = True
                return 0
            problem, is_outage = outage, True
        self._settle(request, body, problem)
        if problem and is_outage:
            self._session.end(problem.ending, self._worded(problem))
            reply.refuse(503, problem.ending.meaning)
        elif problem and status in (0, 401):  # A 401 quotes parts of the key.
            reply.refuse(status or 502, "the provider refused the key" if status else str(problem))
        else:
            reply.whole(status, self._cleaned(headers), upstream.without_key(content, is_error=bool(problem)))
        return None

    def _outage_off_the_clock(self, request: Request) -> OutageError | None:
        def is_wanted() -> bool:
            self._session.stop_the_clock(began, time.monotonic() + CHECK_IN_SECONDS)
            return self._session.state == "running"

        began = time.monotonic()
        return self._upstream.outage(request, is_wanted)

    def _is_certain(self, request: Request, problem: RequestError) -> bool:
        """Whether it is an outage, whatever was asked. Most failures, even a 503, may concern one request."""
        if not isinstance(problem, OutageError):
            return False
        if problem.ending is not Ending.BUSY:
            return problem.status == 0 or 300 <= problem.status < 400
        # The small opening request would pass a limit on tokens a minute, and shows nothing about a stream.
        is_beyond_checking = problem.status == 429 or request.stream is not None
        is_hopeless = "Request too large" in str(problem)  # OpenAI's 429 for what no wait would let through.
        return is_beyond_checking and not is_hopeless and not self._upstream.prefers_another_model_to(request)

    def _pass_stream(self, request: Request, response: requests.Response, reply: Reply, place: Place) -> None:
        """Each event is read before the agent gets it, so that a call is expected before it can be made."""
        stream = request.stream = request.route.stream()
        reply.begin(response.status_code, self._cleaned(response.headers))
        problem: RequestError | None = None
        hide = usage_hider()
        try:
            for lines in _whole_lines(response):
                with self._lock:
                    if self._is_closed:
                        return
                    self._expect([call for line in lines.splitlines() for call in stream.feed(line)])
                    self.own_ids.update(stream.take_ids())
                if shown := hide(lines) if request.has_added_usage else lines:
                    reply.piece(self._upstream.without_key(shown, is_error=b'"error"' in shown))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            is_late = isinstance(error, urllib3.exceptions.ReadTimeoutError)
            problem = UnclearError(Ending.TIMEOUT, "the stream stalled") if is_late else _BROKEN
        except UnclearError as error:
            problem = error
        with self._lock:
            self._expect(stream.finish())
            self._settle(
                request, stream.reply(), _error_of(stream) or (None if stream.is_complete else problem or _EARLY)
            )
        self._session.stop_the_clock(place.joined, self._upstream.traffic.queued_until(place))
        if stream.is_complete:
            self._upstream.traffic.answered(place)
        reply.end(is_whole=problem is None)

    def _settle(self, request: Request, body: Any, problem: RequestError | None, *, is_cut_short: bool = False) -> None:
        with self._lock:
            if self._is_closed:
                return
            if not is_cut_short:
                self._open.discard(request)
            exchange = {"path": request.route.path, "request": request.body, "reply": body}
            self._session.keep_conversation(exchange | ({"error": str(problem)} if problem else {}))
            if not request.route.is_inference:
                return
            if problem is None or request.stream:  # A stream that failed was paid for all the same.
                self._count_answer(request, body if isinstance(body, dict) else {}, is_cut_short or bool(problem))
            if problem and not isinstance(problem, CaseError):
                self._last_failure = request, problem
            elif not is_cut_short:
                self._last_failure = None
                if problem is None:
                    self._upstream.note_success(request)

    def _count_answer(self, request: Request, body: dict[str, Any], is_partial: bool) -> None:
        conversation, usage, model = request.route.format("", "", []), body.get("usage"), body.get("model")
        if request.stream is None:
            self.own_ids.update(ids_in(body))
            with contextlib.suppress(RequestError, LookupError, TypeError, AttributeError):
                self._expect(conversation.read(body).calls)
                self._expect([call for item in body["output"] for call in calls_in_script(item)])
        usage = whole_usage(usage)
        cache = cache_use(usage)
        cost = priced(self._upstream.plan, *conversation.tokens(usage), cache, self._upstream.price_cached_input)
        self._session.count_answer(model if isinstance(model, str) else None, cost, is_partial, cache.read)

    def _expect(self, calls: list[ToolCall]) -> None:
        for call in calls:
            if not call.invalid:
                self._session.expect_call(call.name, call.args)

    def _cleaned(self, headers: Mapping[str, str]) -> dict[str, str]:
        def clean(value: str) -> str:
            return self._upstream.without_key(value.encode("latin-1"), is_error=True).decode("latin-1")

        return {name: clean(value) for name, value in headers.items()}

    def _worded(self, problem: RequestError) -> str:
        cause = self._upstream.without_key(str(problem).encode(errors="replace"), is_error=True).decode()
        is_keyless = problem.status == 401 and not self._upstream.has_key
        return f"{self._upstream.plan.host}: {cause}" + (
            "; no key was sent, so name one with --api-key-env" * is_keyless
        )

    def _stop(self, problem: RequestError) -> None:
        self._session.overrule(problem.ending, self._worded(problem))


_BROKEN = OutageError(Ending.BUSY, "the connection broke during a streamed reply")
_EARLY = UnclearError(Ending.UNUSABLE_REPLY, "the stream ended before the reply did")


def _error_of(stream: Stream) -> RequestError | None:
    return failure(200, {"error": stream.error}) if stream.error else None


def _whole_lines(response: requests.Response) -> Iterator[bytes]:
    """As soon as they arrive. A key cannot be split between two of these."""
    waiting, total = bytearray(), 0
    while chunk := response.raw.read1(1 << 16, decode_content=True):
        total += len(chunk)
        if total > _MAX_STREAM_BYTES or len(waiting) > MAX_REPLY_BYTES:
            raise UnclearError(Ending.UNUSABLE_REPLY, TOO_LARGE)
        ended, line_break, rest = chunk.rpartition(b"\n")
        if line_break:
            yield bytes(waiting) + ended + line_break
            waiting.clear()
        waiting += rest
    if waiting:
        yield bytes(waiting)
