"""Runs the server, carries lines each way, and leaves no process behind when either side ends."""

import contextlib
import os
import queue
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Literal

from proofrun.errors import ProofRunError
from proofrun.kernel.formats.text import MIB
from proofrun.mcp_guard.judge import Judge
from proofrun.mcp_guard.messages import Router

MAX_MESSAGE_BYTES = 64 * MIB
SECONDS_TO_FINISH = 5
_SECONDS_TO_OBEY_A_SIGNAL = 1
_MOST_WAITING = 1000

_End = Literal["client", "server", "signal"] | ProofRunError


class Connection:
    def __init__(self, judge: Judge, command: Sequence[str]) -> None:
        # Unlike other queues, this kind may be used in a signal's handler.
        self._ends = queue.SimpleQueue[_End]()
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: self._ends.put("signal"))
        try:
            self._server = subprocess.Popen(
                [shutil.which(command[0]) or command[0], *command[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ProofRunError(f"{command[0]}: cannot start it: {error.strerror}") from None
        assert self._server.stdin
        to_server, to_client = _writer(self._server.stdin.fileno(), lambda: None), _writer(1, self._client_left)
        self._router = Router(judge, to_server, to_client, _writer(2, lambda: None))
        self._waiting = queue.Queue[tuple[bytes, Any] | None](_MOST_WAITING)

    def serve(self) -> None:
        """Raises ProofRunError unless the client or a signal ended it, or the server finished well."""
        replies = self._start(self._read_server)
        for work in (self._read_client, self._judge_in_order, self._await_client, self._await_server):
            self._start(work)
        try:
            end = self._await_end()
        finally:
            self._end_server()
        replies.join(_SECONDS_TO_OBEY_A_SIGNAL if end == "signal" else SECONDS_TO_FINISH)
        if isinstance(end, ProofRunError):
            raise end
        if end == "server" and (status := self._server.returncode):
            raise ProofRunError("the server " + (f"exited with {status}" if status > 0 else f"got signal {-status}"))

    def _await_end(self) -> _End:
        """Once the client has left, the server has a while to answer what it was sent."""
        if (end := self._ends.get()) != "client":
            return end
        deadline = time.monotonic() + SECONDS_TO_FINISH
        with contextlib.suppress(queue.Empty):
            while end == "client" and (left := deadline - time.monotonic()) > 0:
                end = self._ends.get(timeout=left)
        return "client" if end == "server" else end

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except ProofRunError as error:
                self._ends.put(error)
            except Exception as error:
                traceback.print_exc()
                self._ends.put(ProofRunError(f"an internal error; please report it: {error!r}"))

        (thread := threading.Thread(target=run, daemon=True)).start()
        return thread

    def _read_client(self) -> None:
        # Not sys.stdin, whose lock this thread would still hold when Python exits.
        for line in _lines(open(0, "rb", closefd=False), "client"):  # noqa: SIM115
            if message := self._router.read(line):
                self._waiting.put(message)
        self._client_left()
        self._waiting.put(None)

    def _await_client(self) -> None:
        """Behind a server that reads nothing, `_read_client` may never come to the end of the input."""
        if hasattr(select, "poll"):
            (hangup := select.poll()).register(0, select.POLLHUP)
            if any(events & select.POLLHUP for _, events in hangup.poll()):
                self._client_left()

    def _client_left(self) -> None:
        self._ends.put("client")

    def _judge_in_order(self) -> None:
        while message := self._waiting.get():
            self._router.from_client(*message)
        assert self._server.stdin
        self._server.stdin.close()

    def _read_server(self) -> None:
        assert self._server.stdout
        for line in _lines(self._server.stdout, "server"):
            self._router.from_server(line)
        try:
            self._server.wait(SECONDS_TO_FINISH)
        except subprocess.TimeoutExpired:
            raise ProofRunError("the server closed its output, and did not exit") from None

    def _await_server(self) -> None:
        """A child of the server may keep its output open."""
        self._server.wait()
        self._ends.put("server")

    def _end_server(self) -> None:
        if sys.platform == "win32":
            self._server.kill()
            return
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(self._server.pid, number)
                self._server.wait(_SECONDS_TO_OBEY_A_SIGNAL)


def _lines(stream: IO[bytes], sender: str) -> Iterator[bytes]:
    while line := stream.readline(MAX_MESSAGE_BYTES + 1):
        if len(line) > MAX_MESSAGE_BYTES:
            raise ProofRunError(f"the {sender} sent a message larger than the limit of {MAX_MESSAGE_BYTES // MIB} MiB")
        yield line if line.endswith(b"\n") else line + b"\n"


def _writer(descriptor: int, on_closed: Callable[[], None]) -> Callable[[bytes], None]:
    lock = threading.Lock()

    def write(line: bytes) -> None:
        left = memoryview(line)
        try:
            with lock:
                while left:
                    left = left[os.write(descriptor, left) :]
        except OSError:
            on_closed()

    return write
