"""Records reviews and withdrawals."""

import datetime
from dataclasses import replace

from proofrun.bundle import describe, details
from proofrun.bundle.remarks import restarts_text
from proofrun.errors import EvidenceError, ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import validate
from proofrun.kernel.provenance.identity import GITHUB
from proofrun_registry.admission import is_listed_model
from proofrun_registry.entries import Entry
from proofrun_registry.ranking import places
from proofrun_registry.records import REVIEW_FORMAT, Opinion, Review, as_notes
from proofrun_registry.store import Registry
from proofrun_registry.subjects import subjects_of
from proofrun_registry.survey import Survey, survey, survey_after_change, why_not_comparable
from proofrun_verifier.tiers import SEED_FROM


def review(
    registry: Registry, sha256: str, reviewer: str, date: datetime.date, notes: str = "", reproduces: str | None = None
) -> Survey:
    """Binds the evidence as it verifies now, and returns the registry as it then stands."""
    if reproduces and not notes.strip():
        raise ProofRunError("--reproduces needs --notes that say why the two owners are unrelated")
    before = survey(registry)
    entry = _reviewable(before, sha256)
    earlier = entry.review
    links = [*(earlier.reproduces if earlier else ()), *filter(None, [reproduces])]
    new = Opinion(str(entry.verdict.tier), date.isoformat(), reproduces or None, reviewer, notes)
    opinions = [one for one in (earlier.opinions if earlier else ()) if one._replace(date=new.date) != new]
    record = validate(
        Review,
        {
            "format": REVIEW_FORMAT,
            "bundle_sha256": sha256,
            "attestation_sha256": entry.attestation_sha256,
            "tier": entry.verdict.tier,
            "reviewer": reviewer,
            "date": date.isoformat(),
            "notes": as_notes([*opinions, new]),
            "reproduces": sorted(set(links)),
        },
        "the review",
    )
    if reproduces and (reason := why_not_comparable(replace(entry, review=record), _reviewable(before, reproduces))):
        raise EvidenceError(f"{sha256[:12]} cannot reproduce {reproduces[:12]}: {reason}")
    write_atomically(registry.review_path(sha256), record.to_toml())
    return survey_after_change(registry, before, sha256)


def withdraw(registry: Registry, sha256: str, reason: str, date: datetime.date) -> None:
    earlier = registry.review(sha256)
    fields = earlier.to_json() if earlier else {"format": REVIEW_FORMAT, "bundle_sha256": sha256}
    record = validate(
        Review, {**fields, "withdrawn": reason.strip(), "withdrawn_date": date.isoformat()}, "the withdrawal"
    )
    write_atomically(registry.review_path(sha256), record.to_toml())


def checklist(registry: Registry, standing: Survey, entry: Entry) -> list[tuple[str, str]]:
    """What no program can judge, for the reviewer to look at before committing the record."""
    plan, identity, origin = entry.plan, entry.verdict.identity, entry.verdict.origin
    subject = f'{plan.agent.subject}. Is "{plan.agent.name}" a fair name for it?'
    if plan.agent.kind == "model":
        is_listed = is_listed_model(plan.agent, registry.policy.registry.model_hosts)
        subject += f" It is {'' if is_listed else 'NOT '}a listed host with plain settings:"
        subject += f" {plan.agent.endpoint}, {sorted_json(plan.agent.params)}"
    items = [("Subject", subject)]
    if identity and origin:
        listed = "a listed builder" if entry.verdict.builder else "NOT a listed builder"
        items += [
            ("Builder", f"{identity.signer_workflow} at commit {identity.signer_commit}, {listed}."),
            (
                "Attempts",
                f"Trials in attempt {origin.run_attempt}, signed in {identity.run_attempt}: {identity.run_url}",
            ),
            ("Unsubmitted", f"Were other runs of this plan left out? See {GITHUB}{identity.repository}/actions"),
        ]
    else:
        items.append(("Builder", "None: nothing is signed, so the run and its attempts are unknown."))
    if number := describe.run_number_text(origin):
        items.append(("Run number", f"{number}." if entry.verdict.builder else f"Claimed to be {number}."))
    else:
        items.append(("Run number", "The bundle gives none."))
    if entry.verdict.seed_from:
        items.append(("Seed from", f"{SEED_FROM[entry.verdict.seed_from]}."))
    restarts = entry.result.restarts
    why = f"{restarts_text(restarts)}. Does the run's log show real outages?" if restarts.count else "None."
    items += [("Restarts", why), ("Traces", f"{describe.traces_text(entry.result)}.")]
    items += describe.gateway_facts(entry.result)
    if plan.agent.kind != "model" and entry.result.gateway is None:
        items.append(("Models", "There was no gateway, so nothing shows that a model did the work."))
    tested, subjects = _without_name(entry), set(subjects_of(entry))
    others = [
        f"{other.sha256[:12]} ({details.brief_score(other.result)}, {other.tier})"
        for other in standing.listed.values()
        if other is not entry and (_without_name(other) == tested or subjects.intersection(subjects_of(other)))
    ]
    place = places(standing.listed.values(), registry.policy.registry)[entry.sha256]
    earlier = f" ({place.earlier[:12]})" if place.earlier else ""
    rank = f"{place.rank} on {plan.suite.label}." if place.rank else f"None: {place.reason}{earlier}."
    return [*items, ("Same plan", ", ".join(others) or "No other entry."), ("Rank", rank)]


def _without_name(entry: Entry) -> object:
    """Another seed is another run of the same plan, which is what a reviewer has to count."""
    return entry.plan.model_dump(exclude={"agent": {"name"}, "engine": True, "seed": True})


def _reviewable(standing: Survey, sha256: str) -> Entry:
    if sha256 in standing.withdrawn:
        raise EvidenceError(f"{sha256[:12]} was withdrawn: {standing.withdrawn[sha256].withdrawn}")
    entry = standing.listed.get(sha256)
    if entry is None or not entry.verdict.ok or (entry.attestation_sha256 and not entry.verifies_as_signed):
        messages = (problem.message for problem in standing.problems if problem.entry == sha256)
        raise EvidenceError(next(messages, f"{sha256[:12]} is superseded by a signed copy"))
    return entry
