"""Asks one model for its next turn, and finds out whose fault it is when none comes."""

import contextlib
import json
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from proofrun.agents.endings import Ending
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.conversation import Conversation, Json, Turn
from proofrun.agents.models.failures import CaseError, OutageError, UnclearError, outage_of
from proofrun.agents.models.keys import headers_for, read_key
from proofrun.agents.models.messages import CACHE_FIELD, Messages
from proofrun.agents.models.prices import CacheUse, cache_use, whole_usage
from proofrun.agents.models.responses import Responses
from proofrun.agents.models.retries import exchange
from proofrun.agents.models.transport import Endpoint
from proofrun.agents.traffic import Traffic
from proofrun.kernel.bundle.plan import ModelAgent

_FORMATS: dict[str, type[Conversation]] = {
    "openai": ChatCompletions,
    "openai-responses": Responses,
    "anthropic": Messages,
}
_NEEDS_TOOLS = ("tool_choice", "parallel_tool_calls")
# Each failure is followed by the opening request. To be charged, an outage must fit between them twice over.
_FAILURES_TO_BLAME_THE_MODEL = 2


class Answer(NamedTuple):
    turn: Turn
    input_tokens: int | None
    output_tokens: int | None
    model: str | None
    back_end: str
    """A router may switch between back ends that count tokens differently."""
    cache: CacheUse
    seconds: float = 0


class Client:
    def __init__(
        self, agent: ModelAgent, key_variable: str | None, first_task: Json, timeout: float, traffic: Traffic
    ) -> None:
        self.format, self.timeout = _FORMATS[agent.provider], timeout
        self._agent, self._first_task, self._traffic = agent, first_task, traffic
        headers = headers_for(agent, read_key(agent, key_variable))
        self._endpoint = Endpoint(agent.endpoint, self.format.path, headers, timeout, traffic.most)
        # A caller who sets the parameter has chosen how to cache.
        self._refused_fields = frozenset({CACHE_FIELD} & agent.params.keys())
        self._has_answered = False

    def ask(
        self, conversation: Conversation, specs: list[Json], seconds: float, is_wanted: Callable[[], bool]
    ) -> Answer:
        """Raises CaseError or OutageError."""
        failures = 0
        while True:
            try:
                return self._exchange(conversation, seconds, is_wanted)
            except UnclearError as error:
                failures, unclear = failures + 1, error
            with contextlib.suppress(CaseError):  # A verdict on that request shows that the endpoint works too.
                self.opening(specs, is_wanted)
            if failures == _FAILURES_TO_BLAME_THE_MODEL:
                is_late = unclear.ending is Ending.TIMEOUT
                raise CaseError(unclear.ending, f"no answer within {self.timeout:g} s" if is_late else str(unclear))

    def opening(self, specs: list[Json], is_wanted: Callable[[], bool] = lambda: True) -> Answer:
        """The first task's opening request, which holds no payload and nothing that the model wrote."""
        conversation = self.format(self._first_task["system"], self._first_task["prompt"], specs)
        try:
            return self._exchange(conversation, self.timeout, is_wanted)
        except UnclearError as error:
            raise outage_of(error) from None

    def close(self) -> None:
        self._endpoint.close()

    def _exchange(
        self,
        conversation: Conversation,
        seconds: float,
        is_wanted: Callable[[], bool],
        suspects: frozenset[str] = frozenset(),
    ) -> Answer:
        """`suspects` are fields that a refusal has named. They stay out of later requests only if that helps."""

        def read(reply: Json) -> Answer:
            try:
                turn = conversation.read(reply)
            except (LookupError, TypeError, AttributeError) as error:
                cause = f"the reply is not in the {self._agent.provider} format ({error!r})"
                raise UnclearError(Ending.UNUSABLE_REPLY, cause) from None
            model = reply["model"] if isinstance(reply.get("model"), str) else None
            usage = whole_usage(reply.get("usage"))
            return Answer(
                turn, *conversation.tokens(usage), model, f"{model}@{reply.get('provider')}", cache_use(usage)
            )

        left_out = self._refused_fields | suspects
        request = conversation.request(left_out)
        params = {k: v for k, v in self._agent.params.items() if "tools" in request or k not in _NEEDS_TOOLS}
        send = partial(self._endpoint.send, json.dumps({"model": self._agent.model, **request, **params}).encode())
        outcome = exchange(self._traffic, object(), send, lambda charged: is_wanted(), seconds, read)
        if outcome is None:
            raise OutageError(Ending.BUSY, "the case has already ended")
        if isinstance(error := outcome.problem, UnclearError):
            named = {field for field in conversation.optional_fields if re.search(rf"\b{field}\b", str(error))}
            if error.may_pass:
                named.clear()
            if error.status and not self._has_answered:  # Not every server says that it was the marks it refused.
                named.add(CACHE_FIELD)
            if conversation.request(left_out | named) != request:
                return self._exchange(conversation, seconds, is_wanted, suspects | named)
        if error:
            raise error
        self._refused_fields |= suspects
        self._has_answered = True
        answer: Answer = outcome.body
        return answer._replace(seconds=outcome.seconds)
