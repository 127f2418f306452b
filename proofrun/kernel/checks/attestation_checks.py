"""Checks 9 to 15: one attestation, against the file and the bundle that it should be about."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from proofrun.bundle.models import Bundle
from proofrun.bundle.replay import differences
from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.formats.jsontext import parse_json
from proofrun.formats.model import UPGRADE
from proofrun.provenance.statement import (
    BUILD_TYPE,
    EVALUATION_PREFIX,
    EVALUATIONS,
    GITHUB_BUILD_TYPE,
    PAYLOAD_TYPE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    RecordedBy,
    workflow_predicate,
)
from proofrun.text import shorten
from proofrun_verifier.attestations import RejectedError, SignatureChecker, Signed, member
from proofrun_verifier.verdict import Check

_DO_NOT_TRUST = "do not rely on this attestation; ask the submitter for the one made with this file"
_EXPECTED = {
    "attestation.certificate": "a Fulcio certificate for a GitHub Actions job",
    "attestation.signature": "a signature, certificate chain and log entry that hold under the trust root",
}
_PLAN = "predicate.buildDefinition.externalParameters.plan"


@dataclass(frozen=True)
class Subject:
    file: str
    sha256: str
    bundle: Bundle | None = None
    """None to check the signature alone, as for any file."""
    canonical_sha256: Callable[[], str] | None = None
    """The digest that the file would have had as ProofRun wrote it."""


@dataclass(frozen=True)
class Examined:
    checks: list[Check]
    signed: Signed | None = None
    statement: Any = None

    @property
    def build_type(self) -> str:
        return str(member(self.statement, "predicate", "buildDefinition", "buildType"))

    @property
    def is_proofruns(self) -> bool:
        return self.build_type in EVALUATIONS

    @property
    def claimed_recorder(self) -> RecordedBy:
        claim = member(self.statement, "predicate", "buildDefinition", "internalParameters", "recordedBy")
        return "builder" if claim == "builder" else "isolated" if claim == "isolated" else "caller"


def examine(document: dict[str, Any], subject: Subject, checker: SignatureChecker) -> Examined:
    # 9, 10. Nothing in the payload is read until the signature holds.
    try:
        signed = checker.open(document)
    except RejectedError as error:
        advice = "if it was signed with another Sigstore instance, and you trust that one, pass its --trusted-root"
        return Examined([Check.of(error.code, False, _EXPECTED[error.code], error.found, advice)])
    checks = [Check(code, "passed", expected) for code, expected in _EXPECTED.items()]
    try:
        statement = parse_json(signed.payload, "the statement")
    except ProofRunError:
        statement = None
    examined = Examined(checks, signed, statement)
    # 11, 12. sigstore compares neither of these.
    checks.append(_predicate_check(signed, statement))
    checks.append(_subject_check(statement, subject))
    if subject.bundle and not checks[-2].failed:
        checks.extend(_bundle_checks(examined, signed, subject.bundle))
    return examined


def _predicate_check(signed: Signed, statement: Any) -> Check:
    types = {
        "payload type": (signed.payload_type, PAYLOAD_TYPE),
        "statement type": (member(statement, "_type"), STATEMENT_TYPE),
        "predicate type": (member(statement, "predicateType"), PREDICATE_TYPE),
    }
    faults = [f"{name} {shorten(str(found), 100)}" for name, (found, wanted) in types.items() if found != wanted]
    advice = "this attests to something else; use the file's provenance attestation"
    return Check.without("attestation.predicate", faults, f"an in-toto statement of type {PREDICATE_TYPE}", advice)


def _subject_check(statement: Any, subject: Subject) -> Check:
    listed = member(statement, "subject")
    digests = [str(member(item, "digest", "sha256")).lower() for item in listed] if isinstance(listed, list) else []
    holds = subject.sha256 in digests
    found, advice = f"one over {shorten(', '.join(digests), 200) or 'nothing'}", _DO_NOT_TRUST
    if not holds and subject.canonical_sha256 and subject.canonical_sha256() in digests:
        found = "one over the same content in other bytes: the file was re-saved after it was signed"
        advice = f"restore the signed bytes with: proofrun restore {shlex.quote(subject.file)}"
    return Check.of("attestation.subject", holds, f"a signature over sha256:{subject.sha256}", found, advice)


def _bundle_checks(examined: Examined, signed: Signed, bundle: Bundle) -> Iterator[Check]:
    # The signer wrote the statement, but Fulcio wrote the certificate. So the statement is rebuilt from the
    # certificate and the bundle, and must be the same, with nothing added. Its build type says which version wrote it.
    if examined.is_proofruns:
        rebuilt = EVALUATIONS[examined.build_type](signed.identity, bundle.plan, examined.claimed_recorder)
    elif examined.build_type.startswith(EVALUATION_PREFIX):
        raise UnsupportedError(f"this release does not know the build type {examined.build_type[:80]}; {UPGRADE}")
    else:
        workflow = member(examined.statement, "predicate", "buildDefinition", "externalParameters", "workflow")
        rebuilt = workflow_predicate(signed.identity, member(workflow, "ref"))
    statement_faults, plan_faults = list[str](), list[str]()
    for place, said, known in differences("predicate", examined.statement.get("predicate"), rebuilt):
        if place.startswith(_PLAN) and examined.is_proofruns:
            plan_faults.append(f"plan{place.removeprefix(_PLAN)} is {said} in the statement, {known} in the bundle")
        elif place.endswith(".buildType"):
            statement_faults.append(f"buildType {said}, which is neither {BUILD_TYPE} nor {GITHUB_BUILD_TYPE}")
        elif examined.is_proofruns or known != "absent" or ".externalParameters." in place:
            # GitHub may add detail to its own build type, but SLSA has verifiers refuse unknown external parameters.
            statement_faults.append(f"{place} is {said}, where the certificate gives {known}")
    # 13
    yield Check.without(
        "attestation.statement", statement_faults, "a statement that agrees with the certificate", _DO_NOT_TRUST
    )
    # 14
    conflicts = signed.identity.conflicts_with(bundle.origin)
    yield Check.without(
        "attestation.origin", conflicts, "a signature from the run that the bundle names", _DO_NOT_TRUST
    )
    # 15
    if examined.is_proofruns:
        yield Check.without("attestation.plan", plan_faults, "the bundle's plan in the statement", _DO_NOT_TRUST)
