"""Says on stderr what a command is doing, when it has been silent for a while.

A timer's signal does this. A thread would stop a replay from forking onto more cores.
"""

import contextlib
import os
import signal
import time
from collections.abc import Iterator

from proofrun.cli import output
from proofrun.progress import under_way

_FIRST_SILENCE_SECONDS = 1.5
_LATER_SILENCE_SECONDS = 5
_TICK_SECONDS = 0.5


def tick_every(seconds: float) -> float:
    """Gives the interval before. Windows has no such timer."""
    return signal.setitimer(signal.ITIMER_REAL, seconds, seconds)[1] if hasattr(signal, "setitimer") else 0


@contextlib.contextmanager
def beating() -> Iterator[None]:
    began = last_beat = time.monotonic()

    def beat(*_: object) -> None:
        nonlocal last_beat
        now, silence = time.monotonic(), _FIRST_SILENCE_SECONDS if last_beat == began else _LATER_SILENCE_SECONDS
        if now - max(last_beat, output.last_printed) >= silence:
            last_beat = now
            # Not through sys.stderr, whose own write this signal may have interrupted.
            with contextlib.suppress(OSError):
                os.write(2, f"working: {'; '.join([f'{now - began:.0f} s', *under_way()])}\n".encode())

    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, beat)
    tick_every(_TICK_SECONDS)
    try:
        yield
    finally:
        tick_every(0)
