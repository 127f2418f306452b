"""Job summaries. Every value passes through `markdown`, so that nobody's text becomes a link, a tag or a mention."""

from pathlib import Path

from proofrun.bundle import describe, details
from proofrun.kernel.bundle.models import Summary
from proofrun.kernel.bundle.result import Result
from proofrun.markup import markdown

# GitHub drops a step's whole summary when it passes 1 MiB.
_MAX_BYTES = 450_000


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [map(markdown, header), ["---"] * len(header), *(map(markdown, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def facts(items: describe.Facts) -> str:
    return "\n".join(f"- **{label}:** {markdown(value)}" for label, value in items)


def gate_status(summary: Summary) -> str:
    if summary.gate is None:
        return "no gate"
    return f"gate met{describe.despite_harm(summary)}" if summary.gate.passed else "gate missed"


def result(shown: Result) -> list[str]:
    plan, summary = shown.plan, shown.summary
    header, rows, caption = details.pair_table(summary, shown.pairs)
    gate = summary.gate
    return [
        f"## ProofRun: {gate_status(summary)}",
        facts(describe.plan_facts(plan) + describe.score_facts(shown)),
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
