"""The plan's one endpoint, as all of a run's cases share it: its routes, its key, and whether it works."""

import json
import re
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

from proofrun.agents.endings import Ending
from proofrun.agents.gateway.streams import ChatStream, MessagesStream, ResponsesStream, Stream
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.conversation import Conversation, Json
from proofrun.agents.models.failures import CaseError, OutageError, RequestError
from proofrun.agents.models.keys import headers_for
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.responses import Responses
from proofrun.agents.models.transport import Endpoint
from proofrun.bundle.plan import Gateway

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# A shorter one is a placeholder such as EMPTY, which an honest reply may hold.
SHORTEST_KEY = 8
_KEY_OPENING = 12


class Route(NamedTuple):
    path: str
    """At the endpoint."""
    format: type[Conversation]
    stream: type[Stream]
    is_inference: bool = True


# By the path that an SDK asks for.
ROUTES = {
    "openai": {
        "/v1/chat/completions": Route(ChatCompletions.path, ChatCompletions, ChatStream),
        "/v1/responses": Route(Responses.path, Responses, ResponsesStream),
    },
    "anthropic": {
        "/v1/messages": Route(Messages.path, Messages, MessagesStream),
        "/v1/messages/count_tokens": Route(f"{Messages.path}/count_tokens", Messages, MessagesStream, False),
    },
}


class Upstream:
    def __init__(self, plan: Gateway, key: str | None, first_task: Json, timeout: float) -> None:
        self.plan, self.timeout, self.routes = plan, timeout, ROUTES[plan.provider]
        self.endpoints = {
            route: Endpoint(plan.endpoint, route.path, headers_for(plan, key)) for route in self.routes.values()
        }
        self._key, self._first_task = key, first_task
        secret = [key, json.dumps(key)[1:-1], key.replace("/", "\\/"), quote(key, safe="")] if key else []
        self._spellings = {spelling.encode() for spelling in secret if len(spelling) >= SHORTEST_KEY}
        self._known_to_work: tuple[Route, str] | None = None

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

    def note_success(self, route: Route, model: object) -> None:
        if self._known_to_work is None and isinstance(model, str):
            self._known_to_work = route, model

    def outage(self, route: Route, model: object, is_wanted: Callable[[], bool]) -> OutageError | None:
        """Sends the opening request, which the agent did not write, to a model that has worked or else to `model`."""

        def pause(seconds: float) -> bool:
            time.sleep(seconds)
            return is_wanted()

        known = self._known_to_work
        route, model = known or (route, model)
        request = route.format(self._first_task["system"], self._first_task["prompt"], []).request(
            frozenset(["include"])
        )
        limit = {"max_tokens": 16} if route.format is Messages else {}
        try:
            self.endpoints[route].post({"model": model, **request, **limit}, dict, self.timeout, pause)
        except CaseError:
            pass  # A verdict on the request shows that the endpoint works too.
        except RequestError as error:
            if error.ending is Ending.TIMEOUT:
                return OutageError(Ending.STALLED, f"{error}; if the model is that slow, raise --timeout")
            # The agent named this model, so a refusal of the name is its own doing.
            if known or error.may_pass or error.ending is Ending.QUOTA_SPENT or error.status == 401:
                return error if isinstance(error, OutageError) else OutageError(Ending.ENDPOINT_FAILS, str(error))
        return None

    def close(self) -> None:
        for endpoint in self.endpoints.values():
            endpoint.close()
