"""Runs the user's own command as a shell would: on this terminal, where Ctrl-C is the command's to handle."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence

from proofrun.agents.forkserver import adopt_orphans, children
from proofrun.agents.processes import start
from proofrun.agents.surroundings import INHERITED

_SECONDS_TO_TIDY_UP = 2
_PASSED_ON = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run_in_foreground(argv: Sequence[str], variables: Mapping[str, str]) -> int:
    """Gives the status as a shell reports it. On Linux, whatever the command leaves running is ended."""
    if sys.platform == "linux":
        adopt_orphans()
    earlier = children()
    # The terminal sends Ctrl-C to the command too. A handler, unlike SIG_IGN, is not inherited.
    handlers = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
    try:
        process = start(argv, INHERITED, variables, close_fds=False)
        handlers |= {number: signal.signal(number, lambda sent, _: process.send_signal(sent)) for number in _PASSED_ON}
        status = process.wait()
        _end_children(but=earlier)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 128 - status if status < 0 else status


def _end_children(but: set[int]) -> None:
    """They may be real servers with work to save, so they are asked first."""
    deadline, asked = time.monotonic() + _SECONDS_TO_TIDY_UP, set[int]()
    while left := children() - but:
        is_late = time.monotonic() > deadline
        for pid in left:
            try:
                if is_late or pid not in asked:
                    os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
            except PermissionError:  # It was started through sudo.
                but = but | {pid}
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        asked |= left
        time.sleep(0.01)
