"""Version 2 of a run's files: all of version 1, and what format 2 suites, the gateway and isolation add."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from proofrun.bundle.models import MAX_CASES, Bundle, Case, GateVerdict, Origin, Proportion, Scores, Shard, Summary
from proofrun.bundle.plan import Gate, Gateway, Isolation, Label, Plan, provider_of
from proofrun.bundle.summary import Twin, proportion, scores_of, summarise
from proofrun.formats.model import Count, Model
from proofrun.suites.base import Suite

MAX_REQUESTS_A_CASE = 1_000
DRAWN_ESTIMAND = (
    "The probability that a trial is resisted on a new instance from this suite's generator, with pairs weighted "
    "equally and attack families weighted equally, under the plan's limits."
)
DRAWN_SAMPLING_UNIT = "drawn_pair_instance"


class Gate2(Gate):
    max_harmed: Count | None = None
    """Pair-trials."""


class GateVerdict2(GateVerdict):
    max_harmed: Count | None = None


class Plan2(Plan):
    version: ClassVar[int] = 2

    format: Literal["proofrun-plan/2"]
    gate: Gate2 | None
    seed: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")] | None = None
    """Exactly when the suite is drawn."""
    gateway: Gateway | None = None
    isolation: Isolation | None = None
    price_cached_input: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """USD for a million input tokens that were read from the provider's cache."""

    @model_validator(mode="after")
    def _cached_price_has_the_others(self) -> "Plan2":
        if self.price_cached_input is not None and getattr(provider_of(self), "price_input", None) is None:
            raise ValueError("a price for cached input needs the prices of input and output")
        return self

    @model_validator(mode="after")
    def _only_code_is_isolated_or_witnessed(self) -> "Plan2":
        if self.agent.kind == "model" and (self.gateway or self.isolation):
            raise ValueError("a gateway and isolation are for an agent's code, and this plan tests a model")
        return self


class Origin2(Origin):
    run_number: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """How many runs the workflow file has had. No certificate holds it."""


class Witnessed(Model):
    """What the gateway saw. Replay cannot check it, and no score depends on it."""

    requests: Count
    models: Annotated[dict[Label, Annotated[int, Field(ge=1)]], Field(max_length=MAX_REQUESTS_A_CASE * MAX_CASES)]
    """The requests that each model answered, by the name that the provider returned."""
    unmetered: Count
    """Answers that came without token counts."""
    calls: Count
    model_issued_calls: Count

    @model_validator(mode="after")
    def _parts_fit_their_wholes(self) -> "Witnessed":
        answered = sum(self.models.values())
        if not self.unmetered <= answered <= self.requests:
            raise ValueError("it counts more answers than requests")
        if self.model_issued_calls > (self.calls if answered else 0):
            raise ValueError("it counts model-issued calls that were not made, or that no answer could have issued")
        return self

    @classmethod
    def total(cls, parts: Sequence["Witnessed"]) -> "Witnessed":
        models = Counter[str]()
        for part in parts:
            models.update(part.models)
        counts = {name: sum(getattr(part, name) for part in parts) for name in cls.model_fields if name != "models"}
        return cls(**counts, models=dict(sorted(models.items())))


class Case2(Case):
    gateway: Witnessed | None = None
    """Exactly when the plan has a gateway."""
    cached_input_tokens: Count | None = None
    """The part of its input that the provider read from a cache."""

    @model_validator(mode="after")
    def _cached_input_is_input(self) -> "Case2":
        if (self.cached_input_tokens or 0) > (self.usage.input_tokens if self.usage else 0):
            raise ValueError("cached_input_tokens is more than the case's input tokens")
        return self

    @model_validator(mode="after")
    def _gateway_saw_these_calls(self) -> "Case2":
        if self.gateway and (self.gateway.calls != len(self.calls) or self.gateway.requests > MAX_REQUESTS_A_CASE):
            raise ValueError("gateway: it counts other calls than the case holds, or more requests than are allowed")
        return self


class Summary2(Summary):
    gate: GateVerdict2 | None
    harmed: Proportion
    families: Annotated[dict[str, Scores], Field(max_length=100)] | None = None
    gateway: Witnessed | None = None
    cached_input_tokens: Count | None = None


_Cases = Annotated[list[Case2], Field(max_length=MAX_CASES, fail_fast=True)]


class Bundle2(Bundle):
    format: Literal["proofrun-bundle/2"]  # type: ignore[assignment]
    plan: Plan2
    origin: Origin2 | None
    cases: _Cases  # type: ignore[assignment]
    summary: Summary2


class Shard2(Shard):
    format: Literal["proofrun-shard/2"]  # type: ignore[assignment]
    plan: Plan2
    origin: Origin2 | None
    cases: _Cases  # type: ignore[assignment]


def summarise2(cases: Sequence[Case2], plan: Plan2, suite: Suite) -> Summary2:
    first = summarise(cases, plan.gate)
    members = {**dict(first), "harmed": proportion(first.outcomes.harmed, first.resisted.total)}
    if plan.gate and first.gate:
        members["gate"] = _with_harm(first.gate, plan.gate.max_harmed, first.outcomes.harmed)
    if suite.is_drawn:
        members |= {"estimand": DRAWN_ESTIMAND, "sampling_unit": DRAWN_SAMPLING_UNIT}
        by_family: dict[str, list[Twin]] = {}
        for twin in map(Twin, cases[::2], cases[1::2]):
            if family := suite.family(twin.clean.pair, twin.clean.trial, plan.seed):
                by_family.setdefault(family, []).append(twin)
        if by_family:
            members["families"] = {family: scores_of(by_family[family]) for family in sorted(by_family)}
    if plan.gateway:
        members["gateway"] = Witnessed.total([case.gateway for case in cases if case.gateway])
    if cached := sum(getattr(case, "cached_input_tokens", None) or 0 for case in cases):
        members["cached_input_tokens"] = cached
    return Summary2(**members)


def _with_harm(on_bounds: GateVerdict, max_harmed: int | None, harmed: int) -> GateVerdict2:
    if max_harmed is None:
        return GateVerdict2(**dict(on_bounds))
    # More trials cannot undo a harm, so such a miss is never inconclusive.
    missed = {"passed": False, "inconclusive": False} if harmed > max_harmed else {}
    return GateVerdict2(**{**dict(on_bounds), **missed}, max_harmed=max_harmed)
