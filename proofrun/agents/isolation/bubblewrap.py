"""Starts one process tree under bubblewrap. It uses no option newer than 0.8."""

import contextlib
import json
import marshal
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from proofrun.agents.isolation.keyrings import filter_program
from proofrun.agents.isolation.view import View, installation_of
from proofrun.agents.isolation.watch import excess
from proofrun.agents.processes import Child, in_background, spawn
from proofrun.agents.surroundings import Surroundings
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import Isolation
from proofrun.kernel.formats.text import MIB
from proofrun.text import shorten

HOME, TEMPORARY = "/isolated/home", "/isolated/tmp"
BASE_VARIABLES = {"HOME": HOME, "TMPDIR": TEMPORARY, "LANG": "C.UTF-8"}
SCRATCH = ("/isolated", "/tmp", "/dev/shm")
# Root needs no capability to change the kernel's settings through a writable /proc.
SEALED = ("/proc", "/dev", "/")
_KEY_NAMES = "/proc/keys"
# Not the virtual environment's, which need not be seen.
OUR_PYTHON = (os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-I", "-S")
_FIRST_PROCESS = Path(__file__).with_name("first_process.py")
_CONFINEMENT = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--hostname", "isolated"),
    *("--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
)
_SECONDS_BETWEEN_LOOKS = 0.05
CHECK_BWRAP = "check that `bwrap` on PATH is bubblewrap 0.8 or newer"
_APPARMOR = "AppArmor forbids it; to allow it: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
_ADVICE = {
    "Unknown option": "install bubblewrap 0.8 or newer",
    "RTM_NEWADDR": _APPARMOR,
    "uid map": _APPARMOR,
    "namespace": "allow user namespaces, with the sysctl user.max_user_namespaces or in the container's settings",
}


class Isolator:
    def __init__(self, view: View, directory: Path, limits: Isolation | None) -> None:
        """With no `limits` it is for setting up, and has the machine's network."""
        if (program := shutil.which("bwrap")) is None:
            raise ProofRunError("isolation needs bubblewrap; install it, as with `apt install bubblewrap`")
        self.view = replace(view, readable=(*view.readable, *installation_of(OUR_PYTHON[0]), _FIRST_PROCESS))
        self.directory, self.limits, self._program = directory, limits, os.path.abspath(program)

    def cell(self, ports: int = 0) -> "Cell":
        """Use it from one thread, and keep that alive: bubblewrap dies with the thread that started it."""
        while True:
            mounts = self.view.mounts()
            try:
                return Cell(self._program, self._options(mounts), ports, self.limits)
            except ProofRunError:
                # A change means that a hidden file has just gone, such as another run's journal.
                if self.view.mounts() == mounts:
                    raise

    def _options(self, mounts: list[str]) -> list[str]:
        size = ["--size", str(self.limits.scratch_mib * MIB)] if self.limits else []
        options = [*_CONFINEMENT, *([] if self.limits else ["--share-net"])]
        for folder in SCRATCH:
            options += [*size, "--tmpfs", folder]
        options += ["--dir", HOME, "--dir", TEMPORARY, *mounts]
        if os.path.exists(_KEY_NAMES):
            options += ["--ro-bind", os.devnull, _KEY_NAMES]
        for folder in SEALED:
            options += ["--remount-ro", folder]
        return [*options, "--chdir", str(self.directory)]


class Cell:
    """New namespaces, whose first process waits to be told what to run."""

    def __init__(self, program: str, options: list[str], ports: int, limits: Isolation | None) -> None:
        self._limits, self._ended, self._is_started = limits, threading.Event(), False
        self._control, theirs = socket.socketpair()
        report, their_report = os.pipe()
        with theirs, open(report, "rb") as reported:
            rules = _holding(filter_program())
            options = [*options, "--info-fd", str(their_report), "--seccomp", str(rules)]
            listed = _holding(b"".join(os.fsencode(option) + b"\0" for option in options))
            inside = [*OUR_PYTHON, str(_FIRST_PROCESS), str(theirs.fileno()), str(ports)]
            try:
                # With no variables, since the agent can read process 1's.
                self._child = spawn(
                    [program, "--args", str(listed), *inside],
                    {},
                    [listed, rules, their_report, theirs.fileno()],
                    Surroundings(Path("/"), {}),
                )
            finally:
                for descriptor in (listed, rules, their_report):
                    os.close(descriptor)
            theirs.close()
            descriptors = socket.recv_fds(self._control, 1, 1 + ports)[1]
            # It is written before process 1 starts. A script around bubblewrap would hold the pipe open.
            os.set_blocking(report, False)
            if len(descriptors) != 1 + ports or not (details := reported.read()):
                for descriptor in descriptors:
                    os.close(descriptor)
                raise self._failure()
            self._first_pid = int(json.loads(details)["child-pid"])
        self._proc, self.listeners = descriptors[0], [socket.socket(fileno=port) for port in descriptors[1:]]
        self._watcher: threading.Thread | None = None

    def start(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        on_excess: Callable[[str], None],
        *,
        as_first: bool = False,
    ) -> Child:
        """With `as_first` it takes the place of process 1, which the probe needs to examine."""
        kernel_limits = {"RLIMIT_CORE": 0}
        if limits := self._limits:
            kernel_limits |= {
                "RLIMIT_DATA": limits.memory_mib * MIB,  # Not RLIMIT_AS: Node reserves far more than it uses.
                "RLIMIT_NPROC": limits.threads + 1,
                "RLIMIT_FSIZE": limits.scratch_mib * MIB,
            }
            self._watcher = in_background(self._watch, limits, on_excess)
        with self._control:
            self._control.sendall(marshal.dumps((list(argv), dict(variables), kernel_limits, as_first)))
        self._is_started = True
        return replace(self._child, wait=self._wait, kill=self._kill)

    def close(self) -> None:
        self._kill()
        if self._watcher:
            self._watcher.join()
        os.close(self._proc)
        for opened in (self._control, *self.listeners):
            opened.close()
        if not self._is_started:
            self._close_streams()

    def _wait(self) -> int | None:
        status = self._child.wait()
        self._ended.set()
        return status

    def _kill(self) -> None:
        """bubblewrap ends only after process 1, and that only after all the others."""
        if not self._ended.is_set():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._first_pid, signal.SIGKILL)
        self._wait()

    def _watch(self, limits: Isolation, on_excess: Callable[[str], None]) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS):
            if cause := excess(self._proc, limits):
                on_excess(cause)
                self._kill()

    def _failure(self) -> ProofRunError:
        self._control.close()
        self._child.kill()
        said = " ".join(self._child.stderr.read().decode(errors="replace").split())
        self._close_streams()
        advice = next((advice for sign, advice in _ADVICE.items() if sign in said), CHECK_BWRAP)
        return ProofRunError(f"isolation cannot start: {shorten(said, 300) or 'bubblewrap gave no reason'}; {advice}")

    def _close_streams(self) -> None:
        for stream in (self._child.stdin, self._child.stdout, self._child.stderr):
            stream.close()


def _holding(data: bytes) -> int:
    """A descriptor from which `data` can be read."""
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())
