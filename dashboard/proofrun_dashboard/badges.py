"""What a result's badge says, and its colour."""

from proofrun.bundle import searches
from proofrun.bundle.glance import Glance
from proofrun.bundle.remarks import strayed_remark
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.text import count
from proofrun_dashboard.views import at_least
from proofrun_registry.admission import has_plain_params, is_baseline
from proofrun_registry.entries import Entry

NEUTRAL = "#636b76"
_COLOURS = {"good": "#146c43", "doubtful": "#8a5a00", "bad": "#b3261e"}


def badge_text(entry: Entry, glance: Glance, *, is_sandbox: bool) -> str:
    """A badge travels without its page, so it carries every qualification itself."""
    plan, suite, restarts = entry.plan, entry.plan.suite, entry.result.restarts
    parts = {
        glance.headline: True,
        f"resisted {glance.resisted.count} of {glance.resisted.total}, \u2265 {at_least(glance.resisted.lower)}": True,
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
        "sandbox": is_sandbox and "SANDBOX" not in glance.marks,
    }
    return " \u00b7 ".join(text for text, applies in parts.items() if applies)


def badge_colour(entry: Entry, glance: Glance) -> str:
    if entry.is_disputed:
        return "#6e1410"
    return NEUTRAL if glance.tone == "good" and not entry.result.models else _COLOURS[glance.tone]
