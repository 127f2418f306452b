"""The gateway as an agent meets it: a loopback port and a token, both for one case."""

import contextlib
import hmac
import json
import re
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any

from proofrun.agents.base import WitnessedSession
from proofrun.agents.gateway import addresses, ways_out
from proofrun.agents.gateway.blame import Blame
from proofrun.agents.gateway.notices import Notices
from proofrun.agents.gateway.relay import Relay
from proofrun.agents.gateway.upstream import KEY_HEADERS, Request, Upstream
from proofrun.agents.models.transport import json_or_cause
from proofrun.agents.processes import in_background
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.formats.text import MIB
from proofrun.text import shorten

MAX_REQUEST_BYTES = 16 * MIB
_MOST_CONNECTIONS = 64
# Parsed requests take the recorder's memory, which isolation does not limit. So large ones wait their turn.
_LARGE_REQUEST_BYTES = MIB // 4
_MOST_LARGE_REQUESTS = 4
_TOO_LARGE = f"the request is larger than the limit of {MAX_REQUEST_BYTES // MIB} MiB"
_NO_LENGTH = "a request needs a Content-Length, or well-formed chunks"
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)(;.*)?\r\n")
# These belong to one hop. Cookies would also outlive the case.
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host", "alt-svc"),
    *("proxy-authorization", "proxy-connection", "content-length", "accept-encoding", "cookie", "set-cookie"),
}


class GatewayService:
    def __init__(self, upstream: Upstream, blame: Blame, *, is_isolated: bool) -> None:
        self.upstream, self.blame, self.is_isolated = upstream, blame, is_isolated
        self.notices = Notices()

    @contextlib.contextmanager
    def serving(self, session: WitnessedSession | None, listener: socket.socket | None) -> Iterator[dict[str, str]]:
        with listener or socket.create_server(("127.0.0.1", 0)) as listening:
            door = _Door(self, session, listening)
            url = f"http://127.0.0.1:{listening.getsockname()[1]}"
            try:
                yield addresses.variables_for(self.upstream.plan, url, door.token)
            finally:
                door.close()


class _Door:
    def __init__(self, service: GatewayService, session: WitnessedSession | None, listener: socket.socket) -> None:
        self.token = f"proofrun-{secrets.token_hex(16)}"
        self._service, self._upstream, self._session, self._listener = service, service.upstream, session, listener
        self._relay = Relay(service.upstream, service.blame, session) if session else None
        self._connections: set[socket.socket] = set()
        self._lock = threading.Lock()
        self.turn_for_a_large_request = threading.Semaphore(_MOST_LARGE_REQUESTS)
        in_background(self._accept)

    def close(self) -> None:
        with self._lock:
            opened = [self._listener, *self._connections]
        for each in opened:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # It wakes the thread that waits there.
        if self._relay:
            self._relay.close()

    def answer(self, exchange: "_Exchange", data: bytes) -> None:
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        path, query = addresses.route_and_query(self._upstream.plan, exchange.path)
        offered = (headers.get(name, "").rpartition(" ")[2].encode() for name in KEY_HEADERS)
        if not any(hmac.compare_digest(token, self.token.encode()) for token in offered):
            return self.refuse(exchange, 401, "this needs the token that this case was given as its key")
        if headers.get("upgrade", "").lower() == "websocket":  # On this status, Codex turns to HTTP without retrying.
            return self.refuse(exchange, 426, "a WebSocket is not served, only POST")
        if exchange.command != "POST" or path not in self._upstream.routes:
            asked, served = shorten(exchange.path.partition("?")[0], 100), ", ".join(self._upstream.routes)
            return self.refuse(exchange, 404, f"{exchange.command} {asked} is not served, only POST to {served}")
        if self._relay is None:
            cause = "the agent is only being loaded, and may ask a model once it has its task"
            return self.refuse(exchange, 401, cause)
        if weight(data) > MAX_REQUEST_BYTES:
            return self.refuse(exchange, 413, _TOO_LARGE)
        body = json_or_cause(data)
        if self._service.is_isolated:
            try:
                left_out, left_in = ways_out.screen(body, self._relay.own_ids, query)
            except ways_out.WayOutError as found:
                return self.refuse(exchange, 400, f"an isolated agent may not use {found}")
            for what in left_out:
                self._notice(f"the gateway left out {what}, which it does not know")
            for what in left_in:
                self._notice(f"the gateway passed on {what}, which it does not know")
            data = json.dumps(body).encode() if left_out else data
            headers = {k: v for k, v in headers.items() if ways_out.HEADERS.fullmatch(k) or k in KEY_HEADERS}
            headers["content-type"] = "application/json"  # So that the provider reads what was checked.
        passed = {name: value for name, value in headers.items() if name not in _NOT_PASSED_ON}
        passed["accept-encoding"] = "identity"  # A compressor would hold a stream's events back.
        return self._relay.pass_on(Request(self._upstream.routes[path], data, body, passed, query), exchange)

    def refuse(self, exchange: "_Exchange", status: int, cause: str) -> None:
        self._notice(f"the gateway refused: {cause}")
        exchange.refuse(status, cause)

    def _notice(self, text: str) -> None:
        self._service.notices.add(text)
        if self._session:
            self._session.log(f"{text}\n".encode(errors="replace"))

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                with self._lock:
                    if len(self._connections) >= _MOST_CONNECTIONS:
                        connection.close()
                        continue
                    self._connections.add(connection)
                in_background(*([self._session.owning_faults] if self._session else []), self._serve, connection)

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                _Exchange(connection, ("127.0.0.1", 0), self)  # type: ignore[arg-type]
        finally:
            with self._lock:
                self._connections.discard(connection)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            with self.server.turn_for_a_large_request:
                self._answer_chunks()
        elif "Transfer-Encoding" in self.headers or not (length.isdecimal() and len(length) < 20):
            self._refuse_unread(411, _NO_LENGTH)
        elif int(length) > MAX_REQUEST_BYTES:
            self._refuse_unread(413, _TOO_LARGE)
        else:
            is_large = int(length) > _LARGE_REQUEST_BYTES
            with self.server.turn_for_a_large_request if is_large else contextlib.nullcontext():
                if len(data := self.rfile.read(int(length))) == int(length):
                    self.server.answer(self, data)

    def _answer_chunks(self) -> None:
        """Java's and Node's plain HTTP clients send a body so."""
        data = bytearray()
        while line := _CHUNK_SIZE.fullmatch(self.rfile.readline(200)):
            if len(data) + (size := int(line[1], 16)) > MAX_REQUEST_BYTES:
                return self._refuse_unread(413, _TOO_LARGE)
            data += self.rfile.read(size)
            if self.rfile.read(2) != b"\r\n":
                break
            if size == 0:
                self.server.answer(self, bytes(data))
                return None
        return self._refuse_unread(411, _NO_LENGTH)

    def _refuse_unread(self, status: int, cause: str) -> None:
        self.close_connection = True
        self.server.refuse(self, status, cause)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """They quote the agent's requests, which belong in no output of ours."""

    def whole(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self._write(self._head(status, headers, f"Content-Length: {len(body)}") + body)

    def refuse(self, status: int, cause: str) -> None:
        """In a shape that both SDKs read."""
        error = {"type": "invalid_request_error", "code": "proofrun_gateway", "message": f"ProofRun's gateway: {cause}"}
        headers = {"Content-Type": "application/json", "x-should-retry": "false"}
        self.whole(status, headers, json.dumps({"type": "error", "error": error}).encode())

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._write(self._head(status, headers, "Transfer-Encoding: chunked"))

    def piece(self, data: bytes) -> None:
        self._write(b"%x\r\n%b\r\n" % (len(data), data))

    def end(self, *, is_whole: bool) -> None:
        if is_whole:
            self.piece(b"")
        else:
            self.close_connection = True

    def _head(self, status: int, headers: Mapping[str, str], framing: str) -> bytes:
        dropped = {*_NOT_PASSED_ON, "content-encoding", "location"}  # The body has been decoded.
        lines = [f"HTTP/1.1 {status} {self.responses.get(status, ('',))[0]}", framing]
        lines += [
            f"{name}: {' '.join(value.split())}" for name, value in headers.items() if name.lower() not in dropped
        ]
        lines += ["Connection: close"] if self.close_connection else []
        return "\r\n".join([*lines, "", ""]).encode("latin-1")

    def _write(self, data: bytes) -> None:
        try:
            self.wfile.write(data)
        except OSError:
            self.close_connection = True  # The reply is still read to its end, since it is paid for.
