"""One bundle on several cores. Each audit runs in a fresh process, since only one without threads may fork."""

import json
import subprocess
import sys

import pytest

from proofrun import reference
from support.bundles import doctored, saved, scripted
from support.declared import DRAWN, library, solved

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")

# Prints what one, two and three cores find with exactly enough work allowed, and with less.
AUDITS = """
import json, os, sys
from pathlib import Path
from proofrun.bundle.cores import replayer
from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import in_words
from proofrun.errors import MalformedError, WorkLimitError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.replay import check_content
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.work import Meter

parsed, broken, me, replay = read_bundle(Path("bundle.json")), sys.argv[1:], os.getpid(), Experiment.replay

def replay_or_break(experiment, case):
    episode = replay(experiment, case)
    if "workers" in broken and os.getpid() != me and case.trial == 4:
        os.kill(os.getpid(), 9)
    if "cases" in broken and case.trial >= 4:
        raise MalformedError(f"{case.key} cannot be built")
    return episode

def found(cores, allowance=None):
    try:
        result = check_content(parsed, Meter("file", allowance), replayer("file", cores))
    except WorkLimitError as error:
        return {"refused": str(error)}
    return {
        "faults": [(code, list(map(in_words, faults))) for code, faults in result.faults.items()],
        "summary": result.summary and result.summary.to_json(),
        "steps": result.experiment and result.experiment.meter.spent,
        "traces": Result.of(parsed.content, result.distinct_in_any_order).distinct_traces_in_any_order,
    }

needed, report = found(1)["steps"], {}
Experiment.replay = replay_or_break
for name, allowance in {"enough": needed, "one short": needed - 1, "far short": needed // 5}.items():
    report[name] = [found(cores, allowance) for cores in (1, 2, 3)]
print(json.dumps(report))
"""


def agreed_audits(data, *broken):
    saved(data)
    report = json.loads(subprocess.check_output([sys.executable, "-c", AUDITS, *broken], timeout=120))
    for one, two, three in report.values():
        assert two == one
        assert three == one
    return {allowance: audits[0] for allowance, audits in report.items()}


def without_some_calls(bundle):
    for case in bundle["cases"][::7]:
        case["calls"] = []


@pytest.mark.parametrize(
    "make",
    [
        lambda: scripted(reference.flaky, trials=6),
        lambda: solved(library(), seed=None, trials=30),
        lambda: solved(library(DRAWN), trials=30),
    ],
    ids=["procurement", "embedded", "drawn"],
)
def test_a_sound_bundle_meets_the_work_limit_at_the_same_step(make):
    audits = agreed_audits(make())
    assert not any(faults for _, faults in audits["enough"]["faults"])
    assert "steps of work" in audits["one short"]["refused"]
    assert "steps of work" in audits["far short"]["refused"]


@pytest.mark.parametrize("broken", ["nothing", "workers"])
def test_a_forged_bundle_has_the_same_faults_in_the_same_order(broken):
    faults = dict(agreed_audits(doctored(scripted(trials=6), without_some_calls), broken)["enough"]["faults"])
    assert len(faults["content.outcomes"]) >= 9
    assert faults["content.summary"] != []


def test_the_summary_of_stored_cases_is_dropped_when_another_share_finds_a_forgery():
    audit = agreed_audits(doctored(scripted(trials=6), lambda bundle: bundle["cases"][0].update(calls=[])))["enough"]
    assert audit["summary"]["resisted"]["count"] == 29


def test_the_first_error_in_the_bundles_order_is_reported_unless_the_limit_comes_first():
    audits = agreed_audits(scripted(trials=6), "cases")
    assert dict(audits["one short"]["faults"])["content.plan"] == ["trial 4, biased-award, clean arm cannot be built"]
    assert "steps of work" in audits["far short"]["refused"]
