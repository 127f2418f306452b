"""All that a verdict holds, for `verify --details` and for a file whose content was not judged."""

from proofrun.bundle import describe
from proofrun.bundle.details import native_facts
from proofrun_verifier import Verdict
from proofrun_verifier.tiers import PROVES, RECORDED_BY, SEED_FROM, TRIES_FROM


def all_facts(verdict: Verdict) -> describe.Facts:
    facts = []
    if result := verdict.result:
        facts += describe.plan_facts(result.plan) + describe.score_facts(result) + native_facts(result.summary)
    facts += provenance_facts(verdict)
    return facts + ([("Not proved", " ".join(verdict.does_not_prove))] if verdict.does_not_prove else [])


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
