"""Asks the kernel for its ruling, and puts that into words. Nothing here changes what holds."""

from proofrun.bundle.cores import parse_on_cores, replayer
from proofrun.kernel.checks.attestations import Attestations, SignatureChecker
from proofrun.kernel.checks.core import rule_on_bundle, rule_on_provenance
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.checks.ruling import Finding, Ruling
from proofrun.kernel.formats.jsontext import collector_paused
from proofrun.kernel.work import Meter
from proofrun_verifier.verdict import Check, Verdict

# A check's value takes the place of {}.
_EXPECTED = {
    "content.format": "a well-formed bundle",
    "content.plan": "a plan whose digests match what it names",
    "content.cases": "every planned case, once",
    "content.outcomes": "the outcomes that replay gives",
    "content.summary": "the statistics that replay gives",
    "content.gate": "the gate verdict that replay gives",
    "content.digest": "a content digest that matches",
    "attestation.present": "an attestation",
    "attestation.certificate": "a Fulcio certificate for a GitHub Actions job",
    "attestation.signature": "a signature, certificate chain and log entry that hold under the trust root",
    "attestation.predicate": "an in-toto statement of type {}",
    "attestation.subject": "a signature over sha256:{}",
    "attestation.statement": "a statement that agrees with the certificate",
    "attestation.origin": "a signature from the run that the bundle names",
    "attestation.plan": "the bundle's plan in the statement",
}
_NOTES = {
    "pending": "Provenance is pending: the bundle claims to come from {origin}, but there is no attestation: {absent}.",
    "private_root": "The trust root is NOT Sigstore's public one: whoever holds its keys can sign as anyone.",
    "any_signer": "No identity was required, so any repository could have signed this. Pass --repo to require one.",
    "unlisted_builder": "The signer is a reusable workflow that the policy does not list as a builder at this commit.",
    "later_attempt": "The trials ran in attempt {origin.run_attempt}, and attempt {signer.run_attempt} signed them.",
}


def judge_bundle(
    data: bytes,
    file: str,
    attestations: Attestations,
    policy: Policy,
    checker: SignatureChecker | None,
    *,
    no_work_limit: bool = False,
) -> Verdict:
    meter = Meter.for_file(file, len(data), no_work_limit=no_work_limit)
    with collector_paused():
        ruling = rule_on_bundle(data, file, attestations, policy, checker, meter, parse_on_cores, replayer(file))
    return _verdict(ruling, attestations, data)


def judge_provenance(
    sha256: str, file: str, attestations: Attestations, policy: Policy, checker: SignatureChecker | None
) -> Verdict:
    return _verdict(rule_on_provenance(sha256, file, attestations, policy, checker), attestations, None)


def _verdict(ruling: Ruling[Finding], attestations: Attestations, data: bytes | None) -> Verdict:
    absent = f"none in {attestations.source}" + ("" if attestations.documents is None else ", which is empty")

    def worded(finding: Finding) -> Check:
        code, expected = finding.code, _expected(finding)
        if finding.failed:
            from proofrun_verifier.failures import found_and_advice

            return Check.of(code, False, expected, *found_and_advice(finding, ruling, data, absent))
        if code == "attestation.present":
            return (
                Check(code, "passed", f"{expected} in {attestations.source}")
                if finding.holds
                else Check(code, "skipped", absent)
            )
        return Check(code, "passed", expected) if finding.holds else Check(code, "skipped", "an earlier check failed")

    notes = (_NOTES[note].format(origin=ruling.origin, signer=ruling.identity, absent=absent) for note in ruling.notes)
    return Verdict(**{**vars(ruling), "checks": tuple(map(worded, ruling.checks)), "notes": tuple(notes)})


def _expected(finding: Finding) -> str:
    if finding.code.startswith("result."):
        from proofrun_verifier.failures import requirement

        return requirement(finding)
    if finding.code == "identity.runner":
        return "any runner" if finding.expected else "a GitHub-hosted runner"
    return _EXPECTED.get(finding.code, "{}").format(finding.expected)
