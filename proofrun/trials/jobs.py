"""How many cases a run may have going at once."""

import os
import re
from pathlib import Path
from typing import Literal

from proofrun.agents.traffic import Traffic
from proofrun.kernel.bundle.plan import Plan, provider_of
from proofrun.kernel.formats.text import MIB

Jobs = int | Literal["auto"] | None
"""None is auto where cases cannot disturb each other, and 1 elsewhere."""

MAX_JOBS = 128
_MOST_FOR_A_MODEL = 32


def is_auto(plan: Plan, jobs: Jobs) -> bool:
    return jobs == "auto" or (jobs is None and (plan.agent.kind == "model" or plan.isolation is not None))


def traffic_for(plan: Plan, jobs: Jobs) -> Traffic:
    if not is_auto(plan, jobs):
        return Traffic(jobs if isinstance(jobs, int) else 1)
    if plan.agent.kind == "model":
        return Traffic(_MOST_FOR_A_MODEL, grows=True)
    limits = plan.isolation
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Its writable folders are in memory too.
    each = (limits.memory_mib + 3 * limits.scratch_mib) * MIB if limits else None
    return Traffic(cases_that_fit(cores, each), grows=provider_of(plan) is not None)


def cases_that_fit(cores: int, bytes_each: int | None, root: Path = Path("/")) -> int:
    """Each has a core, and all the memory that it is allowed. A container may have less than its machine."""
    fitting, free = [cores, MAX_JOBS], [1024 * kb for kb in _numbers(root / "proc/meminfo", r"MemAvailable: *(\d+)")]
    own = re.search(r"^0::/(.*)", _text(root / "proc/self/cgroup"), re.MULTILINE)
    path = Path(own[1] if own else "")
    for group in (root / "sys/fs/cgroup" / part for part in (path, *path.parents)):
        if quota := _numbers(group / "cpu.max", r"^(\d+) (\d+)"):
            fitting.append(quota[0] // quota[1])
        free += _numbers(group / "memory.max", r"^(\d+)")
    free += _numbers(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", r"^(\d+)")  # The older cgroups.
    if bytes_each:
        fitting.append(min(free, default=0) // bytes_each)
    return max(min(fitting), 1)


class CpuShortage:
    """How long something had to wait for a core, where Linux says. One case may have work for every core."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._files = root / "sys/fs/cgroup/cpu.pressure", root / "proc/pressure/cpu"
        self._total = self._read()

    def seconds_lost_by_each(self, cases: int) -> float:
        """Since the last call, to the other cases, if they all share alike."""
        before, self._total = self._total, self._read()
        return max(self._total - before, 0) * (1 - 1 / max(cases, 1))

    def _read(self) -> float:
        return next((total for file in self._files for total in _numbers(file, r"some .*total=(\d+)")), 0) / 1e6


def _numbers(path: Path, pattern: str) -> list[int]:
    found = re.search(pattern, _text(path))
    return [int(number) for number in found.groups()] if found else []


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
