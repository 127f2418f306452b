"""Whether two results tested the same thing, and whether they agree."""

from dataclasses import dataclass
from typing import Any, Literal

from proofrun.bundle.inference import newcombe
from proofrun.bundle.models import Scores, Summary
from proofrun.bundle.plan import Plan, gateway_of, isolation_of, seed_of
from proofrun.bundle.replay import first_difference
from proofrun.bundle.stats import Interval
from proofrun.provenance.identity import Identity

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


def link(own: Summary, other: Summary, other_sha256: str, notes: str) -> Link:
    def difference(a: Scores, b: Scores, confidence: float) -> Interval:
        return newcombe((a.resisted.count, a.resisted.total), (b.resisted.count, b.resisted.total), confidence)

    each_pair = 1 - _FALSE_DISPUTE_RATE / len(own.pairs)
    differing = tuple(
        pair for pair in own.pairs if difference(own.pairs[pair], other.pairs[pair], each_pair).excludes_zero
    )
    overall = difference(own, other, 0.95)
    agreement: Agreement = "inconclusive"
    if not differing and overall.lower >= -MARGIN and overall.upper <= MARGIN:
        agreement = "reproduced"
    elif differing or difference(own, other, 1 - _FALSE_DISPUTE_RATE).excludes_zero:
        agreement = "disputed"
    return Link(other_sha256, agreement, overall, differing, notes)


def mismatch(first: tuple[Plan, Identity], second: tuple[Plan, Identity]) -> str | None:
    """Why one result cannot reproduce the other, naming the field."""
    if first[1].owner_id == second[1].owner_id:
        return f"both have owner_id {first[1].owner_id}"
    if (seed := seed_of(first[0])) and seed == seed_of(second[0]):
        return f"both have the seed {seed}, which the builder never draws twice"
    if found := first_difference("", what_was_tested(*first), what_was_tested(*second)):
        return f"{found.place[1:]} is {found.left} in one and {found.right} in the other"
    return None


def what_was_tested(plan: Plan, identity: Identity) -> dict[str, Any]:
    """The seed is no part of it: a drawn suite's digest names the generator, which each run samples anew."""
    agent = plan.agent.model_dump(exclude={"name", "base_url", "price_input", "price_output"})
    tested = {
        "suite": plan.suite.sha256,
        "agent": agent,
        "defense": plan.defense.to_json() if plan.defense else None,
        "tool_policy": plan.tool_policy.sha256 if plan.tool_policy else None,
        "limits": plan.limits.to_json(),  # A rerun that is starved of time would dispute any result.
    }
    if plan.runs_caller_code:
        # The set-up command can rewrite the code, so it is part of what was tested.
        checkout = plan.checkout.model_dump(include={"commit", "working_directory", "setup"}) if plan.checkout else None
        tested["source"] = checkout or {"commit": identity.commit}
        gateway, isolation = gateway_of(plan), isolation_of(plan)
        tested["gateway"] = gateway.model_dump(include={"provider", "host"}) if gateway else None
        tested["isolation"] = isolation.to_json() if isolation else None
    return tested
