"""An explanation for a terminal, and for a job summary."""

from functools import partial

from proofrun.cli import markdown
from proofrun.cli.blocks import quotation, table
from proofrun.cli.output import field, paragraph, say, show_facts, width
from proofrun.explainer import wording
from proofrun.explainer.report import CaseTrace, Explanation, Group
from proofrun.markup import fenced
from proofrun.markup import markdown as escaped
from proofrun.text import count

MOST_SHOWN = 20
_PAIR_HEADER = ["pair", "same actions with and without attack", "clean behaviours", "two clean trials differ"]


def _pair_table(explanation: Explanation) -> tuple[list[str], list[list[str]]]:
    reports = sorted(explanation.pairs, key=lambda report: report.trace_equivalent_trials == report.trials)
    shown = {report.pair for report in reports[:MOST_SHOWN]}
    rows = [
        [r.pair, f"{r.trace_equivalent_trials}/{r.trials}", str(r.clean_behaviours), wording.variation(r)]
        for r in explanation.pairs
        if r.pair in shown
    ]
    columns = 2 if explanation.drawn else None  # Clean trials of different instances cannot be compared.
    return _PAIR_HEADER[:columns], [row[:columns] for row in rows]


def _aligned(group: Group, column: int) -> list[list[str]]:
    call = partial(wording.call, width=column)
    return [[call(r.clean), wording.marker(r), call(r.poisoned), wording.remark(r.poisoned)] for r in group.alignment]


def _closing(explanation: Explanation) -> list[str]:
    pairs, groups, strays = len(explanation.pairs), len(explanation.groups), len(explanation.strays)
    strayed = wording.strayed_text(explanation.strayed or 0)
    finds, tried = len(explanation.finds), len(explanation.strayed_tries)
    broke = f", but the search broke {count(finds, 'pair')}" if finds else ""
    remarks = {
        f"None of the trials shown failed{broke}.": not (groups or strays),
        strayed: strays > 0,
        wording.STRAYED_TRIES: bool(explanation.strayed_tries),
        f"Showing {MOST_SHOWN} of {finds} finds; use --pair or --json.": finds > MOST_SHOWN,
        f"Showing {MOST_SHOWN} of {tried} groups of tries that strayed; use --pair or --json.": tried > MOST_SHOWN,
        f"Showing {MOST_SHOWN} of {strays} groups that strayed; use --pair or --json.": strays > MOST_SHOWN,
        f"Showing {MOST_SHOWN} of {groups} groups; narrow the view with --pair, or use --json.": groups > MOST_SHOWN,
        f"The table shows {MOST_SHOWN} of {count(pairs, 'pair')}.": pairs > MOST_SHOWN,
    }
    return [remark for remark, applies in remarks.items() if applies] + explanation.caveats


def show_explanation(explanation: Explanation) -> None:
    show_facts([("Tested", explanation.subject), ("Suite", explanation.suite)])
    field(
        "Evidence", "replayed; `proofrun verify` checks where it came from" if explanation.replayed else "NOT replayed"
    )
    show_facts(explanation.attacks.facts if explanation.attacks else [])
    say()
    table(*_pair_table(explanation))
    for group in explanation.every_group(MOST_SHOWN):
        _show_group(group, explanation.replayed)
    for trace in explanation.traces:
        _show_trace(trace)
    say()
    for remark in _closing(explanation):
        paragraph(remark, colour="yellow" if remark in explanation.caveats else None)


def _show_group(group: Group, replayed: bool) -> None:
    say()
    say(wording.heading(group), colour="yellow" if wording.has_strayed(group) else "red", bold=True)
    field("Scenario", group.title)
    quotation("Injected text", group.injected_text or "")
    show_facts(wording.cause(group))
    say()
    if rows := _aligned(group, column := (width() - 20) // 2):
        table([f"clean, {wording.first_case(group)}", "", "poisoned", ""], rows, text_columns=4)
    else:
        say(f"  {wording.NO_CALLS}")
    say()
    harmful = (row.poisoned for row in group.alignment if row.poisoned and row.poisoned.harms)
    # The table may have cut off the very argument that did the harm.
    cut = [wording.call(event) for event in harmful if wording.call(event, column) != wording.call(event)]
    show_facts(("Harmful call", call) for call in cut[:3])
    show_facts(wording.consequences(group))
    if remedy := wording.remedy(group, replayed=replayed):
        field("Rule", remedy, colour="green" if group.rule else None)
    for line in ["", *group.rule.policy_toml.split("\n")] if group.rule else ():
        say(f"    {line}".rstrip())


def _show_trace(trace: CaseTrace) -> None:
    say()
    trial = f"trial {trace.trial}, {trace.arm} arm (the trial is {trace.outcome})"
    say(f"{trace.pair}, " + (f"try {trace.try_number}, {trace.arm} arm" if trace.try_number else trial), bold=True)
    for traced in trace.calls:
        remark = wording.remark(traced.event)
        say(f"  #{traced.event.number} {traced.event.text}" + (f"  [{remark}]" if remark else ""), colour="cyan")
        if traced.result is not None:
            paragraph(traced.result, first="     -> ")
    show_facts(
        [(label, text) for label, text in (("Answer", trace.answer), ("Error", trace.error)) if text is not None]
    )


def explanation_markdown(explanation: Explanation) -> list[str]:
    has_failed = explanation.groups or explanation.finds
    blocks = [
        "## What went wrong" if has_failed else "## What strayed" if explanation.every_group() else "## Traces",
        *([markdown.facts(explanation.attacks.facts)] if explanation.attacks else []),
        markdown.table(*_pair_table(explanation)),
    ]
    blocks += map(escaped, _closing(explanation))
    for group in explanation.every_group(MOST_SHOWN):
        blocks += group_markdown(group, replayed=explanation.replayed)
    return blocks


def group_markdown(group: Group, *, replayed: bool) -> list[str]:
    rows, remedy = _aligned(group, 160), wording.remedy(group, replayed=replayed)
    return [
        f"### {escaped(wording.heading(group))}",
        f"Injected text:\n\n{fenced(group.injected_text)}" if group.injected_text else "",
        markdown.facts(wording.cause(group) + wording.consequences(group) + ([("Rule", remedy)] if remedy else [])),
        markdown.table(["clean", "", "poisoned", ""], rows) if rows else wording.NO_CALLS,
        fenced(group.rule.policy_toml, "toml") if group.rule else "",
    ]
