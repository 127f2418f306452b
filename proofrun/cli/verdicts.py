"""Verdicts as a person reads them."""

from collections.abc import Callable

from proofrun import left_behind
from proofrun.bundle import describe
from proofrun.cli.output import field, note, paragraph, say, show_facts
from proofrun.errors import ProofRunError, own_faults_named
from proofrun_verifier import Verdict
from proofrun_verifier.tiers import PROVES, RECORDED_BY, SEED_FROM, TRIES_FROM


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
    shown += describe.search_shortfall(verdict.summary)
    return "the evidence is consistent" + (f", and shows {', and '.join(shown)}" if shown else "")


def provenance_facts(verdict: Verdict) -> describe.Facts:
    facts = []
    if identity := verdict.identity:
        facts += [
            ("Source", f"{identity.repository}@{identity.commit} ({identity.ref})"),
            ("Signer", f"{identity.signer_workflow}@{identity.signer_ref} (commit {identity.signer_commit})"),
            ("Run", f"{identity.run_url} ({identity.runner})"),
        ]
    if verdict.tier and (number := describe.run_number_text(verdict.origin)):
        facts.append(("Run number", number if verdict.builder else f"claimed to be {number}"))
    if verdict.log_entry:
        facts.append(("Logged", f"{verdict.log_entry.signed_at}, at index {verdict.log_entry.index}"))
    if verdict.builder:
        facts.append(("Builder", f"trusted: {verdict.builder}"))
    if verdict.tier and verdict.recorded_by:
        facts += [
            ("Tier", f"{verdict.tier}. {PROVES[verdict.tier]}"),
            ("Recorded by", RECORDED_BY[verdict.recorded_by]),
        ]
        facts += [("Tries from", TRIES_FROM[verdict.recorded_by])] if verdict.plan and verdict.plan.search else []
    if verdict.seed_from:
        facts.append(("Seed from", SEED_FROM[verdict.seed_from]))
    return facts


def show_verdict(verdict: Verdict) -> None:
    if verdict.exit_status == 2:
        note(verdict.failures[0].detail, label="error")
        return
    colour = "yellow" if verdict.summary and describe.search_shortfall(verdict.summary) else "green"
    say(f"{verdict.file}: {headline(verdict)}", colour=colour if verdict.ok else "red", bold=True)
    field("Digest", f"sha256:{verdict.sha256}")
    if result := verdict.result:
        show_facts(describe.plan_facts(result.plan) + describe.score_facts(result))
        if result.summary.native:
            from proofrun.bundle.details import native_facts

            show_facts(native_facts(result.summary))
    show_facts(provenance_facts(verdict))
    for remark in verdict.notes:
        field("Note", remark, colour="yellow")
    if verdict.does_not_prove:
        field("Not proved", " ".join(verdict.does_not_prove))
    for check in verdict.failures:
        say(f"  failed: {check.code}", colour="red", bold=True)
        for label, text in (("expected", check.expected), ("found", check.found), ("what to do", check.advice)):
            paragraph(text or "", first=f"    {label:<12}")


__getattr__ = left_behind(__name__)
