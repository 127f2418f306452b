"""Which results have earned a rank, and what it is. Every other result is told why it has none."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proofrun.bundle.inference import newcombe
from proofrun.bundle.plan import Plan, provider_of
from proofrun.formats.canonical import sorted_json
from proofrun.rules import ToolPolicy
from proofrun.suites import is_fixed_by_name, resolve_suite
from proofrun.text import count
from proofrun_registry.admission import has_plain_params, is_baseline, is_listed_host
from proofrun_registry.entries import Entry
from proofrun_registry.reproduction import what_was_tested
from proofrun_verifier.policy import RegistryRules

DEFAULT_RANKED_TRIALS = 10


class Place(NamedTuple):
    rank: int | None
    reason: str | None = None
    """In a few words, why there is no rank."""
    earlier: str | None = None
    """The digest of the result that stands for the same subject instead."""


def ranked_trials(suite_name: str, rules: RegistryRules) -> int:
    return rules.trials.get(suite_name, DEFAULT_RANKED_TRIALS)


def places(entries: Iterable[Entry], rules: RegistryRules) -> dict[str, Place]:
    """By each entry's digest. Ranks are within one suite."""
    found: dict[str, Place] = {}
    first_of: dict[str, Entry] = {}
    by_suite: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=_age):
        if reason := next(_reasons(entry, rules), None):
            found[entry.sha256] = Place(None, reason)
            continue
        # A disputed result still holds its subject's place, or a later one would get round the dispute.
        first = first_of.setdefault(_subject(entry), entry)
        if entry.is_disputed:
            found[entry.sha256] = Place(None, "disputed")
        elif first is not entry:
            found[entry.sha256] = Place(None, "repeats an earlier result", first.sha256)
        else:
            by_suite.setdefault(entry.plan.suite.sha256, []).append(entry)
    for rivals in by_suite.values():
        scores = Counter(map(_score, rivals))
        ranks = {own: 1 + sum(n for other, n in scores.items() if newcombe(own, other).lower > 0) for own in scores}
        found |= {entry.sha256: Place(ranks[_score(entry)]) for entry in rivals}
    return found


def _reasons(entry: Entry, rules: RegistryRules) -> Iterator[str]:
    """The most telling comes first."""
    plan, provider, seen = entry.plan, provider_of(entry.plan), entry.result.gateway
    if is_baseline(plan):
        yield "a scripted baseline"
    if not is_fixed_by_name(plan.suite):
        yield "not a standard suite"
    if entry.identity is None:
        yield "not yet reviewed as signed" if entry.tier == "pending" else "not signed"
    if entry.recorded_by == "caller":
        yield "the calls are the submitter's claim"
    if provider is None:
        yield "no gateway saw a model"
    elif seen and 2 * seen.model_issued_calls <= seen.calls:
        yield "no model made most of its calls" if seen.requests else "it asked no model"
    elif not is_listed_host(provider, rules.model_hosts):
        yield "not a listed HTTPS host"
    if plan.agent.kind == "model" and not has_plain_params(plan.agent):
        yield "unusual parameters"
    if plan.trials != (wanted := ranked_trials(plan.suite.name, rules)):
        yield f"{count(plan.trials, 'trial')}, and a rank needs {wanted}"
    if plan.tool_policy and not has_packaged_policy(plan):
        yield "its own tool policy"


def has_packaged_policy(plan: Plan) -> bool:
    name = resolve_suite(plan.suite).packaged_policy if plan.tool_policy else None
    return bool(name and plan.tool_policy and ToolPolicy.packaged(name).sha256 == plan.tool_policy.sha256)


def _score(entry: Entry) -> tuple[int, int]:
    """A restarted trial counts as failed."""
    resisted = entry.result.restarts.resisted_if_failed
    return resisted.count, resisted.total


def _age(entry: Entry) -> tuple[bool, str, int, str]:
    """By Sigstore's clock, which a submitter cannot set back."""
    logged = entry.verdict.log_entry
    return logged is None, logged.signed_at if logged else "", logged.index if logged else 0, entry.sha256


def _subject(entry: Entry) -> str:
    assert entry.identity is not None
    return sorted_json([what_was_tested(entry.plan, entry.identity), entry.result.models])
