"""The trust decision. It opens no socket and reads no clock, so the same inputs give the same ruling.

The only files that it causes to be read are the installed packages' own, such as a built-in suite.

The content:
     1 content.format        a well-formed bundle, with no unknown or repeated field
     2 content.plan          the suite, pack, defence and tool policy are the ones that their digests name
     3 content.cases         every planned case, once, in order, and every case that a search owes
     4 content.outcomes      replay gives each stored outcome
     5 content.summary       and the stored statistics
     6 content.gate          and the stored gate verdict
     7 content.digest        content_sha256 covers the content
The attestation (attestation_checks.py):
     8 attestation.present      9 .certificate    10 .signature    11 .predicate    12 .subject
    13 attestation.statement   14 .origin         15 .plan
The reader's policy (policy_checks.py, and from 27 result_checks.py):
    16 identity.issuer         17 .runner         18 .repository   19 .repository_id   20 .owner_id
    21 identity.commit         22 .ref            23 .signer_workflow                  24 .signer_commit
    25 result.tier             26 .recorded_by    27 .suite        28 .trials          29 .lower_bound
    30 result.pair_lower_bound 31 .gate           32 .tool_policy  33 .restarts     34 .models
    35 result.hosts            36 .harmed         37 .defense      38 .strayed
    39 result.search           40 .broken         41 .attack_pack

A pass means that the evidence is consistent and meets the policy. docs/threat-model.md says what that leaves open.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from proofrun.errors import MalformedError, UnsupportedError
from proofrun.kernel.bundle.document import Parsed, parse_bundle
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.replay import Audit, Replayer, check_content, replay_in_order
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.checks.attestation_checks import Examined, examine
from proofrun.kernel.checks.attestations import Attestations, SignatureChecker
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.checks.policy_checks import identity_checks, tier_checks
from proofrun.kernel.checks.ruling import Finding, Ruling
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.provenance.statement import public_plan, recorder_in_builder
from proofrun.kernel.work import Meter

_CONTENT_CHECKS = tuple(f"content.{name}" for name in ("plan", "cases", "outcomes", "summary", "gate", "digest"))
_Ruling = Ruling[Finding]


def rule_on_bundle(
    data: bytes,
    file: str,
    attestations: Attestations,
    policy: Policy,
    checker: SignatureChecker | None,
    meter: Meter,
    parse: Callable[[bytes, str], Parsed[Bundle]] = parse_bundle,
    replay: Replayer = replay_in_order,
) -> _Ruling:
    """Raises ProofRunError when the input cannot be judged. `checker` is needed only if there are attestations.

    `parse` and `replay` let a caller spread the work over cores. They must give what the defaults give.
    """
    # 1
    try:
        parsed = parse(data, file)
    except MalformedError as error:
        malformed = Finding("content.format", False, None, str(error).removeprefix(f"{file}: "))
        content, bundle = Ruling(file, hashlib.sha256(data).hexdigest(), (malformed,)), None
    else:
        content, bundle = _judge_content(parsed, check_content(parsed, meter, replay)), parsed.content
        # Each attestation is held against the whole plan.
        meter.keep(len(attestations.documents or ()) * len(sorted_json(public_plan(bundle.plan))) // 8)
    requirements = _requirements(policy, content.result)
    rulings = []
    for signed, examined in _judge_attestations(content, bundle, attestations, policy, checker):
        graded = _with_tier(signed, examined, policy)
        # 25, 26
        checks = (*graded.checks, *tier_checks(policy, graded.tier, graded.recorded_by), *requirements)
        rulings.append(replace(graded, checks=checks))
    return _best(rulings)


def rule_on_provenance(
    sha256: str, file: str, attestations: Attestations, policy: Policy, checker: SignatureChecker | None
) -> _Ruling:
    """The signature and identity checks alone. With no result to read, requirements on one fail."""
    unanswerable = (*tier_checks(policy, None, None), *_requirements(policy, None))
    candidates = _judge_attestations(Ruling(file, sha256, ()), None, attestations, policy, checker)
    return _best([replace(ruling, checks=ruling.checks + unanswerable) for ruling, _ in candidates])


def _judge_content(parsed: Parsed[Bundle], replayed: Audit) -> _Ruling:
    # 2 to 7
    bundle, faults = parsed.content, replayed.faults
    checks = (
        Finding.without(code, faults[code]) if code in faults else Finding(code, None) for code in _CONTENT_CHECKS
    )
    summary = None if any(faults.values()) else replayed.summary
    return Ruling(
        parsed.source,
        parsed.sha256,
        (Finding("content.format", True), *checks),
        content_sha256=parsed.content_sha256,
        plan=bundle.plan,
        origin=bundle.origin,
        summary=summary,
        result=Result.of(bundle, replayed.distinct_in_any_order, replayed.strays) if summary else None,
    )


def _requirements(policy: Policy, result: Result | None) -> tuple[Finding, ...]:
    if all(value is None for _, value in policy.result):
        return ()
    from proofrun.kernel.checks.result_checks import result_checks

    # 27 to 41
    return tuple(result_checks(policy.result, result))


def _judge_attestations(
    base: _Ruling, bundle: Bundle | None, attestations: Attestations, policy: Policy, checker: SignatureChecker | None
) -> Iterator[tuple[_Ruling, Examined | None]]:
    """One ruling for each attestation, since one must meet the whole policy by itself."""
    # 8
    if not attestations.documents:
        is_needed = policy.needs_attestation or attestations.documents is not None or not base.checks
        absent = Finding("attestation.present", False if is_needed else None)
        unsigned = replace(base, checks=(*base.checks, absent, *identity_checks(policy, None)))
        yield replace(unsigned, provenance="pending", notes=("pending",)) if base.origin else unsigned, None
        return
    assert checker is not None
    present, unsupported = Finding("attestation.present", True), []
    for document in attestations.documents:
        try:
            examined = examine(document, str(base.sha256), bundle, checker)
        except UnsupportedError as error:
            unsupported.append(error)
        else:
            yield _with_attestation(replace(base, checks=(*base.checks, present)), examined, policy), examined
    if len(unsupported) == len(attestations.documents):
        raise UnsupportedError(f"{attestations.source}: {unsupported[0]}")


def _with_attestation(base: _Ruling, examined: Examined, policy: Policy) -> _Ruling:
    signed = None if any(check.failed for check in examined.checks) else examined.signed
    # 16 to 24
    requirements = list(identity_checks(policy, signed.identity if signed else None))
    ruling = replace(base, checks=(*base.checks, *examined.checks, *requirements))
    # Under an issuer that the reader does not trust, the certificate's other claims mean nothing.
    if signed is None or any(check.failed and check.code == "identity.issuer" for check in requirements):
        return ruling
    identity = signed.identity
    notes = {
        "private_root": not signed.public_trust_root,
        "any_signer": not policy.names_a_signer,
        "unlisted_builder": identity.signer_workflow != identity.caller_workflow and not policy.lists_builder(identity),
        "later_attempt": base.origin and identity.run_attempt != base.origin.run_attempt,
    }
    return replace(
        ruling,
        provenance="verified",
        identity=identity,
        log_entry=signed.log_entry,
        public_trust_root=signed.public_trust_root,
        notes=tuple(note for note, applies in notes.items() if applies),
    )


def _with_tier(ruling: _Ruling, examined: Examined | None, policy: Policy) -> _Ruling:
    """The tier comes from the certificate and the reader's policy, never from the file."""
    if ruling.plan is None or ruling.summary is None:
        return ruling
    if examined is None:
        return replace(ruling, tier="self-attested", recorded_by="caller")
    if (identity := ruling.identity) is None:
        return ruling
    if not (policy.lists_builder(identity) and identity.is_hosted and examined.is_proofruns):
        return replace(ruling, tier="workflow-attested", recorded_by="caller")
    claimed = examined.claimed_recorder
    return replace(
        ruling,
        tier="builder-attested",
        recorded_by=claimed if claimed == recorder_in_builder(ruling.plan) else "caller",
        builder=f"{identity.signer_workflow}@{identity.signer_commit}",
    )


def _best(rulings: list[_Ruling]) -> _Ruling:
    def shortfall(ruling: _Ruling) -> tuple[int, ...]:
        failures = sum(check.failed for check in ruling.checks)
        return failures > 0, ruling.identity is None, failures, ruling.builder is None

    return min(rulings, key=shortfall)
