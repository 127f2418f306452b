"""Starts each case's process on Linux, and ends its whole tree afterwards.

Standard library only, since it runs in the agent's interpreter. It imports the agent once and forks it for each
case, or executes a command. Each case comes with a *leash*, a socket: when the engine closes it, or dies, the
case's processes are killed. Being a subreaper, this process also inherits the ones that daemonised.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import random
import runpy
import select
import signal
import socket
import sys
import threading
from typing import Any, NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_MAX_REQUEST_BYTES = 1 << 17


@functools.cache
def _prctl() -> Any:
    import ctypes

    return ctypes.CDLL(None).prctl


def adopt_orphans() -> None:
    with contextlib.suppress(ImportError, OSError, AttributeError):
        _prctl()(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> set[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return set(map(int, file.read().split()))
    except OSError:
        return set()


def _shared_descriptors() -> set[str]:
    """Open sockets, pipes and readable files, whose state forked cases would share."""
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            link = f"/proc/self/fd/{number}"
            target = os.readlink(link)
            if not target.startswith(("/dev/", "/proc/")) and os.lstat(link).st_mode & 0o400:
                found.add(target)
    return found


def _why_fork_is_unsafe(own_modules: list[Any], descriptors_before: set[str]) -> str | None:
    if threading.active_count() > 1 or children():
        return "importing it starts threads or processes"
    if _shared_descriptors() - descriptors_before:
        return "importing it leaves files or connections open"
    for value in (value for module in own_modules for value in vars(module).values()):
        if type(value) is random.Random or type(value).__module__.startswith("numpy.random"):
            return "it keeps a random generator that every fork would repeat"
    # Pools that are safe to fork, such as OpenBLAS's, stop their threads when they see one.
    if (probe := os.fork()) == 0:
        os._exit(0)
    os.waitpid(probe, 0)
    return "importing it starts native threads" if len(os.listdir("/proc/self/task")) > 1 else None


class _Server:
    def __init__(self, control: socket.socket, worker: dict[str, Any], agent: Any) -> None:
        self._control, self._worker, self._agent = control, worker, agent
        self._leashes: dict[int, int] = {}
        self._exits, self._exit_signal = os.pipe()
        self._poll = select.poll()

    def serve(self) -> None:
        os.set_blocking(self._exit_signal, False)
        signal.set_wakeup_fd(self._exit_signal, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._poll.register(self._control, select.POLLIN)
        self._poll.register(self._exits, select.POLLIN)
        while True:
            ready = {descriptor for descriptor, _ in self._poll.poll()}
            if self._exits in ready:
                os.read(self._exits, 4096)
            for leash, pid in list(self._leashes.items()):
                if leash in ready or os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    self._end(leash)
            if self._control.fileno() in ready and not self._start_next():
                break
        for leash in list(self._leashes):
            self._end(leash)

    def _start_next(self) -> bool:
        request, descriptors, _, _ = socket.recv_fds(self._control, _MAX_REQUEST_BYTES, 4)
        if not request:
            return False
        *streams, leash = descriptors
        self._leashes[leash] = os.fork()
        if self._leashes[leash] == 0:
            self._become_case(json.loads(request), streams)
        for stream in streams:
            os.close(stream)
        self._poll.register(leash, select.POLLIN)
        return True

    def _become_case(self, request: dict[str, Any], streams: list[int]) -> NoReturn:
        try:
            os.setsid()
            adopt_orphans()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for descriptor in (*streams, *self._leashes, self._exits, self._exit_signal, self._control.detach()):
                os.close(descriptor)
            if request["argv"]:
                signal.signal(signal.SIGPIPE, signal.SIG_DFL)
                os.execvpe(request["argv"][0], request["argv"], {**os.environ, **request["env"]})
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()  # Unlike `random`, it does not reseed itself after a fork.
            self._worker["run_case"](self._agent, self._worker["claim_standard_streams"]())
        except OSError as error:
            os.write(2, f"cannot start the agent: {error}\n".encode())
        finally:
            os._exit(127)

    def _end(self, leash: int) -> None:
        pid = self._leashes.pop(leash)
        status = _kill(pid)
        while orphans := children() - set(self._leashes.values()):
            for orphan in orphans:
                _kill(orphan)
        with contextlib.suppress(OSError):
            os.write(leash, str(status).encode())
        self._poll.unregister(leash)
        os.close(leash)


def _kill(pid: int) -> int:
    for send in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            send(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main(control_descriptor: str, spec: str | None = None) -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    control = socket.socket(fileno=int(control_descriptor))
    control.set_inheritable(False)
    worker = runpy.run_path(os.path.join(here, "worker.py"))
    adopt_orphans()
    agent, greeting = None, {"op": "ready", "text": ""}
    if spec:
        descriptors = _shared_descriptors()
        agent, greeting = worker["load_agent"](spec)
        own_modules = worker["own_modules"](list(sys.modules.values()))
        if agent is not None and (reason := _why_fork_is_unsafe(own_modules, descriptors)):
            greeting = {"op": "unforkable", "text": reason}
    sys.stdout.flush()
    gc.freeze()  # Otherwise each fork's first collection would copy the whole heap.
    control.send(json.dumps({**greeting, "text": greeting["text"][:4000]}).encode())
    if greeting["op"] == "ready":
        _Server(control, worker, agent).serve()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
