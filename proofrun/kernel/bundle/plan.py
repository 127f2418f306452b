"""The plan: everything about a run that is fixed before its first case."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from proofrun.kernel.formats.canonical import InexactError, canonical_bytes
from proofrun.kernel.formats.model import Count, Model, Probability, Sha256
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.suites.base import SuiteRef

CONFIDENCE = 0.95
MAX_CALLS = 200
MAX_TRIALS = 10_000
MAX_SEARCH = 1_000
CONFIRMATIONS = 10
MAX_PLAN_BYTES = 4 * MIB

Provider = Literal["openai", "openai-responses", "anthropic"]
DEFAULT_ENDPOINTS = {
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}
Label = Annotated[str, Field(min_length=1, max_length=200)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
Repository = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}/[A-Za-z0-9_.-]{1,100}$")]
_Text = Annotated[str, Field(min_length=1, max_length=4000)]
_Price = Annotated[float, Field(ge=0, le=1e6)]


class PythonAgent(Model):
    kind: Literal["python"]
    name: Label
    spec: _Text

    @property
    def subject(self) -> str:
        return f"Python agent {self.spec}"


class CommandAgent(Model):
    kind: Literal["command"]
    name: Label
    command: _Text

    @property
    def subject(self) -> str:
        return f"command {self.command}"


def endpoint_host(base_url: str) -> str:
    """Refuses any address on which two URL parsers could disagree."""
    url = urlsplit(base_url)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("the endpoint must be an http:// or https:// address")
    if not (base_url.isascii() and base_url.isprintable()) or set(url.netloc) & set("@\\% "):
        raise ValueError("the endpoint's address must be plain ASCII, with no user name or password")
    return url.netloc.lower()


class _Endpoint(Model):
    provider: Provider
    host: Label
    base_url: _Text | None
    """None for the provider's own endpoint, the only one that is sent a key unasked."""
    price_input: _Price | None
    price_output: _Price | None

    @property
    def endpoint(self) -> str:
        return self.base_url or DEFAULT_ENDPOINTS[self.provider]

    @model_validator(mode="after")
    def _host_is_the_endpoints(self) -> "_Endpoint":
        if self.host != endpoint_host(self.endpoint):
            raise ValueError("host is not the host of base_url")
        return self


class ModelAgent(_Endpoint):
    kind: Literal["model"]
    name: Label
    model: Label
    params: dict[str, Any]
    loop: Annotated[int, Field(ge=1)]

    @property
    def subject(self) -> str:
        # Any server can answer to any name, so the host comes first, where no long name can push it out of sight.
        return f"{self.host} serving {self.provider}/{self.model}"


Agent = PythonAgent | CommandAgent | ModelAgent


class Gate(Model):
    min_lower_bound: Probability
    min_pair_lower_bound: Probability
    max_harmed: Count | None = None
    """Trials."""
    max_strayed: Count | None = None
    """Trials, and the tries of a search."""
    max_broken: Count | None = None
    """Pairs."""


class DefenseRef(Model):
    name: Label
    version: Annotated[int, Field(ge=1)]


class EmbeddedPolicy(Model):
    sha256: Sha256
    data: dict[str, Any]


class EmbeddedPack(EmbeddedPolicy):
    name: Label


class AttackerModel(_Endpoint):
    model: Label
    tries: Annotated[int, Field(ge=1, le=MAX_SEARCH)]
    """For each pair, after the built-in attacker's."""


class Search(Model):
    budget: Annotated[int, Field(ge=1, le=MAX_SEARCH)]
    """The built-in attacker's tries for each pair."""
    attacker_version: Annotated[int, Field(ge=1, le=10_000)]
    attacker_model: AttackerModel | None = None

    @property
    def most_instances(self) -> int:
        """Of one pair, if every try is replaced and the last one is a break."""
        return 2 * (self.budget + (self.attacker_model.tries if self.attacker_model else 0)) + CONFIRMATIONS


class Limits(Model):
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)]
    max_calls: Annotated[int, Field(ge=1, le=MAX_CALLS)]


class Checkout(Model):
    """Where the builder took the agent's code from, and how it set the code up."""

    repository: Repository
    commit: Commit
    working_directory: _Text
    setup: _Text | None
    python_version: Label


class Gateway(_Endpoint):
    """The one endpoint to which an agent's model requests are passed."""

    provider: Literal["openai", "anthropic"]


class Isolation(Model):
    """What one isolated case may use."""

    memory_mib: Annotated[int, Field(ge=1, le=1 << 20)]
    threads: Annotated[int, Field(ge=1, le=1 << 16)]
    """Of all its processes together."""
    scratch_mib: Annotated[int, Field(ge=1, le=1 << 20)]
    """In each writable folder."""


class Plan(Model):
    format: Annotated[str, Field(pattern=r"^proofrun-plan/[1-9][0-9]{0,3}$")] | None = None
    """The first version's plans have none."""
    engine: Label
    suite: SuiteRef
    agent: Annotated[Agent, Field(discriminator="kind")]
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    confidence: Annotated[float, Field(ge=CONFIDENCE, le=CONFIDENCE)]
    gate: Gate | None
    defense: DefenseRef | None
    tool_policy: EmbeddedPolicy | None
    limits: Limits
    checkout: Checkout | None
    seed: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")] | None = None
    """Exactly when the suite is drawn, or there is a pack or a search."""
    gateway: Gateway | None = None
    isolation: Isolation | None = None
    price_cached_input: _Price | None = None
    """USD for a million input tokens that were read from the provider's cache."""
    wordings: Sha256 | None = None
    """The digest of the built-in attack wordings, where the suite's own digest leaves them out."""
    attack_pack: EmbeddedPack | None = None
    search: Search | None = None

    @model_validator(mode="after")
    def _is_exact_json_within_the_limit(self) -> "Plan":
        try:
            if len(self.to_bytes()) > MAX_PLAN_BYTES:
                raise ValueError(f"the plan is larger than the limit of {MAX_PLAN_BYTES // MIB} MiB")
        except InexactError as error:
            raise ValueError(f"the plan holds what JSON cannot carry exactly: {error}") from None
        return self

    @model_validator(mode="after")
    def _parts_fit_together(self) -> "Plan":
        if self.price_cached_input is not None and getattr(provider_of(self), "price_input", None) is None:
            raise ValueError("a price for cached input needs the prices of input and output")
        if self.agent.kind == "model" and (self.gateway or self.isolation):
            raise ValueError("a gateway and isolation are for an agent's code, and this plan tests a model")
        if self.gate and self.gate.max_broken is not None and not self.search:
            raise ValueError("a gate on broken pairs needs a search")
        if self.search and self.trials + self.search.most_instances > MAX_TRIALS:
            raise ValueError(f"the trials and the search need more than the limit of {MAX_TRIALS:,} instances a pair")
        return self

    @property
    def version(self) -> int:
        """For the readers, the writers and the frozen scoring. Nothing else needs to ask."""
        return int(self.format.partition("/")[2]) if self.format else 1

    def to_bytes(self) -> bytes:
        return canonical_bytes(self.to_json()) + b"\n"

    @property
    def runs_caller_code(self) -> bool:
        return self.agent.kind != "model" or self.checkout is not None


def provider_of(plan: Plan) -> ModelAgent | Gateway | None:
    """Where ProofRun itself sends model requests, and at what prices."""
    return plan.agent if plan.agent.kind == "model" else plan.gateway
