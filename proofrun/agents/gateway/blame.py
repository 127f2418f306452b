"""Whether a failure behind the gateway is an outage. An agent must not be able to stop a run by what it asks."""

import json
import re
from collections.abc import Callable
from functools import partial

from proofrun.agents.endings import Ending
from proofrun.agents.gateway.upstream import Request, Route, Upstream
from proofrun.agents.models.conversation import Json
from proofrun.agents.models.failures import CaseError, OutageError, RequestError, outage_of
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.transport import Outcome

_MODEL_NAME = re.compile(r"[\w./:@+-]{1,200}", re.ASCII)

Exchange = Callable[[Callable[[], Outcome]], Outcome | None]
"""Sends for a case, with retries. None if the case no longer cares."""


class Blame:
    def __init__(self, upstream: Upstream, first_task: Json, answered_before: str | None) -> None:
        """`answered_before` is a model that answered before this run was resumed, by the name that it gave."""
        self._upstream, self._first_task, self._answered_before = upstream, first_task, answered_before
        self.first_success: Request | None = None

    def is_certain(self, request: Request, problem: RequestError) -> bool:
        """Whether it is an outage, whatever was asked. Most failures, even a 503, may concern one request."""
        if not isinstance(problem, OutageError):
            return False
        if problem.ending is not Ending.BUSY:
            return problem.status == 0 or 300 <= problem.status < 400
        # The small opening request would pass a limit on tokens a minute, and shows nothing about a stream.
        is_beyond_checking = problem.status == 429 or request.stream is not None
        is_hopeless = "Request too large" in str(problem)  # OpenAI's 429 for what no wait would let through.
        return is_beyond_checking and not is_hopeless and (self.first_success or request).model == request.model

    def outage(self, failed: Request, problem: RequestError | None, exchange: Exchange) -> RequestError | None:
        """If in doubt, sends the opening request, which the agent did not write, to a model that has worked."""
        if problem and self.is_certain(failed, problem):
            return problem

        def failure_of(send: Callable[[], Outcome]) -> RequestError | None:
            error = outcome.problem if (outcome := exchange(send)) else None
            return None if isinstance(error, CaseError) else error  # A verdict shows that the endpoint works too.

        known = self.first_success
        route, model = (known or failed).route, (known or failed).model
        is_named = isinstance(model, str) and _MODEL_NAME.fullmatch(model) is not None
        if (error := failure_of(self._opening(route, model if known or is_named else "model"))) is None:
            return None
        if error.ending is Ending.TIMEOUT:
            is_outage = True
        elif known:
            # The agent may have chosen a model that takes its own requests, but not ours.
            again = partial(self._upstream.send, known, lambda stream: Outcome(None, is_inference=False))
            is_outage = isinstance(error, OutageError) or failure_of(again) is not None
        else:
            # The agent named this model, so a refusal of the name is its own doing.
            is_outage = error.status == 0 or (is_named and (error.may_pass or error.concerns_account))
            if self._answered_before and not is_outage:
                is_outage = failure_of(self._opening(route, self._answered_before)) is not None
        return outage_of(error) if is_outage else None

    def _opening(self, route: Route, model: object) -> Callable[[], Outcome]:
        conversation = route.format(self._first_task["system"], self._first_task["prompt"], [])
        request = {"model": model, **conversation.request(frozenset(conversation.optional_fields))}
        limit = {"max_tokens": 16} if route.format is Messages else {}
        return partial(self._upstream.endpoints[route].send, json.dumps(request | limit).encode())
