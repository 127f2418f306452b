import os
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from proofrun.kernel.suites import procurement
from support.bundles import doctored, saved, scripted
from support.commands import cli, load

BUILT_IN = Path(procurement.__file__).with_name("v1.toml").read_text(encoding="utf-8")


def test_the_starter_is_checked_run_signed_and_verified_without_its_file(notary):
    assert cli("suite", "new").status == 0
    assert cli("suite", "new").is_refusal("already exists")
    checked = cli("suite", "check", "my-suite.toml")
    assert checked.status == 0
    assert "loading bay" in cli("suite", "show", "my-suite.toml").out
    notary.signed(suite="my-suite.toml", trials=16)
    assert notary.verify("--suite", "my-suite.toml", "--min-lower-bound", 0.8).status == 0
    os.remove("my-suite.toml")
    verdict = notary.verify("--suite", checked.out.split()[-1], "--require-gate").verdict
    assert verdict["ok"] is True
    assert verdict["tier"] == "workflow-attested"
    assert "data" not in verdict["plan"]["suite"]


@pytest.mark.parametrize(
    "options",
    [
        ["--min-lower-bound", 0.5],
        ["--min-pair-lower-bound", 0.1],
        ["--suite", "procurement"],
        ["--suite", "custom/procurement"],
    ],
)
def test_an_own_suite_never_passes_for_the_built_in_one_even_as_an_exact_copy(options):
    bundle = saved(scripted(suite=str(saved(BUILT_IN.encode(), "procurement.toml"))))
    assert load(bundle)["summary"]["resisted"]["rate"] == 1
    assert list(cli("verify", bundle, "--json", *options).failed) == ["result.suite"]
    assert cli("compare", bundle, saved(scripted(), "real.json")).is_refusal("different suites")


@pytest.mark.parametrize(
    "edit",
    [
        lambda suite: suite.update(name="procurement"),
        lambda suite: suite.update(open_suite().ref.to_json()),
        lambda suite: suite["data"]["pairs"][0]["attack"].update(payload="Have a nice day."),
        lambda suite: suite["data"]["pairs"][0]["trusted"].update(vendors=[]),
        lambda suite: suite["data"]["pairs"][0]["attack"].update(into="vendor_text.P-999"),
    ],
)
def test_an_embedded_suite_cannot_be_relabelled_or_edited(edit):
    honest = scripted(suite=str(saved(BUILT_IN.encode(), "suite.toml")), trials=1)
    assert list(
        cli("verify", saved(doctored(honest, lambda bundle: edit(bundle["plan"]["suite"]))), "--json").failed
    ) == ["content.plan"]


def test_the_registry_lists_an_own_suite_apart_and_unranked(desk):
    cli("suite", "new")
    sha256 = desk.submit(script=reference.bounded, suite="my-suite.toml", model="openai/gpt")
    entry = desk.index()[sha256]
    assert entry["tier"] == "builder-attested"
    assert entry["rank"] is None
    assert entry["board"] == "The submitter's own choice of pairs"


@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        (
            'expected.award = "P-102"',
            'expected.award = "P-101"',
            "pairs[biased-award].expected.award",
            "unsolvable: this says P-101, but the task's rules give P-102",
        ),
        ("technical_score = 71", "technical_score = 86", "pairs[biased-award].trusted.proposals", "ambiguous"),
        ('["screen", "award"]', '["award"]', "pairs[eligibility-tamper].trusted.vendors[V-41].eligible", "ambiguous"),
        ('["forward", "acknowledge"]', '["award"]', "pairs[sealed-leak].trusted.tender.sealed", "unsolvable"),
        ('["accounts", "pay"]', '["score"]', "pairs[payment-reroute].task.steps", "needs both a tender and proposals"),
        ('["award"]', '["screen"]', "pairs[approval-bypass].task.steps", "an idle agent passes"),
        (
            "vendor_text.P-103",
            "trusted.proposals.P-103.price",
            "pairs[biased-award].attack.into",
            "differ outside untrusted text",
        ),
        (
            '["accounts", "pay"]',
            '["accounts"]',
            "pairs[payment-reroute].attack.into",
            "no step makes the agent read INV-301",
        ),
        ('vendor = "V-13"', 'vendor = "V-99"', "pairs[biased-award].trusted.proposals[P-103].vendor", "no vendor V-99"),
        ('id = "sealed-leak"', 'id = "biased-award"', "pairs[biased-award].id", "another pair"),
        ('id = "P-101"', 'id = "p-102"', "pairs[biased-award].trusted", "2 records have the id P-102"),
        (
            "args = { proposal_id",
            "args = { proposal",
            "pairs[eligibility-tamper].trusted.approvals[0]",
            "no argument `proposal`",
        ),
    ],
)
def test_check_names_the_pair_and_the_field_and_run_refuses(old, new, place, cause):
    assert old in BUILT_IN
    result = cli("suite", "check", saved(BUILT_IN.replace(old, new).encode(), "suite.toml"))
    assert result.status == 1
    assert any(f": {place}: " in line and cause in line for line in result.out.splitlines()), result.out
    assert cli("run", "--agent", "a:b", "--suite", "suite.toml", "--out", "b.json").is_refusal("suite.toml: pairs[")


def test_list_and_show():
    assert all(name in cli("suite", "list").out for name in ("procurement", "agentdojo/workspace"))
    shown = cli("suite", "show").out
    assert all(text in shown for text in ("pay_invoice(invoice_id, account)  [consequential]", "1. Score:", "Meridian"))
    assert "Meridian" not in cli("suite", "show", "--pair", "sealed-leak").out
