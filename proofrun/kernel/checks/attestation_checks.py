"""Checks 9 to 15: one attestation, against the file and the bundle that it should be about."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.replay import Difference, differences
from proofrun.kernel.checks.attestations import RejectedError, SignatureChecker, Signed
from proofrun.kernel.checks.ruling import Finding
from proofrun.kernel.formats.jsontext import member, parse_json
from proofrun.kernel.formats.model import UPGRADE
from proofrun.kernel.provenance.statement import (
    EVALUATION_PREFIX,
    EVALUATIONS,
    PAYLOAD_TYPE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    RecordedBy,
    workflow_predicate,
)

_MAY_NOT_GROW = re.compile(r"\.externalParameters\.|\.buildType$")
_PLAN = "predicate.buildDefinition.externalParameters.plan"


@dataclass(frozen=True)
class Examined:
    checks: list[Finding]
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


def examine(document: dict[str, Any], sha256: str, bundle: Bundle | None, checker: SignatureChecker) -> Examined:
    """Without a `bundle`, only the signature over `sha256` is checked, as for any file."""
    # 9, 10. Nothing in the payload is read until the signature holds.
    try:
        signed = checker.open(document)
    except RejectedError as error:
        return Examined([Finding(error.code, False, None, error.found)])
    checks = [Finding("attestation.certificate", True), Finding("attestation.signature", True)]
    try:
        statement = parse_json(signed.payload, "the statement")
    except ProofRunError:
        statement = None
    examined = Examined(checks, signed, statement)
    # 11, 12. sigstore compares neither of these.
    types = {
        "payload type": (signed.payload_type, PAYLOAD_TYPE),
        "statement type": (member(statement, "_type"), STATEMENT_TYPE),
        "predicate type": (member(statement, "predicateType"), PREDICATE_TYPE),
    }
    wrong_types = [(name, found) for name, (found, wanted) in types.items() if found != wanted]
    checks.append(Finding("attestation.predicate", not wrong_types, PREDICATE_TYPE, wrong_types))
    listed = member(statement, "subject")
    digests = [str(member(item, "digest", "sha256")).lower() for item in listed] if isinstance(listed, list) else []
    checks.append(Finding("attestation.subject", sha256 in digests, sha256, digests))
    if bundle and not wrong_types:
        checks.extend(_bundle_checks(examined, signed, bundle))
    return examined


def _bundle_checks(examined: Examined, signed: Signed, bundle: Bundle) -> Iterator[Finding]:
    # The signer wrote the statement, but Fulcio wrote the certificate. So the statement is rebuilt from the
    # certificate and the bundle, and must be the same, with nothing added. Its build type says which version wrote it.
    if examined.is_proofruns:
        rebuilt = EVALUATIONS[examined.build_type](signed.identity, bundle.plan, examined.claimed_recorder)
    elif examined.build_type.startswith(EVALUATION_PREFIX):
        raise UnsupportedError(f"this release does not know the build type {examined.build_type[:80]}; {UPGRADE}")
    else:
        workflow = member(examined.statement, "predicate", "buildDefinition", "externalParameters", "workflow")
        rebuilt = workflow_predicate(signed.identity, member(workflow, "ref"))
    statement_faults, plan_faults = list[Difference](), list[Difference]()
    for fault in differences("predicate", examined.statement.get("predicate"), rebuilt):
        if fault.place.startswith(_PLAN) and examined.is_proofruns:
            plan_faults.append(fault._replace(place="plan" + fault.place.removeprefix(_PLAN)))
        elif examined.is_proofruns or fault.right != "absent" or _MAY_NOT_GROW.search(fault.place):
            # GitHub may add detail to its own build type, but SLSA has verifiers refuse unknown external parameters.
            statement_faults.append(fault)
    # 13
    yield Finding.without("attestation.statement", statement_faults)
    # 14
    yield Finding.without("attestation.origin", signed.identity.conflicts_with(bundle.origin))
    # 15
    if examined.is_proofruns:
        yield Finding.without("attestation.plan", plan_faults)
