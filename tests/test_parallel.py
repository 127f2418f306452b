import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from proofrun import reference
from support.bundles import doctored, saved, scripted
from support.commands import is_alive, process, wait_until
from support.evidence import TRUST_BUILDER
from support.registry import builder_job

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)

# Prints a worker's process id for each item after the first, for a long time.
BUSY = """
import os, signal, time
from proofrun.parallel import map_on_cores
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    for pid in map_on_cores(lambda _: time.sleep(0.05) or os.getpid(), range(10_000)):
        if pid != os.getpid():
            print(pid, flush=True)
except KeyboardInterrupt:
    pass
"""
COUNTING_FORKS = """
import os, sys
from proofrun.cli import main
os.register_at_fork(before=lambda: print("forked", file=sys.stderr))
main()
"""


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_many_bundles_give_the_same_report_on_one_core_and_on_several(notary, options):
    files = [notary.signed(builder_job(f"owner-{n}"), file=f"{n}.json", trials=1) for n in range(7)]
    forged = saved(doctored(scripted(trials=1), lambda bundle: bundle["cases"][0].update(calls=[])), "forged.json")
    command = ("verify", *files[:3], forged, "absent.json", *files[3:], *notary.root, *TRUST_BUILDER, *options)
    several = process(*command)
    assert several == process(*command, preexec_fn=on_one_core)
    assert several.is_refusal("absent.json")
    assert several.out.count("content.outcomes") >= 1
    assert several.out.count("builder-attested") >= 7


@pytest.mark.slow
def test_the_site_is_the_same_on_one_core_and_on_several(desk, notary):
    digests = [desk.submit(builder_job(f"owner-{n}"), reference.flaky) for n in range(10)]
    Path("registry/entries", max(digests), "bundle.json").write_text("{}")

    def build(out, **options):
        result = process("dashboard", *notary.root, "--out", out, **options)
        files = {path.relative_to(out): path.read_bytes() for path in Path(out).rglob("*") if path.is_file()}
        return result.status, result.err, files

    status, problems, files = build("several")
    serial_status, serial_problems, serial_files = build("one", preexec_fn=on_one_core)
    assert status == serial_status
    assert problems == serial_problems
    assert files == serial_files
    assert max(digests) in problems
    assert sum(path.name == "badge.svg" for path in files) == 9


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)])
def test_workers_end_quietly_with_their_parent(stop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BUSY], start_new_session=True, **pipes) as parent:
        workers = set()
        while len(workers) < 2:
            workers.add(int(parent.stdout.readline()))
        stop(parent.pid)
        assert parent.communicate(timeout=60)[1] == b""
    wait_until(lambda: not any(map(is_alive, workers)))


def mapped(function):
    script = f"import os, proofrun.parallel as p; me = os.getpid(); print(*p.map_on_cores({function}, range(12)))"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)


def test_a_killed_workers_items_are_still_done():
    result = mapped("lambda n: os.kill(os.getpid(), 9) if n == 4 and os.getpid() != me else n")
    assert result.stdout.split() == [str(n) for n in range(12)]
    assert result.stderr == ""


def test_an_error_in_a_worker_is_raised_once_in_the_parent():
    result = mapped("lambda n: 1 / (n - 4)")
    assert result.returncode == 1
    assert result.stderr.count("Traceback") == 1
    assert "ZeroDivisionError" in result.stderr


def test_a_worker_starts_no_workers():
    first, *in_workers = map(int, mapped("lambda _: p.usable_cores()").stdout.split())
    assert first > 1
    assert in_workers == [1] * 11


@pytest.mark.slow
def test_only_a_large_bundle_is_spread_and_its_report_is_the_same():
    def verify(trials, **options):
        file = saved(doctored(scripted(trials=trials), lambda bundle: bundle["cases"][-1].update(calls=[])))
        command = [sys.executable, "-c", COUNTING_FORKS, "verify", "--json", file]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)

    several, one = verify(100), verify(100, preexec_fn=on_one_core)
    assert "forked" in several.stderr
    assert "forked" not in one.stderr
    assert "forked" not in verify(1).stderr
    assert several.stdout == one.stdout
    assert "trial 100" in several.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("was", "now", "cause"),
    [
        (b'"args":{}', b'"args":{"n":1}', "content.digest"),
        (b'"args":{}', b'"args":{"n":1e999}', "cannot carry exactly"),
        (b'"args":{}', b'"args":{"n":1e999},"extra":1', "unknown field"),
    ],
)
def test_a_digest_made_on_a_second_core_gives_the_same_report(was, now, cause):
    padded = doctored(scripted(trials=1), lambda bundle: bundle["cases"][0].update(answer="a" * 5_000_000))
    command = [sys.executable, "-c", COUNTING_FORKS, "verify", saved(padded.replace(was, now, 1))]
    several = subprocess.run(command, capture_output=True, text=True, timeout=60)
    one = subprocess.run(command, capture_output=True, text=True, timeout=60, preexec_fn=on_one_core)
    assert several.stderr == "forked\n"
    assert several.stdout == one.stdout
    assert cause in several.stdout
