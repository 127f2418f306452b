"""The plan's one endpoint, as all of a run's cases share it: its routes and its key."""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from proofrun import left_behind
from proofrun.agents.gateway.metering import asking_for_usage
from proofrun.agents.gateway.streams import ChatStream, MessagesStream, ResponsesStream, Stream
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.conversation import Conversation
from proofrun.agents.models.keys import SHORTEST_KEY, headers_for, key_headers
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.responses import Responses
from proofrun.agents.models.transport import Endpoint, Outcome, StreamReader
from proofrun.agents.traffic import Traffic
from proofrun.kernel.bundle.plan import Gateway

__getattr__ = left_behind(__name__)

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_KEY_OPENING = 12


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
    method: str = "POST"
    has_own_key: bool = False
    """The agent sent no token of ours, so its headers go as they are."""
    stream: Stream | None = None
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
        self, plan: Gateway, key: str | None, timeout: float, traffic: Traffic, price_cached_input: float | None
    ) -> None:
        self.plan, self.timeout, self.routes = plan, timeout, ROUTES[plan.provider]
        self.traffic, self.price_cached_input = traffic, price_cached_input
        self.endpoints = {
            route: Endpoint(plan.endpoint, route.path, headers_for(plan, key), timeout, traffic.most)
            for route in self.routes.values()
        }
        self._key, self.has_key = key, key is not None
        secret = [key, json.dumps(key)[1:-1], key.replace("/", "\\/"), quote(key, safe="")] if key else []
        self._spellings = {spelling.encode() for spelling in secret if len(spelling) >= SHORTEST_KEY}
        self._may_ask_for_usage = True

    def send(self, request: Request, read_stream: StreamReader) -> Outcome:
        """The key goes where the agent put its token. Mistral refuses to be asked for usage, and gets the original."""
        headers = dict(request.headers)
        if not request.has_own_key:
            headers = {name: value for name, value in headers.items() if name not in KEY_HEADERS}
            headers |= key_headers(self.plan, self._key, request.headers.keys() & KEY_HEADERS)
        if request.route not in self.endpoints:
            with closing(Endpoint(self.plan.endpoint, request.route.path, {}, self.timeout, 1)) as other:
                return other.send(request.data, headers, request.query, read_stream, request.method)
        is_asked = self._may_ask_for_usage and request.route.format is ChatCompletions
        metered = asking_for_usage(request.body) if is_asked else None
        endpoint, request.has_added_usage = self.endpoints[request.route], metered is not None
        outcome = endpoint.send(metered or request.data, headers, request.query, read_stream)
        if metered and outcome.status in (400, 422):
            request.has_added_usage = False
            outcome = endpoint.send(request.data, headers, request.query, read_stream)
            self._may_ask_for_usage &= outcome.status != 200
        outcome.is_inference &= request.route.is_inference
        return outcome

    def without_key(self, data: bytes, *, is_error: bool = False) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling, b"[redacted]")
            if is_error:  # Which may quote only its opening, or its two ends.
                data = re.sub(re.escape(spelling[:_KEY_OPENING]) + rb"[\w*.-]*", b"[redacted]", data)
        return data

    def close(self) -> None:
        for endpoint in self.endpoints.values():
            endpoint.close()
