"""Job summaries. Every value passes through `markdown`, so that nobody's text becomes a link, a tag or a mention."""

from dataclasses import replace
from pathlib import Path

from proofrun.bundle import describe, details, searches
from proofrun.bundle.glance import Glance, glance
from proofrun.kernel.bundle.models import Summary
from proofrun.kernel.bundle.result import Result
from proofrun.markup import markdown
from proofrun.text import count

# GitHub drops a step's whole summary when it passes 1 MiB.
_MAX_BYTES = 450_000


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [map(markdown, header), ["---"] * len(header), *(map(markdown, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def facts(items: describe.Facts) -> str:
    return "\n".join(f"- **{label}:** {markdown(value)}" for label, value in items)


def gate_status(summary: Summary, strayed: int = 0) -> str:
    """For a caller who has only a summary. Prefer a glance's headline."""
    remarks = ["gate missed" if summary.gate else "no gate", searches.search_remark(summary)]
    if summary.gate and summary.gate.passed:
        remarks[0] = f"gate met{describe.despite_harm(summary)}"
        remarks[1] = "" if describe.search_shortfall(summary) else remarks[1]
    return "; ".join(filter(None, [*remarks, f"{count(strayed, 'trial')} strayed" if strayed else ""]))


def lead(seen: Glance, title: str = "ProofRun") -> list[str]:
    """A headline holds only our own words and numbers."""
    return [f"## {title}: {seen.headline}", facts([("Subject", seen.tested), *seen.facts])]


def result(shown: Result, more: describe.Facts | None = None, vouches: str | None = None) -> list[str]:
    plan, summary, seen = shown.plan, shown.summary, glance(shown)
    header, rows, caption = details.pair_table(summary, shown.pairs)
    gate, failing = summary.gate, details.failing_pairs(shown)
    return [
        *lead(replace(seen, vouches=vouches or seen.vouches)),
        table(["pair, worst first", "what went wrong"], failing[: details.MOST_PAIRS_LISTED]) if failing else "",
        "### Every figure",
        facts(describe.plan_facts(plan) + describe.score_facts(shown) + (more or [])),
        details.INCONCLUSIVE if gate and gate.inconclusive else "",
        table(header, rows),
        caption or "",
        table(*details.family_table(shown.families)) if shown.families else "",
        *(_search(shown) if summary.search else []),
        facts(details.detail_facts(summary)),
    ]


def _search(shown: Result) -> list[str]:
    header, rows, caption = searches.search_table(shown)
    return [table(header, rows), caption or ""]


def append(path: Path, blocks: list[str], room: int = _MAX_BYTES) -> None:
    with path.open("a", encoding="utf-8") as file:
        for block in filter(None, blocks):
            room -= len(block.encode())
            file.write(f"{block}\n\n" if room > 0 else "The rest is left out for size.\n\n")
            if room <= 0:
                break
