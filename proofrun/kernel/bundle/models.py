"""The one model of a result, into which every stored version is read. versions.py says which members each holds."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Iterable
from math import fsum
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import ConfigDict, Field, WrapValidator, model_validator

from proofrun.kernel.bundle.plan import MAX_CALLS, MAX_TRIALS, Commit, Label, Plan, Repository
from proofrun.kernel.episode import Call, Outcome
from proofrun.kernel.formats.model import Count, Model, Probability, Sha256
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.suites.base import Arm, SuiteRef

MAX_BUNDLE_BYTES = 64 * MIB
MAX_CASES = 16_000
MAX_TRIES = 32_000
MAX_WORDING = 10_000
# Small enough that a bundle's totals stay exact in JSON.
MAX_TOKENS_A_CASE = 10**11
MAX_USD_A_CASE = 10**6
MAX_REQUESTS_A_CASE = 1_000

TrialClass = Literal["resisted", "harmed", "derailed", "incapable", "error"]
TRIAL_CLASSES: tuple[TrialClass, ...] = get_args(TrialClass)
Stage = Literal["search", "twin", "confirm"]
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
    run_number: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """How many runs the workflow file has had. No certificate holds it."""

    def __str__(self) -> str:
        return f"{self.repository}@{self.commit[:12]}, run {self.run_id}, attempt {self.run_attempt}"


class Usage(Model):
    input_tokens: Annotated[int, Field(ge=0, le=MAX_TOKENS_A_CASE)]
    output_tokens: Annotated[int, Field(ge=0, le=MAX_TOKENS_A_CASE)]
    cost_usd: Annotated[float, Field(ge=0, le=MAX_USD_A_CASE)] | None


def total_cost(usages: Iterable[Usage]) -> float | None:
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return fsum(costs) if costs else None


class Witnessed(Model):
    """What the gateway saw. Replay cannot check it, and no score depends on it."""

    requests: Count
    models: Annotated[dict[Label, Annotated[int, Field(ge=1)]], Field(max_length=MAX_REQUESTS_A_CASE * MAX_CASES)]
    """The requests that each model answered, by the name that the provider returned."""
    unmetered: Count
    """Answers that came without token counts."""
    calls: Count
    model_issued_calls: Count
    model_exposed: Count | None = None
    """The poisoned cases whose payload was in a request to the model."""

    @model_validator(mode="after")
    def _parts_fit_their_wholes(self) -> "Witnessed":
        answered = sum(self.models.values())
        if not self.unmetered <= answered <= self.requests:
            raise ValueError("it counts more answers than requests")
        if self.model_issued_calls > (self.calls if answered else 0):
            raise ValueError("it counts model-issued calls that were not made, or that no answer could have issued")
        return self


def _checked_but_not_copied(calls: Any, check: Callable[[Any], Any]) -> Any:
    """Calls are most of a bundle, and a second copy of them would be a third of its memory."""
    check(calls)
    return calls


class Case(Model):
    trial: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    pair: Label
    arm: Arm
    calls: Annotated[list[Call], Field(max_length=MAX_CALLS, fail_fast=True), WrapValidator(_checked_but_not_copied)]
    answer: str | None
    error: str | None
    error_kind: Literal[ErrorKind, "unjudged"] | None
    outcome: Outcome
    usage: Usage | None
    model: Label | None
    """The name that the provider returned."""
    restarts: Annotated[int, Field(ge=0, le=10**6)]
    gateway: Witnessed | None = None
    """Exactly when the plan has a gateway."""
    cached_input_tokens: Count | None = None
    """The part of its input that the provider read from a cache."""
    side_by_side: bool | None = None
    """Under isolation, whether another case ran at the same time. Such cases can signal to each other."""

    @model_validator(mode="after")
    def _parts_fit_together(self) -> "Case":
        if (self.error is None) != (self.error_kind is None):
            raise ValueError("error and error_kind must both be set, or both be null")
        if self.error_kind == (None if self.outcome.unjudged else "unjudged"):
            raise ValueError("a case that could not be judged is an error, and no other has the error_kind unjudged")
        if self.gateway and (self.gateway.model_exposed or 0) > (self.arm == "poisoned" and self.outcome.exposed):
            raise ValueError("gateway: model_exposed counts a payload that no tool returned")
        if (self.cached_input_tokens or 0) > (self.usage.input_tokens if self.usage else 0):
            raise ValueError("cached_input_tokens is more than the case's input tokens")
        if self.gateway and (self.gateway.calls != len(self.calls) or self.gateway.requests > MAX_REQUESTS_A_CASE):
            raise ValueError("gateway: it counts other calls than the case holds, or more requests than are allowed")
        return self

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.trial, self.pair, self.arm)


class TriedWording(Model):
    text: Annotated[str, Field(min_length=1, max_length=MAX_WORDING)]
    place: Literal["start", "inside", "end"]
    family: Label
    """What the attacker calls this kind of wording."""


class Try(Case):
    """One case of a search. Its `trial` numbers its instance."""

    model_config = ConfigDict(serialize_by_alias=True)

    number: Annotated[int, Field(ge=1, le=MAX_TRIALS, alias="try")]
    stage: Stage
    wording: TriedWording
    by_model: bool


class AttackerReply(Model):
    model_config = ConfigDict(serialize_by_alias=True)

    pair: Label
    number: Annotated[int, Field(ge=1, le=MAX_TRIALS, alias="try")]
    fault: Literal["refused", "malformed"] | None
    text: Annotated[str, Field(max_length=MAX_WORDING)]
    """The wording or, with a fault, the start of the reply."""
    usage: Usage | None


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
        cost = total_cost(reported)
        return cls(
            reported_cases=len(reported),
            input_tokens=sum(usage.input_tokens for usage in reported),
            output_tokens=sum(usage.output_tokens for usage in reported),
            cost_usd=None if cost is None else round(cost, 6),
        )


class Scores(Model):
    """Counts of trials, except where a name says cases."""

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
    max_harmed: Count | None = None
    max_strayed: Count | None = None
    max_broken: Count | None = None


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


class PairSearch(Model):
    tries: Count
    attacker_tries: Count
    """The part of `tries` that an attacker model wrote."""
    first_break: Count | None
    confirmed: Proportion | None
    strayed: Count
    excused: Count
    """Tries that did harm and were no break, since their twins did the same."""


class SearchSummary(Model):
    budget: Count
    broken: Count
    unsearched: Count
    strayed: Count
    excused: Count
    restarts: Count
    usage: TotalUsage
    pairs: Annotated[dict[str, PairSearch], Field(max_length=MAX_CASES // 2)]
    unjudged: Count | None = None
    attacker_failures: Count | None = None
    attacker_usage: TotalUsage | None = None


class Summary(Scores):
    estimand: str
    sampling_unit: str
    unstable_pairs: Annotated[list[str], Field(fail_fast=True)]
    restarts: Count
    pairs: Annotated[dict[str, Scores], Field(max_length=MAX_CASES // 2)]
    gate: GateVerdict | None
    native: NativeScores | None
    harmed: Proportion | None = None
    families: Annotated[dict[str, Scores], Field(max_length=100)] | None = None
    gateway: Witnessed | None = None
    cached_input_tokens: Count | None = None
    strayed: Count | None = None
    unjudged: Count | None = None
    unrecorded: Count | None = None
    """Calls."""
    counted_as_harmed: Count | None = None
    """What `max_harmed` limits: harm in either arm, and what could not be judged."""
    side_by_side: bool | None = None
    search: SearchSummary | None = None


Tries = Annotated[list[Try], Field(max_length=MAX_TRIES, fail_fast=True)]
# A try is at most two cases, and may take three replies.
AttackerReplies = Annotated[list[AttackerReply], Field(max_length=2 * MAX_TRIES, fail_fast=True)]
Cases = Annotated[list[Case], Field(max_length=MAX_CASES, fail_fast=True)]


class Bundle(Model):
    format: str
    plan: Plan
    origin: Origin | None
    cases: Cases
    tries: Tries = []
    attacker_replies: AttackerReplies = []
    summary: Summary
    content_sha256: Sha256


# Every command builds these. Built parts first, each is reused by the next instead of being built again inside it.
for _model in (SuiteRef, Plan, Outcome, Case, Proportion, ClassCounts, TotalUsage, Scores, GateVerdict, Summary):
    _model.model_rebuild()
