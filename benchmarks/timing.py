"""How a command is timed, and a row printed."""

import contextlib
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PROOFRUN = ["ours/bin/proofrun"]
REPEATS = 21
_MEASURED = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, fd, "output.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644) for fd in (1, 2)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - began, usage.ru_maxrss / 1024, sum(usage[:2]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """At the peak of the largest process."""
    cpu: float
    """User and system time of the command and its descendants."""


def once(command: list[str], status: int = 0) -> Cost:
    """Through a small launcher, because a child's peak memory starts from its parent's."""
    Path("output.txt").unlink(missing_ok=True)
    found, *figures = subprocess.check_output([sys.executable, "-S", "-c", _MEASURED, *command]).split()
    if int(found) != status:
        sys.exit(f"{command[:4]} exited {int(found)}:\n{Path('output.txt').read_text()[-2000:]}")
    return Cost(*map(float, figures))


def side_by_side(*commands: list[str], repeats: int = REPEATS) -> list[Cost]:
    """Medians. The commands take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[once(command) for command in commands] for _ in range(repeats)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def row(work: str, unit: str, ours: float, theirs: float | None = None) -> None:
    other = f"{theirs:.3g} {unit} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {work} | {ours:.3g} {unit} | {other} |", flush=True)


@contextlib.contextmanager
def loopback_model(*options: str) -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("loopback_model.py")), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()
