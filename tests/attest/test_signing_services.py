"""Signing against what the real services do: outages, refusals, timestamps and unusual claims."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import urllib3

from proofrun.attest import outages
from support import needs
from support.commands import cli, load
from support.evidence import OWN_JOB, Notary
from support.sandboxes import FULCIO, REKOR, TOKEN, TSA, FlakySandbox, TimestampingSandbox

ATTESTATION = "bundle.json.sigstore.json"
# More than sigstore and urllib3 retry by themselves.
LONG_OUTAGE = 5
AT_A_COMMIT = replace(OWN_JOB, workflow_ref=f"acme/agent/{OWN_JOB.workflow}@{OWN_JOB.commit}")
REQUIRED = replace(OWN_JOB, workflow_ref="acme/rules/.github/workflows/gate.yml@refs/heads/stable")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that signing would have waited."""
    monkeypatch.setattr(outages, "time", SimpleNamespace(sleep=(waited := []).append))
    monkeypatch.setattr(urllib3.Retry, "sleep", lambda *_: None)
    return waited


@pytest.fixture
def flaky():
    with FlakySandbox(Path("sandbox")) as sandbox:
        yield Notary(sandbox)


@pytest.fixture
def stamping():
    with TimestampingSandbox(Path("sandbox")) as sandbox:
        yield Notary(sandbox)


def attest(notary, job=OWN_JOB):
    notary.bundle()
    with notary.sandbox.acting_as(job):
        return cli("attest", "bundle.json", "--trust-config", notary.sandbox.trust_config)


def workflow_in(statement):
    return statement["predicate"]["buildDefinition"]["externalParameters"]["workflow"]


def timestamps():
    return (load(ATTESTATION)["verificationMaterial"].get("timestampVerificationData") or {}).get("rfc3161Timestamps")


@pytest.mark.parametrize("service", [TOKEN, FULCIO, REKOR])
@pytest.mark.parametrize("status", [429, 503, None])
def test_signing_outlasts_an_outage(flaky, service, status):
    flaky.sandbox.faults[service] = [status] * (LONG_OUTAGE if service != TOKEN or status is None else 1)
    assert attest(flaky).status == 0
    assert flaky.sandbox.faults[service] == []
    assert flaky.verify().verdict["provenance"] == "verified"


def test_an_endless_outage_gets_five_tries_each_with_a_fresh_token(flaky, pauses):
    flaky.sandbox.faults[FULCIO] = [500] * 100
    assert attest(flaky).is_refusal("the service said no", "all 5 tries")
    assert flaky.sandbox.tokens_issued == 5
    assert pauses == [1, 4, 15, 30]
    assert not Path(ATTESTATION).exists()


@pytest.mark.parametrize("service", [TOKEN, FULCIO, REKOR])
@pytest.mark.parametrize("status", [400, 403])
def test_a_refusal_is_never_retried(flaky, service, status):
    flaky.sandbox.faults[service] = [status]
    assert attest(flaky).is_refusal("the service said no")
    assert flaky.sandbox.requests[service] == 1


def test_a_log_entry_with_a_timestamp_verifies_after_the_authority_stumbles(stamping):
    stamping.sandbox.faults[TSA] = [503]
    assert attest(stamping).status == 0
    assert len(timestamps()) == 1
    assert load(ATTESTATION)["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    assert stamping.verify().verdict["provenance"] == "verified"


def test_the_logs_promise_is_enough_while_the_timestamp_authority_is_down(stamping):
    stamping.sandbox.faults[TSA] = [503] * 100
    assert attest(stamping).status == 0
    assert not timestamps()
    assert stamping.verify().verdict["provenance"] == "verified"


def test_a_timestamp_stands_in_for_the_promise_only_if_it_is_over_this_signature(stamping):
    attest(stamping)
    another = timestamps()
    attest(stamping)
    document = load(ATTESTATION)
    del document["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    Path(ATTESTATION).write_text(json.dumps(document))
    assert stamping.verify().status == 0
    document["verificationMaterial"]["timestampVerificationData"]["rfc3161Timestamps"] = another
    Path(ATTESTATION).write_text(json.dumps(document))
    assert list(stamping.verify().failed) == ["attestation.signature"]


def test_gh_accepts_a_log_entry_with_a_timestamp(stamping):
    attest(stamping)
    command = [*needs.offline(), needs.program("gh"), "attestation", "verify", "bundle.json", "--repo", "acme/agent"]
    command += ["--bundle", ATTESTATION, "--custom-trusted-root", stamping.sandbox.trusted_root, "--format", "json"]
    [result] = json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"], "HOME": os.getcwd()}))
    assert result["verificationResult"]["verifiedTimestamps"]


@pytest.mark.parametrize(
    ("job", "ref", "path", "failed"),
    [
        (AT_A_COMMIT, "refs/heads/main", OWN_JOB.workflow, []),
        (AT_A_COMMIT, OWN_JOB.commit, OWN_JOB.workflow, []),
        (AT_A_COMMIT, "refs/heads/other", OWN_JOB.workflow, ["attestation.statement"]),
        (AT_A_COMMIT, None, OWN_JOB.workflow, ["attestation.statement"]),
        (REQUIRED, "refs/heads/main", "acme/rules/.github/workflows/gate.yml", []),
        (REQUIRED, "refs/heads/main", OWN_JOB.workflow, ["attestation.statement"]),
    ],
)
def test_actions_attest_may_name_either_ref_in_the_certificate_and_no_other(notary, job, ref, path, failed):
    def edit(statement):
        workflow_in(statement).update(ref=ref, path=path)

    notary.sign(notary.bundle(job), job, edit, like_actions_attest=True)
    assert list(notary.verify().failed) == failed


def test_proofruns_own_statement_names_the_workflow_files_ref_as_released_verifiers_expect(notary):
    signed = []
    notary.sign(notary.bundle(), REQUIRED, signed.append)
    assert workflow_in(signed[0])["ref"] == "refs/heads/stable"
    assert workflow_in(signed[0])["path"] == ".github/workflows/gate.yml"
    assert notary.verify().status == 0
    notary.sign("bundle.json", REQUIRED, lambda statement: workflow_in(statement).update(ref=REQUIRED.ref))
    assert list(notary.verify().failed) == ["attestation.statement"]


def test_a_token_without_a_ref_is_refused_with_advice_before_anything_is_published(flaky):
    assert attest(flaky, replace(AT_A_COMMIT, ref="")).is_refusal("ref is empty", "on: push: tags")
    assert flaky.sandbox.requests[FULCIO] == 0
