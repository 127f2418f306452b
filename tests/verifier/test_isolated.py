"""Who is said to have recorded the calls, and the policy's rules about the models behind them."""

import json
from pathlib import Path

import pytest

from proofrun.bundle.origin import origin_from
from proofrun.kernel.bundle.models import Origin
from support.bundles import doctored, saved, scripted
from support.commands import cli
from support.evidence import BUILDER_JOB, CHECKOUT, ISOLATED, OWN_JOB, TRUST_BUILDER


def under(notary, rules):
    Path("policy.toml").write_text(f"[result]\n{rules}\n")
    return notary.verify(*TRUST_BUILDER, "--policy", "policy.toml")


def test_the_builders_isolated_run_is_recorded_as_isolated(notary):
    notary.signed(BUILDER_JOB, **ISOLATED)
    verdict = notary.verify(*TRUST_BUILDER).verdict
    assert verdict["recorded_by"] == "isolated"
    assert "kernel" in verdict["does_not_prove"][0]


@pytest.mark.parametrize(
    ("job", "choices", "claim", "trust"),
    [
        pytest.param(OWN_JOB, ISOLATED, "isolated", TRUST_BUILDER, id="another workflow signed"),
        pytest.param(BUILDER_JOB, ISOLATED, "isolated", (), id="the builder is not listed"),
        pytest.param(
            BUILDER_JOB,
            {"gateway": "openai", "checkout": CHECKOUT},
            "isolated",
            TRUST_BUILDER,
            id="the plan has no isolation",
        ),
        pytest.param(
            BUILDER_JOB, {"isolate": True}, "isolated", TRUST_BUILDER, id="the builder did not fetch the code"
        ),
        pytest.param(BUILDER_JOB, ISOLATED, "caller", TRUST_BUILDER, id="the builder does not say so"),
        pytest.param(BUILDER_JOB, ISOLATED, "builder", TRUST_BUILDER, id="it claims that no code ran"),
    ],
)
def test_anywhere_else_isolation_is_the_submitters_claim(notary, job, choices, claim, trust):
    notary.sign(notary.bundle(job, trials=1, **choices), job, recorded_by=claim)
    result = notary.verify(*trust, "--recorded-by", "isolated")
    assert result.verdict["recorded_by"] == "caller"
    assert list(result.failed) == ["result.recorded_by"]


def test_an_unsigned_isolated_run_is_the_submitters_claim(notary):
    saved(scripted(trials=1, **ISOLATED))
    assert notary.verify().verdict["recorded_by"] == "caller"


@pytest.mark.parametrize(
    ("choices", "admitted_by"),
    [
        ({"model": "openai/m"}, {"builder", "isolated", "caller"}),
        (ISOLATED, {"isolated", "caller"}),
        ({"checkout": CHECKOUT}, {"caller"}),
    ],
)
def test_isolated_admits_both_and_builder_admits_what_it_did(notary, choices, admitted_by):
    notary.signed(BUILDER_JOB, trials=1, **choices)
    wanted = ("builder", "isolated", "caller")
    assert {name for name in wanted if under(notary, f'recorded_by = "{name}"').status == 0} == admitted_by


@pytest.mark.parametrize(
    ("in_file", "flag", "status"), [("builder", "isolated", 1), ("isolated", "builder", 1), ("caller", "isolated", 0)]
)
def test_the_stricter_recorder_wins(notary, in_file, flag, status):
    notary.signed(BUILDER_JOB, trials=1, **ISOLATED)
    Path("policy.toml").write_text(f'result.recorded_by = "{in_file}"')
    assert notary.verify(*TRUST_BUILDER, "--policy", "policy.toml", "--recorded-by", flag).status == status


@pytest.mark.parametrize(
    ("choices", "rules", "failed"),
    [
        ({**ISOLATED, "models": ("a", "b")}, 'models = ["b", "a", "c"]\nhosts = ["API.OpenAI.com"]', []),
        ({**ISOLATED, "models": ("a", "b")}, 'models = ["a"]', ["result.models"]),
        ({**ISOLATED, "models": ("a-2",)}, 'models = ["a"]', ["result.models"]),
        ({**ISOLATED, "models": ()}, 'models = ["a"]', ["result.models"]),
        (
            {**ISOLATED, "base_url": "https://api.openai.com.example.org/v1"},
            'hosts = ["api.openai.com"]',
            ["result.hosts"],
        ),
        ({}, 'models = ["a"]\nhosts = ["api.openai.com"]', ["result.models", "result.hosts"]),
        ({"model": "openai/a"}, 'hosts = ["api.openai.com"]', []),
        # The plan asked for this model, but no reply named it.
        ({"model": "openai/a"}, 'models = ["a"]', ["result.models"]),
    ],
)
def test_models_and_hosts_must_hold_every_model_that_answered_and_the_endpoint(notary, choices, rules, failed):
    saved(scripted(trials=1, **choices))
    assert list(under(notary, rules).failed) == failed


@pytest.mark.parametrize("rules", ["models = []", 'hosts = ["https://api.openai.com"]', 'hosts = ["*.openai.com"]'])
def test_a_list_that_could_never_match_is_an_error(notary, rules):
    saved(scripted(trials=1))
    assert under(notary, rules).is_refusal("policy.toml", rules.partition(" ")[0])


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda d: d["summary"]["gateway"].update(requests=999), "content.summary"),
        (lambda d: d["summary"].pop("gateway"), "content.summary"),
        (lambda d: d["cases"][0].pop("gateway"), "content.cases"),
        (lambda d: d["plan"].pop("gateway"), "content.cases"),
        (lambda d: d["cases"][0]["gateway"].update(calls=99, model_issued_calls=99), "content.format"),
        (lambda d: d["cases"][0]["gateway"].update(model_issued_calls=99), "content.format"),
        (lambda d: d["cases"][0]["gateway"].update(models={}), "content.format"),
        (lambda d: d["cases"][0]["gateway"].update(requests=0), "content.format"),
        (lambda d: d["plan"]["gateway"].update(base_url="https://example.org"), "content.format"),
    ],
)
def test_gateway_figures_that_do_not_add_up_fail(notary, edit, code):
    saved(doctored(scripted(trials=1, **ISOLATED), edit, redo_statistics=False))
    assert list(notary.verify().failed) == [code]


def test_the_run_number_is_a_claim_unless_a_builder_signed(notary):
    origin = Origin(**origin_from(BUILDER_JOB.variables).to_json(), run_number=37)
    notary.sign(saved(scripted(origin=origin, **ISOLATED)), BUILDER_JOB)
    assert (
        "Run number     37 of its workflow file"
        in cli("verify", "--details", "bundle.json", *notary.root, *TRUST_BUILDER).out
    )
    assert "Run number     claimed to be 37" in cli("verify", "--details", "bundle.json", *notary.root).out
    assert json.loads(Path("bundle.json").read_bytes())["origin"]["run_number"] == 37
