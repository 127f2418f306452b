"""Starts every process that runs the caller's code, and can end an agent's whole tree, on any platform."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from proofrun.agents.surroundings import INHERITED, Surroundings
from proofrun.errors import ProofRunError

CAN_FORK = sys.platform == "linux"
LOAD_TIMEOUT_SECONDS = 300
# A process that escaped its tree may hold a pipe open for ever.
DRAIN_SECONDS = 2


@dataclass
class Child:
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]
    wait: Callable[[], int | None]
    """Blocks until the process has ended, and gives its status."""
    kill: Callable[[], None]
    """Returns when the process and its descendants are gone."""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # Its reader reports a process that has gone.
            self.stdin.write(data)
            self.stdin.flush()

    def close_stdin(self) -> None:
        with contextlib.suppress(OSError):
            self.stdin.close()


def describe_exit(status: int | None) -> str:
    if status is None:
        return "the process that starts the agent's cases has gone"
    if status < 0:
        return f"the agent's process was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"the agent's process exited with status {status}"


def split_command(command: str, option: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise ProofRunError(f"{option}: {error}") from None


def in_background(work: Callable[..., object], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def drain(stream: IO[bytes], sink: Callable[[bytes], None]) -> threading.Thread:
    def copy() -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                sink(chunk)

    return in_background(copy)


def start(
    argv: Sequence[str], surroundings: Surroundings, env: Mapping[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    """The caller's code runs only in a process that was started here, or in a descendant of one."""
    try:
        return subprocess.Popen(argv, cwd=surroundings.directory, env={**surroundings.variables, **env}, **options)
    except OSError as error:
        raise ProofRunError(f"cannot start {argv[0]}: {error.strerror}") from None


def run_to_end(argv: Sequence[str], surroundings: Surroundings) -> int:
    """For setting up. It prints where this process does, and a server that it starts stays running."""
    with start(argv, surroundings, {}, stdin=subprocess.DEVNULL) as process:
        try:
            return process.wait()
        finally:
            process.kill()  # After an interrupt.


def spawn(
    argv: Sequence[str], env: Mapping[str, str], pass_fds: Sequence[int] = (), surroundings: Surroundings = INHERITED
) -> Child:
    """A fresh process in a group of its own, so that Ctrl-C reaches only the engine. `env` adds variables."""
    process = start(
        argv,
        surroundings,
        env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=pass_fds,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )

    def kill() -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    return Child(process.stdin, process.stdout, process.stderr, process.wait, kill)


class ForkServer:
    """The engine's end of forkserver.py. Each case inherits the server's surroundings."""

    def __init__(
        self, python: str, spec: str | None, log: Callable[[bytes], None], surroundings: Surroundings = INHERITED
    ) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        script = str(Path(__file__).with_name("forkserver.py"))
        with theirs:
            argv = [python, "-u", script, str(theirs.fileno()), *filter(None, [spec])]
            self._process = spawn(argv, {}, [theirs.fileno()], surroundings)
        self._process.close_stdin()
        self._drains = [drain(self._process.stdout, log), drain(self._process.stderr, log)]
        self._serving = False

    def greeting(self) -> dict[str, str]:
        self._control.settimeout(LOAD_TIMEOUT_SECONDS)
        try:
            message = self._control.recv(1 << 17)
        except TimeoutError:
            return {"op": "unloadable", "text": f"it was still importing after {LOAD_TIMEOUT_SECONDS} s"}
        if not message:
            return {"op": "unloadable", "text": describe_exit(self._process.wait())}
        greeting = dict(json.loads(message))
        self._serving = greeting["op"] == "ready"
        return greeting

    def launch(self, argv: Sequence[str], env: Mapping[str, str]) -> Child:
        """Executes `argv` or, if it is empty, forks the agent that the server imported."""
        (their_in, stdin), (stdout, their_out), (stderr, their_err) = os.pipe(), os.pipe(), os.pipe()
        leash, their_leash = socket.socketpair()
        theirs = [their_in, their_out, their_err, their_leash.detach()]
        try:
            socket.send_fds(self._control, [json.dumps({"argv": argv, "env": env}).encode()], theirs)
        except OSError:
            raise ProofRunError(describe_exit(None)) from None
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        lock, status = threading.Lock(), list[int | None]()

        def wait() -> int | None:
            with lock:
                if not status:
                    with leash:
                        reported = leash.recv(16)
                    status.append(int(reported) if reported else None)
            return status[0]

        def kill() -> None:
            with contextlib.suppress(OSError):
                leash.shutdown(socket.SHUT_WR)
            wait()

        return Child(os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb"), os.fdopen(stderr, "rb"), wait, kill)

    def close(self) -> None:
        self._control.close()
        if self._serving:
            self._process.wait()  # It ends the remaining cases first.
        self._process.kill()
        for thread in self._drains:
            thread.join(DRAIN_SECONDS)


class Launcher:
    """Starts commands through a fork server where there is one, since it alone finds daemonised descendants."""

    def __init__(self, log: Callable[[bytes], None], surroundings: Surroundings = INHERITED) -> None:
        self._surroundings = surroundings
        self._server = ForkServer(sys.executable, None, log, surroundings) if CAN_FORK else None
        if self._server:
            self._server.greeting()

    def launch(self, argv: Sequence[str], env: Mapping[str, str]) -> Child:
        """`env` holds the variables of this one case."""
        return self._server.launch(argv, env) if self._server else spawn(argv, env, surroundings=self._surroundings)

    def close(self) -> None:
        if self._server:
            self._server.close()
