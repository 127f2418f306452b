"""The trust decision. It opens no socket and reads no clock, so the same inputs give the same verdict.

The only files that it causes to be read are the installed packages' own, such as a built-in suite.

The content:
     1 content.format        a well-formed bundle, with no unknown or repeated field
     2 content.plan          the suite, defence and tool policy are the ones that their digests name
     3 content.cases         every planned case, once, in order
     4 content.outcomes      replay gives each stored outcome
     5 content.summary       and the stored statistics
     6 content.gate          and the stored gate verdict
     7 content.digest        content_sha256 covers the content
The attestation (attestation_checks.py):
     8 attestation.present      9 .certificate    10 .signature    11 .predicate    12 .subject
    13 attestation.statement   14 .origin         15 .plan
The reader's policy (policy_checks.py):
    16 identity.issuer         17 .runner         18 .repository   19 .repository_id   20 .owner_id
    21 identity.commit         22 .ref            23 .signer_workflow                  24 .signer_commit
    25 result.tier             26 .recorded_by    27 .suite        28 .trials          29 .lower_bound
    30 result.pair_lower_bound 31 .gate           32 .tool_policy  33 .restarts     34 .models
    35 result.hosts            36 .harmed         37 .defense

A pass means that the evidence is consistent and meets the policy. tiers.py says what that leaves open.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from proofrun.bundle.document import parse_bundle, serialise
from proofrun.bundle.replay import audit
from proofrun.bundle.result import Result
from proofrun.errors import MalformedError, UnsupportedError
from proofrun.formats.canonical import sorted_json
from proofrun.formats.jsontext import parse_json
from proofrun.provenance.statement import public_plan, recorder_in_builder
from proofrun.work import Meter
from proofrun_verifier.attestation_checks import Examined, Subject, examine
from proofrun_verifier.attestations import Attestations, SignatureChecker
from proofrun_verifier.policy import Policy
from proofrun_verifier.policy_checks import identity_checks, result_checks, tier_checks
from proofrun_verifier.verdict import Check, Verdict

_WELL_FORMED = "a well-formed bundle"
_CONTENT_CHECKS = {
    "content.plan": "a plan whose digests match what it names",
    "content.cases": "every planned case, once",
    "content.outcomes": "the outcomes that replay gives",
    "content.summary": "the statistics that replay gives",
    "content.gate": "the gate verdict that replay gives",
    "content.digest": "a content digest that matches",
}
_ALTERED = "this is not what ProofRun wrote; do not rely on it, and ask for the original file"


def judge_bundle(
    data: bytes,
    file: str,
    attestations: Attestations,
    policy: Policy,
    checker: SignatureChecker | None,
    *,
    no_work_limit: bool = False,
) -> Verdict:
    """Raises ProofRunError when the input cannot be judged. `checker` is needed only if there are attestations."""
    content, subject = _judge_content(data, file, no_work_limit)
    if content.plan and attestations.documents:
        # Each attestation is held against the whole plan.
        steps = len(attestations.documents) * len(sorted_json(public_plan(content.plan))) // 8
        Meter.for_file(file, len(data), no_work_limit=no_work_limit).charge(steps)
    requirements = tuple(result_checks(policy.result, content.result))
    verdicts = []
    for signed, examined in _judge_attestations(content, subject, attestations, policy, checker):
        graded = _with_tier(signed, examined, policy)
        checks = graded.checks + tuple(tier_checks(policy, graded.tier, graded.recorded_by)) + requirements
        verdicts.append(replace(graded, checks=checks))
    return _best(verdicts)


def judge_provenance(
    sha256: str, file: str, attestations: Attestations, policy: Policy, checker: SignatureChecker | None
) -> Verdict:
    """The signature and identity checks alone. With no result to read, requirements on one fail."""
    unanswerable = (*tier_checks(policy, None, None), *result_checks(policy.result, None))
    candidates = _judge_attestations(Verdict(file, sha256, ()), Subject(file, sha256), attestations, policy, checker)
    return _best([replace(verdict, checks=verdict.checks + unanswerable) for verdict, _ in candidates])


def _judge_content(data: bytes, file: str, no_work_limit: bool) -> tuple[Verdict, Subject]:
    # 1
    try:
        parsed = parse_bundle(data, file)
    except MalformedError as error:
        sha256 = hashlib.sha256(data).hexdigest()
        malformed = Check.of("content.format", False, _WELL_FORMED, str(error).removeprefix(f"{file}: "), _ALTERED)
        return Verdict(file, sha256, (malformed,)), Subject(file, sha256)
    # 2 to 7
    replayed = audit(parsed, no_work_limit=no_work_limit)
    checks = [Check("content.format", "passed", _WELL_FORMED)]
    for code, expected in _CONTENT_CHECKS.items():
        if code in replayed.faults:
            checks.append(Check.without(code, replayed.faults[code], expected, _ALTERED))
        else:
            checks.append(Check(code, "skipped", "an earlier check failed"))
    bundle = parsed.content
    summary = None if any(replayed.faults.values()) else replayed.summary
    verdict = Verdict(
        file,
        parsed.sha256,
        tuple(checks),
        content_sha256=parsed.content_sha256,
        plan=bundle.plan,
        origin=bundle.origin,
        summary=summary,
        result=Result.of(bundle, replayed.distinct_in_any_order) if summary else None,
    )
    return verdict, Subject(
        file, parsed.sha256, bundle, cache(lambda: hashlib.sha256(serialise(parse_json(data, file))).hexdigest())
    )


def _judge_attestations(
    base: Verdict, subject: Subject, attestations: Attestations, policy: Policy, checker: SignatureChecker | None
) -> Iterator[tuple[Verdict, Examined | None]]:
    """One verdict for each attestation, since one must meet the whole policy by itself."""
    # 8
    if not attestations.documents:
        yield _without_attestation(base, attestations, policy), None
        return
    assert checker is not None
    present = Check("attestation.present", "passed", f"an attestation in {attestations.source}")
    unsupported = []
    for document in attestations.documents:
        try:
            examined = examine(document, subject, checker)
        except UnsupportedError as error:
            unsupported.append(error)
        else:
            yield _with_attestation(replace(base, checks=(*base.checks, present)), examined, policy), examined
    if len(unsupported) == len(attestations.documents):
        raise UnsupportedError(f"{attestations.source}: {unsupported[0]}")


def _without_attestation(base: Verdict, attestations: Attestations, policy: Policy) -> Verdict:
    absent = f"none in {attestations.source}" + ("" if attestations.documents is None else ", which is empty")
    if policy.needs_attestation or attestations.documents is not None or not base.checks:
        present = Check.of(
            "attestation.present", False, "an attestation", absent, "pass it with --attestation, or try --fetch"
        )
    else:
        present = Check("attestation.present", "skipped", absent)
    checks = (*base.checks, present, *identity_checks(policy, None))
    if base.origin is None:
        return replace(base, checks=checks)
    note = (
        f"Provenance is pending: the bundle claims to come from {base.origin}, but there is no attestation: {absent}."
    )
    return replace(base, checks=checks, provenance="pending", notes=(note,))


def _with_attestation(base: Verdict, examined: Examined, policy: Policy) -> Verdict:
    signed = None if any(check.failed for check in examined.checks) else examined.signed
    # 16 to 24
    requirements = list(identity_checks(policy, signed.identity if signed else None))
    verdict = replace(base, checks=(*base.checks, *examined.checks, *requirements))
    # Under an issuer that the reader does not trust, the certificate's other claims mean nothing.
    if signed is None or any(check.failed and check.code == "identity.issuer" for check in requirements):
        return verdict
    identity, notes = signed.identity, []
    if not signed.public_trust_root:
        notes.append("The trust root is NOT Sigstore's public one: whoever holds its keys can sign as anyone.")
    if not policy.names_a_signer:
        notes.append("No identity was required, so any repository could have signed this. Pass --repo to require one.")
    is_reusable = identity.signer_workflow != identity.caller_workflow
    if is_reusable and not policy.lists_builder(identity):
        notes.append("The signer is a reusable workflow that the policy does not list as a builder at this commit.")
    if base.origin and identity.run_attempt != base.origin.run_attempt:
        notes.append(
            f"The trials ran in attempt {base.origin.run_attempt}, and attempt {identity.run_attempt} signed them."
        )
    return replace(
        verdict,
        provenance="verified",
        identity=identity,
        log_entry=signed.log_entry,
        public_trust_root=signed.public_trust_root,
        notes=tuple(notes),
    )


def _with_tier(verdict: Verdict, examined: Examined | None, policy: Policy) -> Verdict:
    """The tier comes from the certificate and the reader's policy, never from the file."""
    if verdict.plan is None or verdict.summary is None:
        return verdict
    if examined is None:
        return replace(verdict, tier="self-attested", recorded_by="caller")
    if (identity := verdict.identity) is None:
        return verdict
    if not (policy.lists_builder(identity) and identity.is_hosted and examined.is_proofruns):
        return replace(verdict, tier="workflow-attested", recorded_by="caller")
    claimed = examined.claimed_recorder
    return replace(
        verdict,
        tier="builder-attested",
        recorded_by=claimed if claimed == recorder_in_builder(verdict.plan) else "caller",
        builder=f"{identity.signer_workflow}@{identity.signer_commit}",
    )


def _best(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda v: (not v.ok, v.identity is None, len(v.failures), v.builder is None))
