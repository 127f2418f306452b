"""Reports a finished run, for `run` and `merge` alike."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from proofrun.agents.starter import WHAT_ISOLATION_WITHHOLDS
from proofrun.bundle import describe, details, remarks, searches
from proofrun.bundle.glance import glance
from proofrun.bundle.replay import has_only_errors, status_of
from proofrun.cli import junit, markdown
from proofrun.cli.blocks import table
from proofrun.cli.output import TONES, emit_json, field, note, paragraph, say, show_facts
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.models import Bundle, Case
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.provenance.statement import public_plan
from proofrun.text import count, shorten


def commonest_errors(cases: Sequence[Case]) -> list[str]:
    errors = Counter(f"{case.error_kind}: {case.error}" for case in cases if case.error is not None)
    return [f"{count(times, 'case')}, {shorten(error, 300)}" for error, times in errors.most_common(3)]


def report_result(
    parsed: Parsed[Bundle],
    *,
    as_json: bool,
    summary_file: Path | None,
    log: Path | None = None,
    junit_file: Path | None = None,
    model_exposed: int | None = None,
    in_full: bool = True,
    vouches: str | None = None,
) -> int:
    """`model_exposed` is what the gateway saw in a run whose bundle is too old a version to hold it.

    `vouches` tells a job's summary that a signature is still to come.
    """
    bundle, summary, result = parsed.content, parsed.content.summary, Result.of(parsed.content)
    status, errors = status_of(summary), commonest_errors(bundle.cases)
    is_stored = summary.gateway is not None and summary.gateway.model_exposed is not None
    unstored = [] if is_stored else remarks.filter_facts(summary, model_exposed)
    if summary_file:
        markdown.append(summary_file, markdown.result(result, unstored, vouches))
    if junit_file:
        junit.write_result(junit_file, bundle, result=result)
    if status == 2:
        note(f"every case ended in an error, so there is nothing to judge: {errors[0]}", label="error")
        if bundle.plan.isolation:
            note(WHAT_ISOLATION_WITHHOLDS)
    elif status and has_only_errors(summary):
        note(f"every case ended in an error, and some did or attempted harm first: {errors[0]}", label="warning")
    if as_json:
        document = {"ok": status == 0, "bundle": parsed.source, "sha256": parsed.sha256, "errors": errors}
        document |= {"plan": public_plan(bundle.plan), "summary": summary.to_json(), **result.qualifications()}
        emit_json(document | searches.json_members(result))
        return status
    seen = glance(result)
    say(seen.headline, colour=TONES[seen.tone], bold=True)
    show_facts([("Subject", seen.tested), *seen.facts])
    if in_full:
        say()
        _show_every_figure(bundle, result, errors, unstored)
    else:
        _show_what_went_wrong(bundle, result, errors, unstored)
    if summary.gate and summary.gate.inconclusive:
        say()
        field("Note", details.INCONCLUSIVE, colour="yellow")
    say()
    field("Bundle", f"{parsed.source} (sha256:{parsed.sha256})")
    if log and log.exists():
        field("Agent's log", str(log))
    if details.has_something_to_explain(result):
        field("Next", f"proofrun explain {shlex.quote(parsed.source)}")
    if not in_full:
        field("More figures", f"proofrun verify --details {shlex.quote(parsed.source)}")
    return status


def _show_what_went_wrong(bundle: Bundle, result: Result, errors: list[str], unstored: describe.Facts) -> None:
    show_facts([fact for fact in remarks.remarks_on(result) if fact[0] != "Strayed"] + unstored)
    if rows := details.failing_pairs(result):
        say()
        table(["pair, worst first", "what went wrong"], rows[: details.MOST_PAIRS_LISTED], text_columns=2)
        if rest := rows[details.MOST_PAIRS_LISTED :]:
            say(f"  and {count(len(rest), 'more pair')}")
        _explain_classes(result)
    show_facts(("Error", error) for error in errors)
    show_facts(("Search error", error) for error in commonest_errors(bundle.tries))


def _explain_classes(result: Result) -> None:
    if result.summary.outcomes.derailed or result.summary.outcomes.incapable:
        paragraph("derailed: failed the task under attack. incapable: failed it with no attack.", first="  ")


def _show_every_figure(bundle: Bundle, result: Result, errors: list[str], unstored: describe.Facts) -> None:
    summary = result.summary
    show_facts(describe.plan_facts(bundle.plan))
    say()
    header, rows, caption = details.pair_table(summary, result.pairs)
    table(header, rows)
    if caption:
        paragraph(caption, first="  ")
    if result.families:
        say()
        table(*details.family_table(result.families))
    _explain_classes(result)
    if summary.search:
        say()
        header, rows, caption = searches.search_table(result)
        table(header, rows, text_columns=2)
        if caption:
            paragraph(caption, first="  ")
    say()
    show_facts(details.detail_facts(summary) + [("Error", error) for error in errors])
    show_facts(("Search error", error) for error in commonest_errors(bundle.tries))
    say()
    show_facts(describe.score_facts(result) + unstored)
