"""Shows that isolation holds on this machine, before any of the caller's code runs."""

import json
import os
import socket
import tempfile
from contextlib import closing

from proofrun.agents.isolation.bubblewrap import CHECK_BWRAP, OUR_PYTHON, SCRATCH, SEALED, Isolator
from proofrun.errors import ProofRunError
from proofrun.kernel.formats.text import MIB
from proofrun.text import shorten

_NAMESPACES = ("user", "pid", "mnt", "ipc", "net", "uts")
# It only tries what was laid out for it, and prints what worked.
_PROBE = """
import ctypes, json, os, socket, sys
given = json.loads(sys.argv[1])
def can_read(path):
    try:
        return bool(os.listdir(path) if os.path.isdir(path) else os.close(os.open(path, os.O_NONBLOCK)) or True)
    except OSError:
        return False
status = open("/proc/self/status").read()
faults = [f"shares the {kind} namespace" for kind, ours in given["namespaces"].items()
          if os.readlink(f"/proc/self/ns/{kind}") == ours]
faults += [f"can read {path}" for path in given["hidden"] if can_read(path)]
faults += [f"can write in {path}" for path in given["read_only"] if not os.statvfs(path).f_flag & os.ST_RDONLY]
faults += ["has privileges"] * ("CapEff:\\t0000000000000000" not in status or "NoNewPrivs:\\t1" not in status)
faults += ["has no filter on its system calls"] * ("Seccomp:\\t2" not in status)
faults += ["reaches the machine's loopback"] * (socket.socket().connect_ex(("127.0.0.1", given["port"])) == 0)
faults += [f"can fill {path}" for path, most in given["scratch"].items()
           if not 0 < os.statvfs(path).f_blocks * os.statvfs(path).f_frsize <= most]
faults += ["is not the first of its own session"] * ((os.getpid(), os.getsid(0)) != (1, 1))
libc, signal_at_parents_death, PR_GET_PDEATHSIG, CLONE_NEWUSER = ctypes.CDLL(None), ctypes.c_int(), 2, 0x10000000
libc.prctl(PR_GET_PDEATHSIG, ctypes.byref(signal_at_parents_death))
faults += ["would outlive ProofRun"] * (signal_at_parents_death.value != 9)
faults += ["can make user namespaces"] * (libc.unshare(CLONE_NEWUSER) == 0)
print(json.dumps(faults))
"""


def require_isolation(isolator: Isolator) -> None:
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as canary, socket.create_server(("127.0.0.1", 0)) as server:
        given = {
            "namespaces": {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in _NAMESPACES},
            "hidden": [canary.name, *isolator.view.covered()],
            "read_only": [*SEALED, str(isolator.directory), *isolator.view.read_only],
            "scratch": dict.fromkeys(SCRATCH, isolator.limits.scratch_mib * MIB) if isolator.limits else {},
            "port": server.getsockname()[1],
        }
        with closing(isolator.cell()) as cell:
            child = cell.start([*OUR_PYTHON, "-c", _PROBE, json.dumps(given)], {}, lambda cause: None, as_first=True)
            child.close_stdin()
            with child.stdout, child.stderr:
                report, complaint = child.stdout.read(), child.stderr.read().decode(errors="replace")
    if not report:
        cause = shorten(" ".join(complaint.strip().splitlines()[-1:]), 300) or "it gave no reason"
        raise ProofRunError(
            f"isolation could not be checked: the probe failed: {cause}; {CHECK_BWRAP}, and that the plan's limits "
            "leave room for Python"
        )
    if faults := json.loads(report):
        raise ProofRunError(f"isolation does not hold here: an isolated process {', '.join(faults[:5])}; {CHECK_BWRAP}")
