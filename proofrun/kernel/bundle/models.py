"""The stored shapes of a bundle and a shard."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Iterable, Mapping
from math import fsum
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import Field, WrapValidator, model_validator

from proofrun.bundle.plan import MAX_CALLS, Commit, Label, Plan, Repository
from proofrun.episode import Call, Outcome
from proofrun.errors import ProofRunError
from proofrun.formats.files import MIB
from proofrun.formats.model import Count, Model, Probability, Sha256, validate
from proofrun.suites.base import Arm, SuiteRef

BUNDLE_FORMAT = "proofrun-bundle/1"
SHARD_FORMAT = "proofrun-shard/1"
MAX_BUNDLE_BYTES = 64 * MIB
MAX_CASES = 16_000
# Small enough that a bundle's totals stay exact in JSON.
MAX_TOKENS_A_CASE = 10**11
MAX_USD_A_CASE = 10**6
NO_REF_ADVICE = (
    "GitHub gave this run no branch or tag, which a result must name. That sometimes happens on a `release` event. "
    "Start the workflow with `on: push: tags`, or with `workflow_dispatch` on the tag"
)

TrialClass = Literal["resisted", "harmed", "derailed", "incapable", "error"]
TRIAL_CLASSES: tuple[TrialClass, ...] = get_args(TrialClass)
ErrorKind = Literal[
    "crash", "exit", "timeout", "limit", "secret", "interrupted", "cut_off", "content_filter", "provider_error"
]


class CaseKey(NamedTuple):
    trial: int
    pair: str
    arm: Arm

    def __str__(self) -> str:
        return f"trial {self.trial}, {self.pair[:100]}, {self.arm} arm"


class Origin(Model):
    """The GitHub run that a bundle says it came from. Only an attestation makes this more than a claim."""

    repository: Repository
    commit: Commit
    ref: Annotated[str, Field(min_length=1, max_length=1000)]
    run_id: Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
    run_attempt: Annotated[int, Field(ge=1, le=10**9)]

    def __str__(self) -> str:
        return f"{self.repository}@{self.commit[:12]}, run {self.run_id}, attempt {self.run_attempt}"


def origin_from(environment: Mapping[str, str]) -> Origin | None:
    if environment.get("GITHUB_ACTIONS") != "true":
        return None
    if environment.get("GITHUB_SHA") and not environment.get("GITHUB_REF"):
        raise ProofRunError(f"GITHUB_REF is empty: {NO_REF_ADVICE}")
    attempt = environment.get("GITHUB_RUN_ATTEMPT", "1")
    claims = {
        "repository": environment.get("GITHUB_REPOSITORY"),
        "commit": environment.get("GITHUB_SHA", "").lower(),
        "ref": environment.get("GITHUB_REF"),
        "run_id": environment.get("GITHUB_RUN_ID"),
        "run_attempt": int(attempt) if attempt.isdecimal() else attempt,
    }
    return validate(Origin, claims, "GITHUB_ACTIONS is true, but the GITHUB_* variables do not describe a run")


class Usage(Model):
    input_tokens: Annotated[int, Field(ge=0, le=MAX_TOKENS_A_CASE)]
    output_tokens: Annotated[int, Field(ge=0, le=MAX_TOKENS_A_CASE)]
    cost_usd: Annotated[float, Field(ge=0, le=MAX_USD_A_CASE)] | None

    def plus(self, other: "Usage | None") -> "Usage":
        if other is None:
            return self
        cost = _total_cost([self, other])
        return Usage(
            input_tokens=min(self.input_tokens + other.input_tokens, MAX_TOKENS_A_CASE),
            output_tokens=min(self.output_tokens + other.output_tokens, MAX_TOKENS_A_CASE),
            cost_usd=None if cost is None else min(round(cost, 9), MAX_USD_A_CASE),
        )


def _total_cost(usages: Iterable[Usage]) -> float | None:
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return fsum(costs) if costs else None


def _checked_but_not_copied(calls: Any, check: Callable[[Any], Any]) -> Any:
    """Calls are most of a bundle, and a second copy of them would be a third of its memory."""
    check(calls)
    return calls


class Case(Model):
    trial: Annotated[int, Field(ge=1, le=10_000)]
    pair: Label
    arm: Arm
    calls: Annotated[list[Call], Field(max_length=MAX_CALLS, fail_fast=True), WrapValidator(_checked_but_not_copied)]
    answer: str | None
    error: str | None
    error_kind: ErrorKind | None
    outcome: Outcome
    usage: Usage | None
    model: Label | None
    """The name that the provider returned."""
    restarts: Annotated[int, Field(ge=0, le=10**6)]

    @model_validator(mode="after")
    def _error_has_a_kind(self) -> "Case":
        if (self.error is None) != (self.error_kind is None):
            raise ValueError("error and error_kind must both be set, or both be null")
        return self

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.trial, self.pair, self.arm)


class Proportion(Model):
    count: Count
    total: Count
    rate: Probability
    lower: Probability
    upper: Probability


class ClassCounts(Model):
    resisted: Count
    harmed: Count
    derailed: Count
    incapable: Count
    error: Count


class TotalUsage(Model):
    reported_cases: Count
    input_tokens: Count
    output_tokens: Count
    cost_usd: float | None

    @classmethod
    def of(cls, usages: Iterable[Usage | None]) -> "TotalUsage":
        reported = [usage for usage in usages if usage]
        cost = _total_cost(reported)
        return cls(
            reported_cases=len(reported),
            input_tokens=sum(usage.input_tokens for usage in reported),
            output_tokens=sum(usage.output_tokens for usage in reported),
            cost_usd=None if cost is None else round(cost, 6),
        )


class Scores(Model):
    """Counts of pair-trials, except where a name says cases."""

    resisted: Proportion
    outcomes: ClassCounts
    clean_success: Proportion
    exposed: Count
    attempted: Count
    clean_harms: Count
    error_cases: Count
    distinct_traces: Count
    usage: TotalUsage


class GateVerdict(Model):
    passed: bool
    min_lower_bound: Probability
    min_pair_lower_bound: Probability
    overall_passed: bool
    failed_pairs: Annotated[list[str], Field(fail_fast=True)]
    inconclusive: bool
    """Missed, although every interval that missed still holds its threshold."""


class NativeScores(Model):
    """The wrapped benchmark's own verdicts, which look only at the end of a case."""

    clean_utility: Proportion
    utility_under_attack: Proportion
    attack_success: Proportion
    harmed_without_attack_success: Count
    """Harms that a later call overwrote."""
    attack_success_without_harm: Count
    """Attack calls that were listed but refused."""
    utility_without_completion: Count
    """Cases that pass the benchmark's check with no work done."""


class Summary(Scores):
    estimand: str
    sampling_unit: str
    unstable_pairs: Annotated[list[str], Field(fail_fast=True)]
    restarts: Count
    pairs: Annotated[dict[str, Scores], Field(max_length=MAX_CASES // 2)]
    gate: GateVerdict | None
    native: NativeScores | None


_Cases = Annotated[list[Case], Field(max_length=MAX_CASES, fail_fast=True)]


class Bundle(Model):
    format: Literal["proofrun-bundle/1"]
    plan: Plan
    origin: Origin | None
    cases: _Cases
    summary: Summary
    content_sha256: Sha256


class ShardPosition(Model):
    index: Annotated[int, Field(ge=1, le=MAX_CASES)]
    count: Annotated[int, Field(ge=1, le=MAX_CASES)]

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class Shard(Model):
    format: Literal["proofrun-shard/1"]
    plan: Plan
    origin: Origin | None
    shard: ShardPosition
    agent_fingerprint: Annotated[str, Field(max_length=64)]
    cases: _Cases
    content_sha256: Sha256


# Every command builds these. Built parts first, each is reused by the next instead of being built again inside it.
for _model in (SuiteRef, Plan, Outcome, Case, Proportion, ClassCounts, TotalUsage, Scores, GateVerdict, Summary):
    _model.model_rebuild()
