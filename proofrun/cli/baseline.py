"""What the action says about a run that it held against a baseline."""

from pathlib import Path

from proofrun.bundle import describe
from proofrun.bundle.glance import Glance
from proofrun.cli import comparisons, markdown
from proofrun.cli.compare import show_changes
from proofrun.cli.explanations import group_markdown
from proofrun.cli.output import field, say
from proofrun.explainer.compare import Change
from proofrun.explainer.report import Explanation, Group
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.models import Bundle, Summary
from proofrun.markup import markdown as escaped

# With the result and the explanation after it, the summary must stay under GitHub's 1 MiB.
_MAX_BYTES = 100_000
_HEADINGS = {"worse": "worse than", "better": "better than", "not_told_apart": "not told apart from"}


def lead_summary(
    path: Path,
    baseline: Parsed[Bundle],
    summary: Summary,
    change: Change,
    failures: Explanation,
    seen: Glance | None = None,
) -> None:
    changes, group = {"this run": change}, _first_failing(change, failures)
    standing = seen.headline if seen else markdown.gate_status(summary, failures.strayed or 0)
    facts = ("Baseline", _named(baseline)), *comparisons.restart_facts("the baseline", changes)
    blocks = [
        f"## ProofRun: {_HEADINGS[change.verdict]} the baseline; {standing}",
        escaped(comparisons.conclusion("the baseline", "This run", change, again="it")),
        markdown.table(*comparisons.change_table("baseline", changes)),
        markdown.facts([*facts, *comparisons.attack_facts("the baseline", changes)]),
        escaped(comparisons.method(changes)),
        *(["## The first failing trace", *group_markdown(group, replayed=True)] if group else []),
    ]
    markdown.append(path, blocks, _MAX_BYTES)


def show_against(baseline: Parsed[Bundle], change: Change) -> None:
    say()
    field("A, baseline", _named(baseline))
    field("B", "this run")
    show_changes("A", {"B": change})


def _named(baseline: Parsed[Bundle]) -> str:
    facts = "; ".join(text for _, text in describe.plan_facts(baseline.content.plan))
    return f"{baseline.source} (sha256:{baseline.sha256[:12]}): {facts}"


def _first_failing(change: Change, failures: Explanation) -> Group | None:
    """One that shows the regression, rather than a failure that the baseline had too."""

    def relevance(group: Group) -> tuple[bool, ...]:
        pair = change.pairs[group.pair]
        return change.harmed.regressed and group.outcome == "harmed", pair.regressed, pair.difference < 0

    return max(failures.groups, key=relevance, default=None)
