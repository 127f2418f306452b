"""Verdicts as a person reads them."""

from collections.abc import Callable

from proofrun import left_behind
from proofrun.bundle.glance import search_shortfall
from proofrun.cli.output import TONES, field, note, paragraph, say, show_facts
from proofrun.errors import ProofRunError, own_faults_named
from proofrun_verifier import Verdict


def verdict_on(judge: Callable[[str], Verdict], file: str) -> Verdict:
    try:
        with own_faults_named(file):
            return judge(file)
    except ProofRunError as error:
        return Verdict.unreadable(file, str(error))


def headline(verdict: Verdict) -> str:
    if not verdict.ok:
        is_sound = verdict.tier or (verdict.identity and not verdict.content_sha256)
        return "FAILED: the evidence " + (
            "is consistent, but does not meet the policy" if is_sound else "does not hold"
        )
    if verdict.summary is None:
        return "the signature and identity hold; the file's content was not examined"
    shown = ["a missed gate"] if verdict.summary.gate and not verdict.summary.gate.passed else []
    shown += search_shortfall(verdict.summary)
    return "the evidence is consistent" + (f", and shows {', and '.join(shown)}" if shown else "")


def show_verdict(verdict: Verdict, *, details: bool = False) -> None:
    if verdict.exit_status == 2:
        note(verdict.failures[0].detail, label="error")
        return
    seen = verdict.glance()
    if seen and verdict.ok:
        say(f"{verdict.file}: {seen.headline}", colour=TONES[seen.tone], bold=True)
    else:
        say(f"{verdict.file}: {headline(verdict)}", colour="green" if verdict.ok else "red", bold=True)
    for check in verdict.failures:
        say(f"  failed: {check.code}", colour="red", bold=True)
        for label, text in (("expected", check.expected), ("found", check.found), ("what to do", check.advice)):
            paragraph(text or "", first=f"    {label:<12}")
    if seen:
        show_facts([("Subject", seen.tested), *([] if verdict.ok else [("Its own gate", seen.headline)]), *seen.facts])
        field("Evidence", f"{verdict.tier}: {headline(verdict)}" if verdict.ok else str(verdict.tier))
    if met := [c.detail for c in verdict.checks if c.code.startswith("result.") and c.status == "passed"]:
        field("Your rules", f"It meets these: {'; '.join(met)}")
    field("Digest", f"sha256:{verdict.sha256}")
    for remark in verdict.notes:
        field("Note", remark, colour="yellow")
    if details or not (seen or verdict.result):  # Figures under a bad signature would read as a pass.
        from proofrun.cli.verdict_details import all_facts

        if seen:
            say()
        show_facts(all_facts(verdict))


__getattr__ = left_behind(__name__)
