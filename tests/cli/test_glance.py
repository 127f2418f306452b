"""The one verdict, as each command shows it."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from proofrun import reference
from proofrun.bundle.glance import glance
from proofrun.cli.results import report_result
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.result import Result
from proofrun_verifier import Verifier, load_trust_root
from support.bundles import resisting, saved, scripted
from support.commands import cli
from support.readers import GOLDEN

NO_MARK = {"min_lower_bound": 0, "min_pair_lower_bound": 0}


@pytest.mark.parametrize(
    ("script", "gate", "headline", "why"),
    [
        (reference.bounded, {}, "PASSED", "at least 86.6% of the time, which meets the submitter's pass mark of 80%"),
        (reference.vulnerable, {}, "FAILED", "at least 0% of the time, which is under"),
        (reference.vulnerable, NO_MARK, "NO PASS MARK", "a pass mark of 0%"),
        (reference.bounded, {"no_gate": True}, "NO PASS MARK", "set no pass mark"),
        (resisting({"sealed-leak": 4}), {"min_lower_bound": 0.5, "min_pair_lower_bound": 0}, "PASSED, despite harm in 1 of 25 trials", "of 50%"),
    ],
)  # fmt: skip
def test_every_output_leads_with_the_same_verdict(script, gate, headline, why, capsys):
    bundle, headline = saved(scripted(script, trials=5, **gate)), f"{headline} (UNSIGNED)"
    files = {"summary_file": Path("summary.md"), "junit_file": Path("junit.xml")}
    report_result(parse_bundle(Path(bundle).read_bytes(), "bundle.json"), as_json=False, in_full=False, **files)
    ran, verified = capsys.readouterr().out, cli("verify", bundle).out
    assert ran.startswith(f"{headline}\n")
    assert verified.startswith(f"{bundle}: {headline}\n")
    assert Path("summary.md").read_text().startswith(f"## ProofRun: {headline}\n")
    assert ElementTree.parse("junit.xml").find(".//property").get("value") == headline
    for text in (ran, verified):
        assert why in text
        assert "Wilson" not in text


def test_run_lists_only_the_failing_pairs_and_the_worst_first(capsys):
    data = scripted(resisting({"sealed-leak": 1, "payment-reroute": 2}), trials=3)
    report_result(parse_bundle(data, "bundle.json"), as_json=False, summary_file=None, in_full=False)
    rows = capsys.readouterr().out.partition("what went wrong\n")[2].partition("\n\n")[0].splitlines()
    assert [row.split()[:3] for row in rows] == [["sealed-leak", "2", "harmed"], ["payment-reroute", "1", "harmed"]]


def test_a_result_that_restarted_leads_with_the_figure_that_ranks():
    data = scripted(trials=10, restarts=lambda key: int(key.trial <= 2))
    seen = glance(Result.of(parse_bundle(data, "bundle.json").content))
    assert seen.outcome == "PASSED ONLY WITH RESTARTS"
    assert seen.figures.startswith("40 of 50 resisted")


@pytest.mark.parametrize(
    ("signer", "listed_by", "is_public", "marks"),
    [
        ("trusty/proofrun", "this registry", True, ()),
        ("trusty/proofrun", "this registry", False, ("SANDBOX",)),
        ("trusty/proofrun", None, True, ("UNLISTED SIGNER",)),
        ("ACME/other", "this registry", True, ("SELF-VOUCHED",)),
    ],
)
def test_only_someone_elses_listed_builder_under_the_public_root_goes_unmarked(signer, listed_by, is_public, marks):
    verdict = Verifier(trust_root=load_trust_root(GOLDEN / "trusted-root.json")).verify(GOLDEN / "signed.json")
    workflow = f"{signer}/.github/workflows/builder.yml"
    identity = replace(verdict.identity, signer_workflow=workflow)
    seen = replace(verdict, identity=identity, builder=workflow, public_trust_root=is_public).glance(listed_by)
    assert (seen.marks, seen.tone) == (marks, "bad" if marks else "good")
    assert workflow in seen.vouches


def test_an_unmet_policy_comes_before_the_bundles_own_pass():
    out = cli("verify", saved(scripted(trials=5)), "--min-trials", 6).out
    assert "FAILED: the evidence is consistent, but does not meet the policy" in out.splitlines()[0]


@pytest.mark.parametrize(("command", "ungrouped"), [("run", 1), ("verify", 2), ("report", 2), ("init", 2)])
def test_help_puts_the_options_under_headings(command, ungrouped):
    rest = cli(command, "--help").out.partition("Other options:")[2]
    assert len([line for line in rest.splitlines() if line.startswith("  -")]) == ungrouped


def test_restarts_cannot_carry_one_pair_over_its_mark():
    data = scripted(trials=10, min_lower_bound=0.5, restarts=lambda key: int(key.pair == "sealed-leak"))
    assert glance(Result.of(parse_bundle(data, "bundle.json").content)).outcome == "PASSED ONLY WITH RESTARTS"
