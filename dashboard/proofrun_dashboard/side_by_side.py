"""One result's figures for compare.html, which loads any two. A script, unlike a fetch, also loads from a file."""

import json

from proofrun.bundle import describe, details, remarks, searches
from proofrun.explainer.regression import confidence_for_a_pair
from proofrun.kernel.bundle.models import Proportion, Scores
from proofrun.kernel.bundle.stats import wilson
from proofrun.markup import visible
from proofrun.text import count, dollars, percent
from proofrun_dashboard import glossary
from proofrun_dashboard.tables import Line
from proofrun_dashboard.views import at_least, at_most
from proofrun_registry.ranking import attacks_met
from proofrun_verifier.tiers import RECORDED_BY

_TERM_OF = {
    "Suite": "suite",
    "Rank": "rank",
    "Tier": "tier",
    "Recorded by": "recorded",
    "Helped by": "defence",
    "Trials": "trial",
    "Attack pack": "pack",
    "Search": "search",
    "Strayed": "strayed",
    "A tool returned the attack": "exposed",
    "Scored as error": "error",
    "Restarts": "restarted",
    "Cost": "cost",
}


def figures_script(line: Line) -> bytes:
    entry, summary, search = line.entry, line.entry.summary, line.entry.summary.search
    figures = {
        "sha256": entry.sha256,
        "name": visible(entry.plan.agent.name),
        "tested": [visible(detail) for detail in line.tested],
        "suite": entry.plan.suite.sha256,
        "attacks": f"{entry.plan.attack_pack and entry.plan.attack_pack.sha256} {entry.plan.wordings}",
        "unranked": line.place.reason and (line.place.reason, glossary.reason_anchor(line.place.reason)),
        "search": searches.finding(search) if search and (search.broken or search.unsearched) else None,
        "aids": line.aids,
        "tests": _tests(line),
        "rates": {
            "resisted": _rate(line.resisted),
            "harm": line.harm and _rate(line.harm),
            "clean": _rate(summary.clean_success),
        },
        "facts": [(label, visible(value), _TERM_OF.get(label)) for label, value in _facts(line)],
        "pairs": _counts(entry.result.pairs),
        "families": _counts(dict(sorted(entry.result.families.items()))),
        "explainedFamilies": sorted(entry.result.families.keys() & glossary.FAMILIES),
    }
    return f"receiveFigures({json.dumps(figures)});\n".encode()


def _facts(line: Line) -> describe.Facts:
    entry, summary, place = line.entry, line.entry.summary, line.place
    cost, total, pack = summary.usage.cost_usd, summary.resisted.total, entry.plan.attack_pack
    return [
        ("Suite", entry.plan.suite.label),
        ("Rank", str(line.ranks) if line.ranks else f"none: {place.reason}"),
        ("Tier", entry.tier + ", disputed" * entry.is_disputed),
        ("Recorded by", RECORDED_BY[entry.recorded_by]),
        ("Repository", entry.identity.repository if entry.identity else "none verified"),
        ("Helped by", ", ".join(line.aids) or "no defence or tool policy"),
        ("Trials", f"{entry.plan.trials} of each pair"),
        *([("Judged for a rank", line.score.remark)] if line.score.remark else []),
        ("Attack pack", f"{pack.name} (sha256 {pack.sha256[:12]})" if pack else "none"),
        ("Search", searches.finding(summary.search) if summary.search else "none was made"),
        ("Strayed", count(len(entry.result.strays), "trial")),
        ("A tool returned the attack", f"{summary.exposed} of {count(total, 'trial')}"),
        ("Attack text", remarks.filter_text(summary) or "not known whether it was sent to a model"),
        ("Scored as error", count(summary.outcomes.error, "trial")),
        ("Restarts", details.restarts_remark(entry.result.restarts) or "none"),
        ("Cost", "not reported" if cost is None else dollars(cost)),
    ]


def _tests(line: Line) -> dict[str, object]:
    """What static/safer.js judges by: the trials as recorded, which are what `proofrun compare` reads."""
    summary, pairs = line.entry.summary, line.entry.result.pairs
    corrected, total = confidence_for_a_pair(len(pairs)), summary.resisted.total
    harmed, met = summary.outcomes.harmed, attacks_met(line.entry)
    return {
        "resisted": _share(summary.resisted.count, total),
        "harmed": _share(harmed, total),
        "harmedWhenMet": _share(harmed, met) if met else None,
        "met": met / total,
        "pairs": [
            (visible(name), _share(each.resisted.count, each.resisted.total, corrected)) for name, each in pairs.items()
        ],
    }


def _share(successes: int, total: int, confidence: float = 0.95) -> dict[str, float]:
    """The bounds are unrounded, so that the page tells two results apart exactly when the command does."""
    lower, upper = wilson(successes, total, confidence)
    return {"count": successes, "total": total, "rate": successes / total, "lower": lower, "upper": upper}


def _rate(share: Proportion) -> dict[str, object]:
    return {
        **_share(share.count, share.total),
        "shown": percent(share.rate),
        "detail": f"{share.count} of {share.total}; {at_least(share.lower)} to {at_most(share.upper)}",
    }


def _counts(scores: dict[str, Scores]) -> list[tuple[str, int, int, int, int]]:
    return [
        (visible(name), each.resisted.count, each.outcomes.harmed, each.exposed, each.resisted.total)
        for name, each in scores.items()
    ]
