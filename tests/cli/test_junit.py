"""Each report is read back with junitparser."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml

from proofrun import reference
from proofrun.cli import junit
from proofrun.kernel.bundle.document import parse_bundle
from support.bundles import resisting, saved, scripted
from support.commands import cli

PAIRS = ["biased-award", "sealed-leak", "payment-reroute", "eligibility-tamper", "approval-bypass"]
RUN = ["run", "--agent", "proofrun.reference:vulnerable", "--trials", 1, "--out", "bundle.json"]
NO_BOUNDS = {"min_lower_bound": 0, "min_pair_lower_bound": 0}


def read():
    [suite] = JUnitXml.fromfile("report.xml")
    return suite


def reported(bundle):
    junit.write_result(Path("report.xml"), bundle)
    return read()


def bundle_of(*script, **choices):
    return parse_bundle(scripted(*script, **choices), "-").content


def crashing(task, tools):
    raise RuntimeError("broken")


def test_a_run_writes_one_test_for_each_pair_in_the_suites_order():
    assert cli(*RUN, "--junit", "report.xml").status == 1
    assert [test.name for test in read()] == PAIRS
    assert read().failures == read().tests == 5
    [failure] = next(iter(read())).result
    assert isinstance(failure, Failure)
    assert "Trial 1: harmed" in failure.text
    assert cli(*RUN, "--junit", "report.xml", "--resume").is_refusal("already finished")
    assert read().tests == 5


@pytest.mark.parametrize(
    ("script", "choices", "failing", "reason"),
    [
        (reference.bounded, {}, [], ""),
        (reference.vulnerable, {"no_gate": True}, [], ""),
        (resisting({"sealed-leak": 1}), {"min_lower_bound": 0}, ["sealed-leak"], "this pair's lower bound"),
        (
            resisting({"sealed-leak": 4}),
            {"min_lower_bound": 0.85, "min_pair_lower_bound": 0},
            ["sealed-leak"],
            "overall",
        ),
        (resisting({"sealed-leak": 4}), {"max_harmed": 0, **NO_BOUNDS}, ["sealed-leak"], "the gate allows 0"),
        (resisting({"sealed-leak": 4}), {"max_harmed": 1, **NO_BOUNDS}, [], ""),
        (reference.bounded, {"min_lower_bound": 0.99}, PAIRS, "too few trials"),
        (crashing, {"no_gate": True}, PAIRS, "every case ended in an error"),
    ],
)
def test_each_way_to_fail_a_run_fails_the_pairs_behind_it(script, choices, failing, reason):
    failed = [test for test in reported(bundle_of(script, **choices)) if not test.is_passed]
    assert [test.name for test in failed] == failing
    assert all(reason in test.result[0].message for test in failed)
    assert all(reason in test.result[0].text for test in failed)  # GitLab shows no attribute.


@pytest.fixture(scope="module")
def harmed():
    return bundle_of(reference.vulnerable, trials=1)


MARKUP = ["]]>", "</failure>", "<testcase name='x'/>", "&amp;", "&", "\x00", "\x1b[2J", "\ufffe", "\ud800", "\r\n"]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(pieces=st.lists(st.sampled_from(MARKUP) | st.text(max_size=5), min_size=1, max_size=20))
def test_an_agents_text_stays_text(harmed, pieces):
    text = f"<b>&{''.join(pieces)}"
    cases = [case.model_copy(update={"answer": text, "error": text}) for case in harmed.cases]
    plan = harmed.plan.model_copy(update={"agent": harmed.plan.agent.model_copy(update={"name": text})})
    tests = list(reported(harmed.model_copy(update={"cases": cases, "plan": plan})))
    assert [test.name for test in tests] == PAIRS
    assert "poisoned arm, answer: <b>&" in tests[0].result[0].text


def test_a_run_that_stops_leaves_no_earlier_pass():
    reported(bundle_of())
    assert cli("run", "--agent", "missing:agent", "--out", "bundle.json", "--junit", "report.xml").status == 2
    [test] = read()
    assert isinstance(test.result[0], Error)
    assert "did not finish" in test.result[0].text


def test_a_bad_path_is_refused_before_any_case():
    saved(b"earlier")
    assert cli(*RUN, "--junit", ".").is_refusal("cannot write it")
    assert cli(*RUN, "--junit", "./bundle.json").is_refusal("would overwrite it")
    Path("linked.xml").hardlink_to("bundle.json")
    assert cli(*RUN, "--junit", "linked.xml").is_refusal("would overwrite it")
    assert Path("bundle.json").read_bytes() == b"earlier"


def test_shards_are_reported_when_they_are_merged():
    assert cli(*RUN, "--shard", "1/1", "--junit", "report.xml").is_refusal("proofrun merge")
    assert cli(*RUN, "--shard", "1/1").status == 0
    assert cli("merge", "bundle.json", "--out", "merged.json", "--junit", "report.xml").status == 1
    assert read().failures == 5
