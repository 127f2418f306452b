"""Process 1 of an isolated case. It runs in ProofRun's interpreter, before any of the caller's code.

It opens the case's loopback ports and hands them out to the engine, which then serves them with no relay between.
Every case waits for this file to start, so it imports almost nothing.
"""

import _socket
import marshal
import os
import resource
import sys

_IGNORED_BY_PYTHON = (13, 25)  # SIGPIPE and SIGXFSZ


def _hand_out(control: int, ports: int) -> None:
    descriptors = [os.open("/proc", os.O_RDONLY)]
    for _ in range(ports):
        listener = _socket.socket()
        listener.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        descriptors.append(listener.detach())
    rights = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
    channel = _socket.socket(fileno=control)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    channel.detach()
    for descriptor in descriptors:
        os.close(descriptor)


def main(control: int, ports: int) -> int:
    _hand_out(control, ports)
    with open(control, "rb") as channel:
        argv, variables, limits, as_first = marshal.loads(channel.read())
    for name, wanted in limits.items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(getattr(resource, name), (most, most))
    if as_first:
        os.execve(argv[0], argv, variables)
    try:
        agent = os.posix_spawn(argv[0], argv, variables, setsigdef=_IGNORED_BY_PYTHON)
    except OSError as error:
        os.write(2, f"cannot start {argv[0]} in isolation: {error.strerror}\n".encode(errors="replace"))
        return 127
    while (ended := os.wait())[0] != agent:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2])))  # When process 1 ends, the kernel ends all the others.
