"""What the verifier reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from proofrun import left_behind
from proofrun.kernel.checks.ruling import Ruling

if TYPE_CHECKING:
    from proofrun.bundle.glance import Glance
    from proofrun_verifier.tiers import SeedFrom

UNREADABLE = "input"


@dataclass(frozen=True)
class Check:
    code: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""
    expected: str | None = None
    found: str | None = None
    advice: str | None = None

    @classmethod
    def of(cls, code: str, holds: bool, expected: str, found: str, advice: str) -> Check:
        if holds:
            return cls(code, "passed", expected)
        return cls(code, "failed", f"expected {expected}; found {found}", expected, found, advice)

    @classmethod
    def without(cls, code: str, faults: list[str], expected: str, advice: str) -> Check:
        """Passes when there are no `faults`."""
        from proofrun_verifier.failures import first_few

        return cls.of(code, not faults, expected, first_few(faults), advice)

    @property
    def failed(self) -> bool:
        return self.status == "failed"


@dataclass(frozen=True)
class Verdict(Ruling[Check]):
    """The kernel's ruling, with its checks and notes in words."""

    @classmethod
    def unreadable(cls, file: str, reason: str) -> Verdict:
        return cls(file, None, (Check(UNREADABLE, "failed", reason),))

    @property
    def seed_from(self) -> SeedFrom | None:
        """None when the suite draws nothing, or the evidence is wrong."""
        if self.tier is None or self.plan is None or self.plan.seed is None:
            return None
        return "builder" if self.tier == "builder-attested" else "caller"

    @property
    def does_not_prove(self) -> list[str]:
        from proofrun_verifier.tiers import leaves_open, no_tier_proves

        return [leaves_open(self.tier, self.recorded_by), no_tier_proves(self.plan)] if self.tier and self.plan else []

    def glance(self, listed_by: str | None = None) -> Glance | None:
        """None unless the evidence holds. `listed_by` names whose policy it was, such as "this registry"."""
        from proofrun.bundle.glance import glance
        from proofrun_verifier.api import shipped_builders

        if self.tier is None or self.result is None:
            return None
        is_released = self.identity and self.builder and shipped_builders().lists_builder(self.identity)
        return glance(self.result, self, "ProofRun" if is_released else listed_by)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.failed]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def exit_status(self) -> int:
        return max((2 if check.code == UNREADABLE else 1 for check in self.failures), default=0)

    def to_json(self) -> dict[str, Any]:
        from proofrun_verifier.as_json import as_json

        return as_json(self)


__getattr__ = left_behind(__name__)
