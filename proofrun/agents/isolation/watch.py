"""Adds up what a case's processes use. The kernel's limits are for each process, and it limits no root's threads."""

import os

from proofrun.kernel.bundle.plan import Isolation
from proofrun.kernel.formats.text import MIB

_THREADS, _RESIDENT_PAGES = 17, 21  # In /proc/PID/stat, after the name.


def excess(proc: int, limits: Isolation) -> str | None:
    """`proc` is the case's own /proc, opened before the agent ran."""
    threads = pages = 0
    for pid in filter(str.isdecimal, os.listdir(proc)):
        try:
            with open(os.open(f"{pid}/stat", os.O_RDONLY, dir_fd=proc), "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
        except OSError:
            continue  # It has just ended.
        threads, pages = threads + int(fields[_THREADS]), pages + int(fields[_RESIDENT_PAGES])
        if threads > limits.threads:
            return f"the agent ran more than {limits.threads} processes and threads"
    if pages * os.sysconf("SC_PAGE_SIZE") > limits.memory_mib * MIB:
        return f"the agent used more than {limits.memory_mib} MiB of memory"
    return None
