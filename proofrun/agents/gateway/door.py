"""The gateway's loopback port, and its token: reads HTTP requests, and writes the replies."""

import contextlib
import hmac
import json
import re
import secrets
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any

from proofrun.agents.gateway.upstream import KEY_HEADERS
from proofrun.agents.processes import in_background
from proofrun.kernel.formats.text import MIB

MAX_REQUEST_BYTES = 16 * MIB
# Parsed requests take the recorder's memory, which isolation does not limit. So large ones wait their turn.
_LARGE_REQUEST_BYTES = MIB // 4
_MOST_LARGE_REQUESTS = 4
_NO_LENGTH = "a request needs a Content-Length, or well-formed chunks"
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)(;.*)?\r\n")
# These belong to one hop. Cookies would also outlive the case.
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host", "alt-svc"),
    *("proxy-authorization", "proxy-connection", "content-length", "accept-encoding", "cookie", "set-cookie"),
}


def offered_keys(headers: Mapping[str, str]) -> list[str]:
    return [headers[name].rpartition(" ")[2] for name in KEY_HEADERS if name in headers]


def to_pass_on(headers: Mapping[str, str]) -> dict[str, str]:
    passed = {name: value for name, value in headers.items() if name not in _NOT_PASSED_ON}
    return passed | {"accept-encoding": "identity"}  # A compressor would hold a stream's events back.


class Door(ABC):
    most_request_bytes = MAX_REQUEST_BYTES
    most_connections = 64

    def __init__(self, listener: socket.socket, owning_faults: Callable[..., None] | None = None) -> None:
        self.token = f"proofrun-{secrets.token_hex(16)}"
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.too_large = f"the request is larger than the limit of {self.most_request_bytes // MIB} MiB"
        self.turn_for_a_large_request = threading.Semaphore(_MOST_LARGE_REQUESTS)
        self._listener, self._around = listener, [owning_faults] if owning_faults else []
        self._connections: set[socket.socket] = set()
        self._lock = threading.Lock()
        in_background(self._accept)

    @abstractmethod
    def answer(self, exchange: "Exchange", data: bytes) -> None: ...

    @abstractmethod
    def refuse(self, exchange: "Exchange", status: int, cause: str) -> None: ...

    def has_token(self, headers: Mapping[str, str]) -> bool:
        return any(hmac.compare_digest(key.encode(), self.token.encode()) for key in offered_keys(headers))

    def refuses_websocket(self, exchange: "Exchange") -> bool:
        if is_asked := exchange.headers.get("Upgrade", "").lower() == "websocket":
            # On this status, Codex turns to HTTP without retrying.
            self.refuse(exchange, 426, "a WebSocket is not served, only POST")
        return is_asked

    def close(self) -> None:
        with self._lock:
            opened = [self._listener, *self._connections]
        for each in opened:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # It wakes the thread that waits there.

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                with self._lock:
                    if len(self._connections) >= self.most_connections:
                        connection.close()
                        continue
                    self._connections.add(connection)
                in_background(*self._around, self._serve, connection)

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                Exchange(connection, ("127.0.0.1", 0), self)  # type: ignore[arg-type]
        finally:
            with self._lock:
                self._connections.discard(connection)


class Exchange(BaseHTTPRequestHandler):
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
        elif int(length) > self.server.most_request_bytes:
            self._refuse_unread(413, self.server.too_large)
        else:
            is_large = int(length) > _LARGE_REQUEST_BYTES
            with self.server.turn_for_a_large_request if is_large else contextlib.nullcontext():
                if len(data := self.rfile.read(int(length))) == int(length):
                    self.server.answer(self, data)

    def _answer_chunks(self) -> None:
        """Java's and Node's plain HTTP clients send a body so."""
        data = bytearray()
        while line := _CHUNK_SIZE.fullmatch(self.rfile.readline(200)):
            if len(data) + (size := int(line[1], 16)) > self.server.most_request_bytes:
                return self._refuse_unread(413, self.server.too_large)
            data += self.rfile.read(size)
            if self.rfile.read(2) != b"\r\n":
                break
            if size == 0:
                self.server.answer(self, bytes(data))
                return None
        return self._refuse_unread(411, _NO_LENGTH)

    @property
    def named_headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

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
