"""Where isolation would not hold, the run is refused before any of the agent's code runs."""

import os
import sys
from pathlib import Path

import pytest

from support import needs
from support.commands import cli
from support.isolation import ONCE, apart, write_suite

# It runs the real bubblewrap, with each run of options `old` replaced by `new`.
WRAPPER = """#!{python} -IS
import os, re, sys
with open(int(sys.argv[2]), "rb") as listed:
    options = b"\\0" + listed.read()
with open({record!r}, "wb") as record:
    record.write(options)
changed = os.memfd_create("options", 0)
os.write(changed, re.sub({old!r}, {new!r}, options)[1:])
os.lseek(changed, 0, 0)
os.execv({real!r}, ["bwrap", "--args", str(changed), *sys.argv[3:]])
"""
APPARMOR = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
COMPLAINTS = {
    "Unknown option --disable-userns": "install bubblewrap 0.8 or newer",
    "loopback: Failed RTM_NEWADDR: Operation not permitted": APPARMOR,
    "setting up uid map: Permission denied": APPARMOR,
    "Creating new namespace failed: Operation not permitted": "allow user namespaces",
    "something else": "bubblewrap 0.8 or newer",
}
ALL_BUT_IPC = "--unshare-pid --unshare-net --unshare-uts"
WEAKENINGS = [
    ("--unshare-all", "", "cannot start"),
    ("--unshare-user", "", "cannot start"),
    ("--unshare-all", ALL_BUT_IPC, "shares the ipc namespace"),
    ("--unshare-all", "--unshare-all --share-net", "shares the net namespace, reaches the machine's loopback"),
    ("--disable-userns", "", "can make user namespaces"),
    ("--cap-drop ALL", "", "has privileges"),
    ("--die-with-parent", "", "would outlive ProofRun"),
    ("--new-session", "", "is not the first of its own session"),
    ("--as-pid-1", "", "is not the first of its own session"),
    ("--seccomp [0-9]+", "", "has no filter on its system calls"),
    ("--info-fd [0-9]+", "", "cannot start"),
    ("--size [0-9]+", "", "can fill /isolated"),
    ("--remount-ro /", "", "can write in /"),
    ("--remount-ro /proc", "", "can write in /proc"),
    ("--remount-ro /dev", "", "can write in /dev"),
    ("--ro-bind(?= [^\0]*/work )", "--bind", "/work"),
    ("--ro-bind /dev/null [^\0]*/suite.toml", "", "can read"),
    ("--tmpfs /dev/shm", "--tmpfs /spare --bind /dev/shm /dev/shm", "can read /dev/shm/"),
]
# Those of `bwrap --help` in 0.8.0 that confine or lay out files.
IN_VERSION_0_8 = """--args --unshare-all --share-net --unshare-user --unshare-user-try --unshare-ipc --unshare-pid
--unshare-net --unshare-uts --unshare-cgroup --disable-userns --assert-userns-disabled --uid --gid --hostname --chdir
--clearenv --setenv --unsetenv --bind --bind-try --dev-bind --ro-bind --ro-bind-try --remount-ro --proc --dev --tmpfs
--mqueue --dir --file --bind-data --ro-bind-data --symlink --seccomp --add-seccomp-fd --block-fd --info-fd
--json-status-fd --new-session --die-with-parent --as-pid-1 --cap-add --cap-drop --perms --size --chmod"""


def with_each(programs, arguments):
    """Runs with each text as the only `bwrap` on PATH, or with none."""
    os.environ["PATH"] = str(folder := Path.cwd().parent / "programs")
    folder.mkdir()
    results = {}
    for name, text in programs.items():
        if text:
            (folder / "bwrap").write_text(text)
            (folder / "bwrap").chmod(0o755)
        result = cli(*arguments)
        results[name] = {"status": result.status, "err": result.err}
    return results


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("probe")


@pytest.fixture(scope="module")
def results(root):
    def wrapper(old, new):
        old, new = (b"".join(b"\0" + word.encode() for word in text.split(" ") if text) for text in (old, new))
        real, record = needs.program("bwrap"), str(root / "options")
        return WRAPPER.format(python=sys.executable, real=real, record=record, old=old + b"(?=\0)", new=new)

    (work := root / "work").mkdir()
    (work / "agent.py").write_text("raise SystemExit('the agent ran')")
    programs = {
        "missing": None,
        **{said: f"#!/bin/sh\necho 'bwrap: {said}' >&2; exit 1" for said in COMPLAINTS},
        **{old + new: wrapper(old, new) for old, new, _ in WEAKENINGS},
        "waiting": f'#!/bin/sh\n{needs.program("bwrap")} "$@"\nexit',
        "faithful": wrapper("--nothing", ""),
    }
    arguments = ["run", "--agent", "agent.py:agent", "--isolate", *write_suite(work), *ONCE, "--out", "bundle.json"]
    return apart(work, with_each, programs, arguments)


def is_refused(result, *phrases):
    assert result["status"] == 2
    assert "the agent ran" not in result["err"]
    for phrase in phrases:
        assert phrase in " ".join(result["err"].split())
    return True


def test_a_wrapper_that_changes_nothing_passes_the_probe(results):
    assert "the agent ran" in results["faithful"]["err"]
    assert "the agent ran" in results["waiting"]["err"]


def test_a_missing_bubblewrap_is_refused_with_advice(results):
    assert is_refused(results["missing"], "apt install bubblewrap")


def test_an_old_or_forbidden_bubblewrap_is_refused_with_advice(results):
    for said, advice in COMPLAINTS.items():
        assert is_refused(results[said], said, advice)


def test_the_probe_refuses_a_bubblewrap_that_drops_any_confinement(results):
    for old, new, fault in WEAKENINGS:
        assert is_refused(results[old + new], fault, "bubblewrap 0.8 or newer")


def test_no_option_is_newer_than_bubblewrap_0_8(results, root):
    used = {word for word in (root / "options").read_text().split("\0") if word.startswith("--")}
    assert "--disable-userns" in used
    assert used <= set(IN_VERSION_0_8.split())
