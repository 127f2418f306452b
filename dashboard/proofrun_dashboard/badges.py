"""What a result's badge says, and its colour."""

from dataclasses import replace

from proofrun.bundle import searches
from proofrun.bundle.glance import Glance, glance
from proofrun.bundle.remarks import strayed_remark
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.text import count
from proofrun_dashboard.views import at_least
from proofrun_registry.admission import has_plain_params, is_baseline
from proofrun_registry.entries import Entry

NEUTRAL = "#636b76"
_COLOURS = {"good": "#146c43", "doubtful": "#8a5a00", "bad": "#b3261e"}


def glance_at(entry: Entry) -> Glance:
    """With no more trust than the registry's review gives."""
    ruling = replace(entry.verdict, builder=entry.verdict.builder if entry.is_from_builder else None)
    seen = glance(entry.result, ruling if entry.identity else None, listed_by="this registry")
    if entry.tier != "pending":
        return seen
    return replace(seen, vouches="Nobody yet. This registry has accepted no signature for it (pending).")


def badge_text(entry: Entry, *, is_sandbox: bool) -> str:
    """A badge travels without its page, so it carries every qualification itself."""
    seen = glance_at(entry)
    plan, suite, restarts = entry.plan, entry.plan.suite, entry.result.restarts
    parts = {
        seen.headline: True,
        f"resisted {seen.resisted.count} of {seen.resisted.total}, \u2265 {at_least(seen.resisted.lower)}": True,
        searches.search_remark(entry.summary) if plan.search else "no search": True,
        searches.pack_remark(plan): plan.attack_pack is not None,
        strayed_remark(len(entry.result.strays)): bool(entry.result.strays),
        f"{count(restarts.trials, 'restarted trial')} counted as failed": restarts.count > 0,
        f"{entry.summary.outcomes.harmed} harmed": entry.summary.outcomes.harmed > 0,
        "scripted baseline": is_baseline(plan),
        "no model seen": not (entry.result.models or is_baseline(plan)),
        suite.label: suite.is_whole_built_in and suite.name != DEFAULT_SUITE,
        "own choice of pairs": not suite.is_whole_built_in,
        "caller's seed": entry.seed_from == "caller",
        f"at {getattr(entry.plan.agent, 'host', '')}": entry.plan.agent.kind == "model",
        "with other settings": plan.agent.kind == "model" and not has_plain_params(plan.agent),
        f"with defence {plan.defense and plan.defense.name}": plan.defense is not None,
        "with tool policy": entry.plan.tool_policy is not None,
        entry.tier: True,
        f"{entry.recorded_by}-recorded": True,
        "disputed": entry.is_disputed,
        "sandbox": is_sandbox and "SANDBOX" not in seen.marks,
    }
    return " \u00b7 ".join(text for text, applies in parts.items() if applies)


def badge_colour(entry: Entry) -> str:
    seen = glance_at(entry)
    if entry.is_disputed:
        return "#6e1410"
    return NEUTRAL if seen.tone == "good" and not entry.result.models else _COLOURS[seen.tone]
