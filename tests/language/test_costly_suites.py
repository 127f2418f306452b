"""A stranger's suite gets a verdict or a clear refusal. Work is counted, never timed."""

import tracemalloc

import pytest

from proofrun.bundle.replay import audit, recompute
from proofrun.errors import WorkLimitError
from proofrun.kernel import work
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from support.bundles import saved, scripted
from support.commands import cli
from support.costly import calling
from support.costly_suites import COSTLY, bundle, idle, with_schema
from support.declared import DRAWN, SEED, library, solved

JUDGED = ["a number that squares", "a template that swells"]
UNJUDGED = [name for name in COSTLY if name not in JUDGED]
# In steps. A reader's real limit takes seconds to reach, and this mark already tells costly from honest.
COSTLY_MARK = 500_000


def replay_on(meter, data):
    bundle = parse_bundle(data, "bundle.json").content
    recompute(Experiment.of(bundle.plan, meter), bundle.cases)


@pytest.mark.parametrize(
    "plain",
    [bundle, idle, lambda: solved("support", trials=1, tool_policy="packaged")],
    ids=["calls", "cases", "support"],
)
def test_an_honest_bundle_is_charged_under_half_of_the_costly_mark(plain):
    replay_on(meter := work.Meter(), plain())
    assert meter.spent < COSTLY_MARK / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", UNJUDGED)
def test_each_kind_of_costly_work_is_charged_past_the_mark(name):
    with pytest.raises(WorkLimitError):
        replay_on(work.Meter("file", COSTLY_MARK), COSTLY[name]())


@pytest.mark.slow
def test_the_real_limit_refuses_a_small_file_that_only_takes_time():
    assert cli("verify", saved(COSTLY["searching"]())).is_refusal("needs more than the limit", "--no-work-limit")


def test_a_huge_number_refuses_its_call_and_the_bundle_gets_a_verdict():
    assert "content.summary" in cli("verify", saved(COSTLY["a number that squares"]()), "--json").failed


def test_a_trial_too_large_to_build_fails_the_plan():
    failed = cli("verify", saved(COSTLY["a template that swells"]()), "--json").failed
    assert "cannot be built" in failed["content.plan"]


@pytest.mark.parametrize("name", ["texts that are kept", "results that are kept", "many pairs"])
def test_the_real_limit_bounds_memory(name):
    saved(COSTLY[name]())
    tracemalloc.start()
    try:
        assert cli("verify", "bundle.json").is_refusal("holds more in memory")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_idle", [True, False])
def test_an_honest_suites_trials_pay_for_themselves(is_idle):
    suite = library(DRAWN)
    data = scripted(calling(), suite=suite, seed=SEED, trials=100) if is_idle else solved(suite, trials=100)
    assert audit(parse_bundle(data, "bundle.json")).experiment.meter.spent < len(data) * work.STEPS_A_BYTE / 4


@pytest.mark.parametrize("suite", ["support", "coding"])
def test_a_built_in_suites_trials_pay_for_themselves_under_its_policy(suite):
    data = solved(suite, trials=5, tool_policy="packaged")
    assert audit(parse_bundle(data, "bundle.json")).experiment.meter.spent < len(data) * work.STEPS_A_BYTE


def test_a_reference_with_an_overlong_index_fails_the_plan():
    data = with_schema({"$ref": "#/$defs/s/allOf/0000000009999", "allOf": [{}]})
    assert "only a reference" in cli("verify", saved(data), "--json").failed["content.plan"]
