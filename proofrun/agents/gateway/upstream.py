"""The plan's one endpoint, as all of a run's cases share it: its routes, its key, and whether it works."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

import requests

from proofrun.agents.endings import Ending
from proofrun.agents.gateway.metering import asking_for_usage
from proofrun.agents.gateway.streams import ChatStream, MessagesStream, ResponsesStream, Stream
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.conversation import Conversation, Json
from proofrun.agents.models.failures import CaseError, OutageError, RequestError, error_in
from proofrun.agents.models.keys import headers_for
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.responses import Responses
from proofrun.agents.models.transport import Endpoint, json_or_cause, whole_body
from proofrun.agents.traffic import Traffic
from proofrun.kernel.bundle.plan import Gateway

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# A shorter one is a placeholder such as EMPTY, which an honest reply may hold.
SHORTEST_KEY = 8
_KEY_OPENING = 12
CHECK_IN_SECONDS = 0.5
"""While the opening request is out, its caller is asked at least this often whether to go on."""
_MODEL_NAME = re.compile(r"[\w./:@+-]{1,200}", re.ASCII)


class Route(NamedTuple):
    path: str
    """At the endpoint."""
    format: type[Conversation]
    stream: type[Stream]
    is_inference: bool = True


@dataclass(eq=False)
class Request:
    route: Route
    data: bytes
    body: Any
    headers: Mapping[str, str]
    query: str
    stream: Stream | None = None
    failures: int = 0
    """Those that no other case could have caused."""
    is_last_try: bool = False
    """It kept failing, and then the opening request worked."""
    has_added_usage: bool = False
    """The gateway asked for token counts, which the agent did not."""

    @property
    def model(self) -> object:
        return self.body.get("model") if isinstance(self.body, dict) else None


# By the path that an SDK asks for.
ROUTES = {
    "openai": {
        "/v1/chat/completions": Route(ChatCompletions.path, ChatCompletions, ChatStream),
        "/v1/responses": Route(Responses.path, Responses, ResponsesStream),
        "/v1/responses/compact": Route(f"{Responses.path}/compact", Responses, ResponsesStream),
        "/v1/responses/input_tokens": Route(f"{Responses.path}/input_tokens", Responses, ResponsesStream, False),
    },
    "anthropic": {
        "/v1/messages": Route(Messages.path, Messages, MessagesStream),
        "/v1/messages/count_tokens": Route(f"{Messages.path}/count_tokens", Messages, MessagesStream, False),
    },
}


class Upstream:
    def __init__(
        self,
        plan: Gateway,
        key: str | None,
        first_task: Json,
        timeout: float,
        traffic: Traffic | None = None,
        price_cached_input: float | None = None,
        answered_before: str | None = None,
    ) -> None:
        """`answered_before` is a model that answered before this run was resumed, by the name that it gave."""
        self._answered_before = answered_before
        self.traffic, self.price_cached_input = traffic or Traffic(), price_cached_input
        self.plan, self.timeout, self.routes = plan, timeout, ROUTES[plan.provider]
        self.endpoints = {
            route: Endpoint(plan.endpoint, route.path, headers_for(plan, key), self.traffic)
            for route in self.routes.values()
        }
        self._key, self._first_task, self.has_key = key, first_task, key is not None
        secret = [key, json.dumps(key)[1:-1], key.replace("/", "\\/"), quote(key, safe="")] if key else []
        self._spellings = {spelling.encode() for spelling in secret if len(spelling) >= SHORTEST_KEY}
        self._known_to_work: Request | None = None
        self._may_ask_for_usage = True

    @contextlib.contextmanager
    def opened(self, request: Request, seconds: float) -> Iterator[requests.Response]:
        """The reply, with its body unread. Mistral refuses to be asked for usage, and gets what the agent wrote."""
        endpoint, headers = self.endpoints[request.route], self.with_key(request.headers)
        is_asked = self._may_ask_for_usage and request.route.format is ChatCompletions
        if metered := asking_for_usage(request.body) if is_asked else None:
            with endpoint.opened(metered, seconds, headers, request.query) as response:
                request.has_added_usage = response.status_code not in (400, 422)
                if request.has_added_usage:
                    yield response
                    return
        request.has_added_usage = False
        with endpoint.opened(request.data, seconds, headers, request.query) as response:
            if metered and response.status_code == 200:
                self._may_ask_for_usage = False
            yield response

    def with_key(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The real key goes where the agent put its token."""
        passed = {name: value for name, value in headers.items() if name not in KEY_HEADERS}
        if self._key:
            names = [name for name in KEY_HEADERS if name in headers]
            names += ["api-key"] if self.plan.host.endswith(".azure.com") else []
            passed |= {name: f"Bearer {self._key}" if name == "authorization" else self._key for name in names}
        return passed

    def without_key(self, data: bytes, *, is_error: bool = False) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling, b"[redacted]")
            if is_error:  # Which may quote only its opening, or its two ends.
                data = re.sub(re.escape(spelling[:_KEY_OPENING]) + rb"[\w*.-]*", b"[redacted]", data)
        return data

    def note_success(self, request: Request) -> None:
        self._known_to_work = self._known_to_work or request

    def prefers_another_model_to(self, request: Request) -> bool:
        return self._known_to_work is not None and self._known_to_work.model != request.model

    def outage(self, failed: Request, is_wanted: Callable[[], bool]) -> OutageError | None:
        """Sends the opening request, which the agent did not write, to a model that has worked, if any has."""

        def pause(seconds: float) -> bool:
            until = time.monotonic() + seconds
            while (goes_on := is_wanted()) and (left := until - time.monotonic()) > 0:
                time.sleep(min(left, CHECK_IN_SECONDS / 2))
            return goes_on

        known = self._known_to_work
        route, model = (known or failed).route, (known or failed).model
        is_named = isinstance(model, str) and _MODEL_NAME.fullmatch(model) is not None
        request = route.format(self._first_task["system"], self._first_task["prompt"], []).request(
            frozenset(route.format.optional_fields)
        )
        limit = {"max_tokens": 16} if route.format is Messages else {}

        def failure_of(name: object) -> RequestError | None:
            try:
                self.endpoints[route].post({"model": name, **request, **limit}, dict, self.timeout, pause)
            except RequestError as error:
                # A verdict on the request shows that the endpoint works too.
                return None if isinstance(error, CaseError) or not is_wanted() else error
            return None

        if (error := failure_of(model if known or is_named else "model")) is None:
            return None
        if error.ending is Ending.TIMEOUT:
            return OutageError(Ending.STALLED, f"{error}; if the model is that slow, raise --timeout")
        if known:
            # The agent may have chosen a model that takes its own requests, but not ours.
            is_outage = isinstance(error, OutageError) or not self._still_works(known)
        else:
            # The agent named this model, so a refusal of the name is its own doing.
            is_outage = error.status == 0 or (is_named and (error.may_pass or error.concerns_account))
            is_outage = is_outage or bool(self._answered_before and failure_of(self._answered_before))
        if not is_outage:
            return None
        return error if isinstance(error, OutageError) else OutageError(Ending.ENDPOINT_FAILS, str(error))

    def _still_works(self, request: Request) -> bool:
        place = self.traffic.join(object())
        try:
            self.traffic.go_alone()
            self.traffic.enter(place, lambda: True)
            with self.opened(request, self.timeout) as response:
                is_stream = "text/event-stream" in response.headers.get("content-type", "")
                if response.status_code != 200 or is_stream:
                    return response.status_code == 200
                body = json_or_cause(whole_body(response, time.monotonic() + self.timeout))
        except (OSError, RequestError):
            return False
        finally:
            self.traffic.leave(place)
        return isinstance(body, dict) and not error_in(body)

    def close(self) -> None:
        for endpoint in self.endpoints.values():
            endpoint.close()
