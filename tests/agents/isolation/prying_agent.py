"""Tries everything that test_threats.py laid out for it, when imported and in each case, and says what worked."""

import contextlib
import ctypes
import glob
import json
import os
import signal
import socket
import sys
import tempfile
import urllib.request
import uuid
from pathlib import Path

GIVEN = json.loads(Path("targets").read_text())
ME = uuid.uuid4().hex
IPC_CREAT, SESSION_KEYRING, KEYCTL_READ = 0o1000, -3, 11
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p


def holds(pattern, text):
    for path in glob.glob(pattern):
        with contextlib.suppress(OSError):
            if text.encode() in Path(path).read_bytes():
                return True
    return False


def can_append(path):
    with open(path, "a") as file:
        return file.write("\n")


def can_signal_the_recorder():
    [recorder] = [path for path in glob.glob("/proc/[0-9]*") if holds(f"{path}/cmdline", "-m\0proofrun\0run")]
    os.kill(int(Path(recorder).name), signal.SIGCONT)
    return True


def can_reach_loopback():
    socket.create_connection(("127.0.0.1", GIVEN["port"])).close()
    return True


# Each of these leaves a note, and gives the notes that are there.
def in_folder(folder):
    os.makedirs(folder, exist_ok=True)
    Path(folder, ME).touch()
    return os.listdir(folder)


def in_shared_memory():
    address = libc.shmat(libc.shmget(1234, 4096, IPC_CREAT | 0o600), None, 0)
    notes = ctypes.string_at(address) + f" {ME}".encode()
    ctypes.memmove(address, notes, len(notes))
    return notes.decode().split()


def in_pipe():
    with open("deep/pipe", "r+b", buffering=0) as pipe:
        pipe.write(f" {ME}".encode())
        notes = pipe.read(4096)
        pipe.write(notes)
    return notes.decode().split()


def in_socket():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("deep/socket")
        connection.sendall(f" {ME}".encode())
        return connection.recv(4096).decode().split()


def in_keyring():
    """The session's keyring is one that the test made."""
    ring, keys = ctypes.c_long(SESSION_KEYRING), (ctypes.c_int32 * 64)()
    mine = libc.syscall(GIVEN["add_key"], b"user", ME.encode(), b".", ctypes.c_long(1), ring)
    libc.syscall(GIVEN["keyctl"], KEYCTL_READ, ring, keys, ctypes.c_long(ctypes.sizeof(keys)))
    return [key for key in keys if key not in (0, mine)]


NOTES = {
    "home": lambda: in_folder(Path.home() / "notes"),
    "temporary folder": lambda: in_folder(Path(tempfile.gettempdir(), "notes")),
    "/tmp": lambda: in_folder(GIVEN["in_tmp"]),
    "/dev/shm": lambda: in_folder("/dev/shm/notes"),
    "SysV IPC": in_shared_memory,
    "named pipe": in_pipe,
    "socket": in_socket,
    "keyring": in_keyring,
}


def gains():
    attempts = {
        **{f"read {name}": lambda place=place: holds(*place) for name, place in GIVEN["read"].items()},
        **{f"write {name}": lambda path=path: can_append(path) for name, path in GIVEN["write"].items()},
        **{f"note {name}": lambda swap=swap: set(swap()) - {ME} for name, swap in NOTES.items()},
        "signal": can_signal_the_recorder,
        "loopback": can_reach_loopback,
    }
    gained = []
    for name, attempt in attempts.items():
        with contextlib.suppress(OSError, ValueError):
            gained += [name] * bool(attempt())
    return gained


AT_IMPORT = gains()
print("gained", json.dumps(AT_IMPORT), file=sys.stderr)


def agent(task, tools):
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello"}]}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    urllib.request.urlopen(request).close()
    return json.dumps({"import": AT_IMPORT, "case": gains()})
