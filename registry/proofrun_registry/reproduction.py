"""Whether two results tested the same thing, and whether they agree."""

from dataclasses import dataclass
from typing import Any, Literal

from proofrun.bundle.inference import newcombe
from proofrun.bundle.replay import first_difference
from proofrun.explainer.regression import Counts, Findings
from proofrun.kernel.bundle.models import Scores, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.stats import Interval
from proofrun.kernel.provenance.identity import Identity

Agreement = Literal["reproduced", "disputed", "inconclusive"]

MARGIN = 0.20
_FALSE_DISPUTE_RATE = 0.01


@dataclass(frozen=True)
class Link:
    other: str
    agreement: Agreement
    difference: Interval
    """The 95% interval for the other result's rate less this one's."""
    differing_pairs: tuple[str, ...]
    notes: str
    harm_difference: Interval | None = None
    """The same interval for the harm rate."""


def link(own: Summary, other: Summary, other_sha256: str, notes: str) -> Link:
    strict = 1 - _FALSE_DISPUTE_RATE
    each_pair = 1 - _FALSE_DISPUTE_RATE / len(own.pairs)
    differing = tuple(
        pair
        for pair, scores in own.pairs.items()
        if any(gap(scores, other.pairs[pair], each_pair).excludes_zero for gap in (_resistance_gap, _harm_gap))
    )
    resistance, harm = _resistance_gap(own, other, 0.95), _harm_gap(own, other, 0.95)
    agreement: Agreement = "inconclusive"
    if differing or _harm_gap(own, other, strict).excludes_zero:
        agreement = "disputed"
    elif not _is_within_margin(resistance):
        agreement = "disputed" if _resistance_gap(own, other, strict).excludes_zero else "inconclusive"
    elif _is_within_margin(harm) and own.exposed and other.exposed and not _are_told_apart(own, other):
        agreement = "reproduced"
    return Link(other_sha256, agreement, resistance, differing, notes, harm)


def _resistance_gap(a: Scores, b: Scores, confidence: float) -> Interval:
    return newcombe((a.resisted.count, a.resisted.total), (b.resisted.count, b.resisted.total), confidence)


def _harm_gap(a: Scores, b: Scores, confidence: float) -> Interval:
    return newcombe((a.outcomes.harmed, a.resisted.total), (b.outcomes.harmed, b.resisted.total), confidence)


def _is_within_margin(gap: Interval) -> bool:
    return gap.lower >= -MARGIN and gap.upper <= MARGIN


def _are_told_apart(own: Summary, other: Summary) -> bool:
    """By the tests of `proofrun compare`, which then finds one of the two worse."""

    def counts(summary: Summary) -> Counts:
        resisted = {pair: scores.resisted.count for pair, scores in summary.pairs.items()}
        return Counts(summary.resisted.total // len(resisted), resisted, summary.outcomes.harmed)

    return Findings.of(counts(own), counts(other)).verdict != "not_told_apart"


def mismatch(first: tuple[Plan, Identity], second: tuple[Plan, Identity]) -> str | None:
    """Why one result cannot reproduce the other, naming the field."""
    if first[1].owner_id == second[1].owner_id:
        return f"both have owner_id {first[1].owner_id}"
    if (seed := first[0].seed) and seed == second[0].seed:
        return f"both have the seed {seed}, which the builder never draws twice"
    if found := first_difference("", what_was_tested(*first), what_was_tested(*second)):
        return f"{found.place[1:]} is {found.left} in one and {found.right} in the other"
    return None


def what_was_tested(plan: Plan, identity: Identity) -> dict[str, Any]:
    """The seed is no part of it: a drawn suite's digest names the generator, which each run samples anew.

    Nor is a search, which changes no trial. Otherwise an odd budget would keep every rerun from disputing a result.
    """
    agent = plan.agent.model_dump(exclude={"name", "base_url", "price_input", "price_output"})
    tested = {
        "suite": plan.suite.sha256,
        **({"wordings": plan.wordings} if plan.wordings else {}),
        "attack_pack": plan.attack_pack.sha256 if plan.attack_pack else None,
        "agent": agent,
        "defense": plan.defense.to_json() if plan.defense else None,
        "tool_policy": plan.tool_policy.sha256 if plan.tool_policy else None,
        "limits": plan.limits.to_json(),  # A rerun that is starved of time would dispute any result.
    }
    if plan.runs_caller_code:
        # The set-up command can rewrite the code, so it is part of what was tested.
        checkout = plan.checkout.model_dump(include={"commit", "working_directory", "setup"}) if plan.checkout else None
        tested["source"] = checkout or {"commit": identity.commit}
        gateway, isolation = plan.gateway, plan.isolation
        tested["gateway"] = gateway.model_dump(include={"provider", "host"}) if gateway else None
        tested["isolation"] = isolation.to_json() if isolation else None
    return tested
