"""The gateway of `proofrun record`. Its agent is not under test, so nothing is screened, retried or timed."""

import json
import socket
import threading
from functools import partial
from typing import IO, Any

from proofrun.agents.gateway.addresses import route_and_query
from proofrun.agents.gateway.door import Door, Exchange, offered_keys, to_pass_on
from proofrun.agents.gateway.notices import Notices
from proofrun.agents.gateway.replies import error_of, pass_stream, pass_whole
from proofrun.agents.gateway.streams import ResponsesStream, Stream
from proofrun.agents.gateway.upstream import Request, Route, Upstream
from proofrun.agents.models.responses import Responses
from proofrun.agents.traffic import Traffic
from proofrun.kernel.bundle.plan import Gateway
from proofrun.kernel.formats.text import MIB
from proofrun.text import shorten

FORMAT = "proofrun-recording/1"
# The agent's own client gives up long before.
_SECONDS_FOR_A_REPLY = 24 * 3600
# For a local server, agents send a placeholder such as "lm-studio", which honest text may hold.
_SHORTEST_OWN_KEY = 16


class Recorder(Door):
    most_request_bytes = 1024 * MIB
    most_connections = 4096

    def __init__(self, plan: Gateway, key: str | None, file: IO[bytes], listener: socket.socket) -> None:
        """`file` must be unbuffered."""
        self.asked = self.kept = 0
        self.notices = Notices()
        self.write_error: OSError | None = None
        self._upstream = Upstream(plan, key, _SECONDS_FOR_A_REPLY, Traffic(), None)
        self._file, self._keeping = file, threading.RLock()
        self._unanswered: dict[Request, None] = {}
        super().__init__(listener)

    def answer(self, exchange: Exchange, data: bytes) -> None:
        if self.refuses_websocket(exchange):
            return None
        request = self._request(exchange, data)
        if request.route.is_inference:
            with self._keeping:
                self.asked += 1
                self._unanswered[request] = None
        outcome = self._upstream.send(request, partial(pass_stream, self._upstream, request, exchange, self._read))
        if outcome.status == 401:
            advice = "" if self._upstream.has_key or request.has_own_key else "; name one with --api-key-env"
            self._settle(request, None, f"{self._upstream.plan.host} refused the key, or had none{advice}")
        else:
            self._settle(request, outcome.body, outcome.problem)
        if outcome.is_streamed:
            return exchange.end(is_whole=outcome.status == 200)
        return pass_whole(self._upstream, outcome, exchange)

    def refuse(self, exchange: Exchange, status: int, cause: str) -> None:
        self.notices.add(f"the gateway refused: {cause}")
        exchange.refuse(status, cause)

    def close(self) -> None:
        super().close()
        with self._keeping:
            for request in list(self._unanswered):
                if (stream := request.stream) and stream.is_complete:  # The agent need not wait for the connection.
                    self._settle(request, stream.reply(), error_of(stream))
                else:
                    self._settle(request, None, "the command ended before the reply did")
        self._upstream.close()

    def _request(self, exchange: Exchange, data: bytes) -> Request:
        plan, headers = self._upstream.plan, exchange.named_headers
        path, query = route_and_query(plan, exchange.path)
        route = self._upstream.routes.get(path) if exchange.command == "POST" else None
        if route is None:  # Embeddings, say, or a list of models.
            path = path.removeprefix("/v1") if plan.provider == "openai" else exchange.path.partition("?")[0]
            route = Route(path, Responses, ResponsesStream, is_inference=False)
            self.notices.add(f"{exchange.command} {shorten(path, 100)} was passed on, and not kept")
        body = _parsed(data) if route.is_inference else None
        return Request(route, data, body, to_pass_on(headers), query, exchange.command, not self.has_token(headers))

    def _read(self, stream: Stream, lines: bytes) -> bool:
        with self._keeping:
            stream.read(lines)
        return True

    def _settle(self, request: Request, response: Any, problem: object) -> None:
        with self._keeping:
            if request not in self._unanswered:
                return
            del self._unanswered[request]
            if problem:
                cause = self._without_keys(request, str(problem).encode(errors="replace"), is_error=True).decode()
                self.notices.add(f"there was no answer to keep: {shorten(cause, 300)}")
            elif not isinstance(request.body, dict):
                self.notices.add("the body was not plain JSON, so it was passed on, and not kept")
            elif self.write_error is None:
                line = json.dumps({"format": FORMAT, "request": request.body, "response": response}).encode()
                self._write(self._without_keys(request, line) + b"\n")

    def _write(self, line: bytes) -> None:
        """A full disk must neither stop the agent half way through real work, nor spoil the earlier lines."""
        start, rest = self._file.tell(), memoryview(line)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
            self.kept += 1
        except OSError as error:
            self.write_error = error
            self._file.truncate(start)

    def _without_keys(self, request: Request, data: bytes, *, is_error: bool = False) -> bytes:
        for key in offered_keys(request.headers):
            if len(key) >= _SHORTEST_OWN_KEY:
                data = data.replace(json.dumps(key)[1:-1].encode(), b"[redacted]")
        return self._upstream.without_key(data, is_error=is_error)


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None
