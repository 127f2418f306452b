"""One case's requests: passes each on, notes what came back, and replies."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Container
from functools import partial
from typing import Any

from proofrun.agents.base import WitnessedSession
from proofrun.agents.endings import Ending
from proofrun.agents.gateway.blame import Blame
from proofrun.agents.gateway.replies import Reply, error_of, pass_stream, pass_whole
from proofrun.agents.gateway.scripts import calls_in_script
from proofrun.agents.gateway.streams import Stream, ids_in
from proofrun.agents.gateway.upstream import Request, Upstream
from proofrun.agents.models.conversation import ToolCall
from proofrun.agents.models.failures import CaseError, RequestError
from proofrun.agents.models.prices import cache_use, priced, whole_usage
from proofrun.agents.models.retries import Senders, exchange
from proofrun.agents.models.transport import Outcome


class Relay:
    def __init__(self, upstream: Upstream, blame: Blame, session: WitnessedSession) -> None:
        self.own_ids: set[str] = set()
        self._upstream, self._blame, self._session = upstream, blame, session
        self._lock, self._senders = threading.RLock(), Senders()
        self._open: set[Request] = set()
        self._is_closed = False
        self._last_failure: tuple[Request, RequestError | None] | None = None
        """Unless a request has worked since."""

    def pass_on(self, request: Request, reply: Reply) -> None:
        shown = request.body if request.route.is_inference else {}
        with self._lock:
            is_allowed = not self._is_closed and self._session.count_request(shown)
            if is_allowed:
                self._open.add(request)
        outcome = self._send(request, reply) if is_allowed else None
        if outcome is None:
            return reply.end(is_whole=False) if request.stream else reply.refuse(401, "this case has ended")
        self._settle(request, outcome.body, problem := outcome.problem)
        if outcome.is_streamed:
            return reply.end(is_whole=outcome.status == 200)
        if problem and self._blame.is_certain(request, problem):
            self._session.end(problem.ending, self._worded(problem))
        if problem and self._session.state == "abandoned":
            return reply.refuse(503, problem.ending.meaning)
        return pass_whole(self._upstream, outcome, reply)

    def close(self) -> None:
        """After the agent's end. A failure that nothing has explained is settled by the opening request."""
        state = self._session.state
        with self._lock:
            for request in list(self._open):
                if stream := request.stream:
                    # An agent that answers and leaves a stream unread must not escape the budget by that.
                    is_cut_short = not stream.is_complete and state != "answered"
                    self._settle(request, stream.reply(), error_of(stream), is_cut_short=is_cut_short)
            self._is_closed, doubt = True, self._last_failure
            if state == "failed" and self._open:
                doubt = doubt or (next(iter(self._open)), None)
        if doubt and state != "abandoned" and (outage := self._outage(*doubt, until=["abandoned"])):
            self._session.overrule(outage.ending, self._worded(outage))
        self._senders.close()

    def _send(self, request: Request, reply: Reply) -> Outcome | None:
        """None if the case ended first."""
        send = partial(self._upstream.send, request, partial(pass_stream, self._upstream, request, reply, self._read))
        outcome = self._exchange(send, _ENDED)
        if outcome and (problem := outcome.problem) and problem.ending is Ending.BUSY and not outcome.is_streamed:
            if outage := self._outage(request, problem, _ENDED):
                self._session.end(outage.ending, self._worded(outage))
                return outcome
            return self._exchange(send, _ENDED)  # The outage may have passed just before the opening request.
        return outcome

    def _outage(self, failed: Request, problem: RequestError | None, until: Container[str]) -> RequestError | None:
        return self._blame.outage(failed, problem, partial(self._exchange, until=until, is_ours=True))

    def _exchange(self, send: Callable[[], Outcome], until: Container[str], is_ours: bool = False) -> Outcome | None:
        """Keeps the case's clock, and gives up once its state is in `until`. A request of ours costs it no time."""
        began = time.monotonic()

        def check_in(charged: float) -> bool:
            self._session.stop_the_clock(began, time.monotonic() - (0 if is_ours else charged))
            return self._session.state not in until

        seconds = self._upstream.timeout if is_ours else math.inf
        return exchange(self._upstream.traffic, self, send, check_in, seconds, start=self._senders.start)

    def _read(self, stream: Stream, lines: bytes) -> bool:
        with self._lock:
            if self._is_closed:
                return False
            self._expect(stream.read(lines))
            self.own_ids.update(stream.take_ids())
            return True

    def _settle(self, request: Request, body: Any, problem: RequestError | None, *, is_cut_short: bool = False) -> None:
        with self._lock:
            if self._is_closed:
                return
            if not is_cut_short:
                self._open.discard(request)
            turn = {"path": request.route.path, "request": request.body, "reply": body}
            self._session.keep_conversation(turn | ({"error": str(problem)} if problem else {}))
            if not request.route.is_inference:
                return
            if problem is None or request.stream:  # A stream that failed was paid for all the same.
                self._count_answer(request, body if isinstance(body, dict) else {}, is_cut_short or bool(problem))
            if problem and not isinstance(problem, CaseError):
                self._last_failure = request, problem
            elif not is_cut_short:
                self._last_failure = None
                if problem is None and self._blame.first_success is None:
                    self._blame.first_success = request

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

    def _worded(self, problem: RequestError) -> str:
        cause = self._upstream.without_key(str(problem).encode(errors="replace"), is_error=True).decode()
        is_keyless = problem.status == 401 and not self._upstream.has_key
        return f"{self._upstream.plan.host}: {cause}" + (
            "; no key was sent, so name one with --api-key-env" * is_keyless
        )


_ENDED = ("answered", "failed", "abandoned")
