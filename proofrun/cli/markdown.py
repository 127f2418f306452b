"""Job summaries. Every value passes through `markdown`, so that nobody's text becomes a link, a tag or a mention."""

from pathlib import Path

from proofrun.bundle import describe, details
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
    status = "gate missed" if summary.gate else "no gate"
    if summary.gate and summary.gate.passed:
        status = f"gate met{describe.despite_harm(summary)}"
    return status + (f"; {count(strayed, 'trial')} strayed" if strayed else "")


def result(shown: Result, more: describe.Facts | None = None) -> list[str]:
    plan, summary = shown.plan, shown.summary
    header, rows, caption = details.pair_table(summary, shown.pairs)
    gate = summary.gate
    return [
        f"## ProofRun: {gate_status(summary, len(shown.strays))}",
        facts(describe.plan_facts(plan) + describe.score_facts(shown) + (more or [])),
        details.INCONCLUSIVE if gate and gate.inconclusive else "",
        table(header, rows),
        caption or "",
        table(*details.family_table(shown.families)) if shown.families else "",
        facts(details.detail_facts(summary)),
    ]


def append(path: Path, blocks: list[str], room: int = _MAX_BYTES) -> None:
    with path.open("a", encoding="utf-8") as file:
        for block in filter(None, blocks):
            room -= len(block.encode())
            file.write(f"{block}\n\n" if room > 0 else "The rest is left out for size.\n\n")
            if room <= 0:
                break
