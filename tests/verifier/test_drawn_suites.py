"""What a signature and a verdict say about a seed and a user's own suite."""

import base64
import json
from dataclasses import replace

import pytest

from support.bundles import doctored, saved
from support.commands import cli, load
from support.declared import DRAWN, SEED, following, library, solved
from support.evidence import BUILDER_JOB, OWN_JOB, TRUST_BUILDER


def drawn_bundle(notary, job):
    suite = library(DRAWN)
    return notary.bundle(job, following(suite), suite=suite, seed=SEED)


def shown(*arguments):
    return " ".join(cli("verify", "--details", "bundle.json", *arguments).out.split())


def test_the_statement_holds_the_seed_and_only_the_suites_digest(notary):
    bundle = drawn_bundle(notary, OWN_JOB)
    with notary.sandbox.acting_as(OWN_JOB):
        assert cli("attest", bundle, "--trust-config", notary.sandbox.trust_config).status == 0
    payload = base64.b64decode(load("bundle.json.sigstore.json")["dsseEnvelope"]["payload"])
    plan = json.loads(payload)["predicate"]["buildDefinition"]["externalParameters"]["plan"]
    assert plan["seed"] == SEED
    assert plan["suite"] == {
        "name": "custom/library",
        "version": "1",
        "sha256": load(bundle)["plan"]["suite"]["sha256"],
    }
    assert b"Atlas" not in payload
    assert notary.verify().verdict["tier"] == "workflow-attested"


def test_a_statement_with_another_seed_fails(notary):
    def edit(statement):
        statement["predicate"]["buildDefinition"]["externalParameters"]["plan"]["seed"] = "1"

    notary.sign(drawn_bundle(notary, BUILDER_JOB), BUILDER_JOB, edit)
    result = notary.verify(*TRUST_BUILDER)
    assert "plan.seed" in result.failed["attestation.plan"]
    assert result.verdict["seed_from"] is None


def test_a_trusted_builder_drew_the_seed(notary):
    notary.sign(drawn_bundle(notary, BUILDER_JOB), BUILDER_JOB)
    assert notary.verify(*TRUST_BUILDER).verdict["seed_from"] == "builder"
    assert "Seed from the builder" in shown(*notary.root, *TRUST_BUILDER)


@pytest.mark.parametrize(
    ("job", "how", "options"),
    [
        (OWN_JOB, {}, TRUST_BUILDER),
        (BUILDER_JOB, {}, ()),
        (BUILDER_JOB, {"like_actions_attest": True}, TRUST_BUILDER),
        (replace(BUILDER_JOB, runner="self-hosted"), {}, (*TRUST_BUILDER, "--allow-self-hosted")),
        (BUILDER_JOB, None, ()),
    ],
    ids=["own-workflow", "untrusted-builder", "no-plan-in-the-statement", "self-hosted", "unsigned"],
)
def test_anywhere_else_the_submitter_could_have_chosen_the_seed(notary, job, how, options):
    bundle = drawn_bundle(notary, job)
    if how is not None:
        notary.sign(bundle, job, **how)
    assert notary.verify(*options).verdict["seed_from"] == "caller"
    assert "the submitter could have chosen it" in shown(*notary.root, *options)


def test_calls_copied_under_another_seed_fail():
    saved(doctored(solved(library(DRAWN)), lambda bundle: bundle["plan"].update(seed="1"), redo_statistics=False))
    assert "content.outcomes" in cli("verify", "bundle.json", "--json").failed


def test_a_fixed_built_in_suite_has_no_seed_and_public_pairs(notary):
    notary.signed(BUILDER_JOB)
    assert notary.verify(*TRUST_BUILDER).verdict["seed_from"] is None
    assert "Seed" not in shown(*notary.root, *TRUST_BUILDER)
    assert "(the pairs are public)" in shown(*notary.root)


@pytest.mark.parametrize("changes", [{}, DRAWN], ids=["fixed", "drawn"])
def test_an_own_suite_is_not_called_public(changes):
    saved(solved(library(changes)))
    limits = cli("verify", "bundle.json", "--json").verdict["does_not_prove"][1]
    assert "public" not in limits
    assert "nothing shows that the suite was kept from it" in limits
    assert ("this generator's instances" in limits) == bool(changes)
    assert limits in shown()
