"""What the checks give: codes and values. proofrun_verifier puts them into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from proofrun.kernel.bundle.models import Origin, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import RecordedBy

Tier = Literal["self-attested", "workflow-attested", "builder-attested", "reproduced"]
TIERS: tuple[Tier, ...] = get_args(Tier)
RECORDERS: tuple[RecordedBy, ...] = ("caller", "isolated", "builder")
"""A reader who asks for one admits those after it too."""
Provenance = Literal["none", "pending", "verified"]
_Check = TypeVar("_Check")


def rank(tier: Tier) -> int:
    return TIERS.index(tier)


@dataclass(frozen=True)
class LogEntry:
    index: int
    signed_at: str


class Finding(NamedTuple):
    code: str
    holds: bool | None
    """None for a check that was skipped."""
    expected: Any = None
    found: Any = None
    """None where there was nothing sound to read it from."""

    @classmethod
    def without(cls, code: str, faults: Sequence[Any]) -> "Finding":
        return cls(code, not faults, None, faults)

    @property
    def failed(self) -> bool:
        return self.holds is False


@dataclass(frozen=True)
class Ruling(Generic[_Check]):
    file: str
    sha256: str | None
    checks: tuple[_Check, ...]
    tier: Tier | None = None
    """None when the evidence is wrong."""
    provenance: Provenance = "none"
    recorded_by: RecordedBy | None = None
    content_sha256: str | None = None
    plan: Plan | None = None
    origin: Origin | None = None
    """The bundle's own claim."""
    summary: Summary | None = None
    """From replay; None unless the content holds."""
    identity: Identity | None = None
    """From the certificate; None unless the attestation holds."""
    log_entry: LogEntry | None = None
    """Given only where the log's signature covers it."""
    builder: str | None = None
    public_trust_root: bool | None = None
    notes: tuple[str, ...] = ()
    result: Result | None = None
    """The plan and the summary with their qualifications, such as restarts; None unless the content holds."""
