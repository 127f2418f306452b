"""Closes the kernel's keyrings. No namespace covers them, so one case could leave a note there for the next."""

import ctypes
import errno
import tempfile
from functools import cache

from proofrun.errors import ProofRunError

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000  # SCMP_ACT_ALLOW and SCMP_ACT_ERRNO


@cache
def filter_program() -> bytes:
    """For bubblewrap's --seccomp, compiled by libseccomp."""
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise ProofRunError("isolation needs libseccomp; install it, as with `apt install libseccomp2`") from None
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))
    calls = map(library.seccomp_syscall_resolve_name, (b"add_key", b"keyctl", b"request_key"))
    with tempfile.TemporaryFile() as file:
        statuses = [library.seccomp_rule_add_array(rules, _FAIL_WITH | errno.ENOSYS, call, 0, None) for call in calls]
        statuses.append(library.seccomp_export_bpf(rules, file.fileno()))
        library.seccomp_release(rules)
        if any(statuses):
            raise ProofRunError(f"isolation cannot start: libseccomp refused the filter ({min(statuses)})")
        file.seek(0)
        return file.read()
