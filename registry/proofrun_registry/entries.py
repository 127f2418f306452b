"""An entry as it stands now: its evidence verified afresh, and the tier that may be shown for it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from proofrun.errors import EvidenceError, ProofRunError, WorkLimitError
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.models import Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.checks.ruling import rank
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import RecordedBy
from proofrun_registry.admission import admission_faults
from proofrun_registry.records import Claims, Review
from proofrun_registry.reproduction import Link
from proofrun_registry.scoring import SearchedPair, searched_pairs
from proofrun_registry.store import ATTESTATION, BUNDLE, Registry
from proofrun_verifier import Attestations, Check, Tier, Verdict
from proofrun_verifier.tiers import SeedFrom

ShownTier = Tier | Literal["pending"]


@dataclass(frozen=True)
class Problem:
    entry: str
    message: str
    exit_status: int = 1
    leaves_out: bool = False


@dataclass
class Entry:
    sha256: str
    plan: Plan
    summary: Summary
    verdict: Verdict
    claims: Claims
    review: Review | None
    attestation_sha256: str | None
    links: list[Link] = field(default_factory=list)
    lapsed_links: list[Link] = field(default_factory=list)
    """Those that count no more, since one of the two results was withdrawn or lost its builder."""
    disputed_through: str | None = None
    """The digest of a disputed result for the same subject, when no link disputes this one."""
    searched: dict[str, SearchedPair] = field(default_factory=dict)

    @property
    def result(self) -> Result:
        assert self.verdict.result is not None
        return self.verdict.result

    @property
    def verifies_as_signed(self) -> bool:
        return self.verdict.ok and self.verdict.identity is not None

    @property
    def review_is_current(self) -> bool:
        return bool(self.review and self.review.tier and self.review.attestation_sha256 == self.attestation_sha256)

    @property
    def tier(self) -> ShownTier:
        """A cryptographic tier needs both a review of this very attestation and evidence that verifies now."""
        reviewed = self.review.tier if self.review and self.review_is_current else None
        if reviewed and self.verifies_as_signed and self.verdict.tier:
            tier = min(reviewed, self.verdict.tier, key=rank)
            if tier == "builder-attested" and any(link.agreement == "reproduced" for link in self.links):
                return "reproduced"
            if tier != "self-attested":
                return tier
        return "pending" if self.attestation_sha256 or self.verdict.origin else "self-attested"

    @property
    def identity(self) -> Identity | None:
        return None if self.tier in ("pending", "self-attested") else self.verdict.identity

    @property
    def is_from_builder(self) -> bool:
        return self.tier in ("builder-attested", "reproduced")

    @property
    def recorded_by(self) -> RecordedBy:
        return (self.verdict.recorded_by or "caller") if self.is_from_builder else "caller"

    @property
    def seed_from(self) -> SeedFrom | None:
        if self.plan.seed is None:
            return None
        return "builder" if self.is_from_builder else "caller"

    @property
    def has_disputed_link(self) -> bool:
        return any(link.agreement == "disputed" for link in self.links)

    @property
    def is_disputed(self) -> bool:
        return self.has_disputed_link or self.disputed_through is not None


def explain_failure(source: str, check: Check) -> str:
    return f"{source}: {check.code}: {check.detail}"


def require_admissible(verdict: Verdict) -> tuple[Plan, Summary]:
    for check in verdict.failures:
        if check.code.startswith(("content.", "result.")):
            raise EvidenceError(explain_failure(verdict.file, check))
    assert verdict.plan is not None
    assert verdict.summary is not None
    if faults := admission_faults(verdict.plan):
        raise EvidenceError(f"{verdict.file}: not admitted: {faults[0]}")
    return verdict.plan, verdict.summary


def load_entry(registry: Registry, sha256: str) -> tuple[Entry, list[Problem]]:
    """Raises if the content cannot be listed. Faults in the attestation or the review only lower the tier."""
    registry.require_tidy(sha256)
    folder, problems = registry.entries / sha256, []
    data, signature = registry.bundle(sha256), registry.attestation(sha256)
    if (actual := hashlib.sha256(data).hexdigest()) != sha256:
        raise EvidenceError(
            f"{folder / BUNDLE}: its digest is {actual}, not its directory's; were its bytes rewritten?"
        )
    verdict = None
    if signature is not None:
        try:
            attestations = Attestations.parse(signature, str(folder / ATTESTATION))
            verdict = registry.verifier.verify_bytes(data, attestations, str(folder / BUNDLE))
        except WorkLimitError:
            raise  # A second replay, without the attestation, would take as long.
        except ProofRunError as error:
            problems.append(Problem(sha256, str(error), error.exit_status))
    verdict = verdict or registry.verifier.verify_bytes(data, None, str(folder / BUNDLE))
    plan, summary = require_admissible(verdict)
    problems += [Problem(sha256, explain_failure(str(folder), check)) for check in verdict.failures]
    attestation_sha256 = None if signature is None else hashlib.sha256(signature).hexdigest()
    entry = Entry(sha256, plan, summary, verdict, registry.claims(sha256), registry.review(sha256), attestation_sha256)
    if plan.search:
        entry.searched = searched_pairs(parse_bundle(data, verdict.file).content)
    if entry.review and entry.review.attestation_sha256 not in (None, attestation_sha256):
        problems.append(
            Problem(sha256, f"{registry.review_path(sha256)}: it reviews another attestation than the entry's")
        )
    return entry, problems
