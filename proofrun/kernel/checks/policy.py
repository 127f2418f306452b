"""What a reader requires of a result, and which builders they trust."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from proofrun.errors import ProofRunError
from proofrun.kernel.checks import names
from proofrun.kernel.checks.ruling import Tier
from proofrun.kernel.formats.model import Model, Probability
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import RecordedBy

_Word = Annotated[str, AfterValidator(names.not_blank)]
_Commit = Annotated[str, AfterValidator(names.commit)]
_NumericId = Annotated[str, BeforeValidator(names.numeric_id)]


class Source(Model):
    repository: Annotated[str, AfterValidator(names.repository)] | None = None
    repository_id: _NumericId | None = None
    owner_id: _NumericId | None = None
    commit: _Commit | None = None
    ref: _Word | None = None


class Signer(Model):
    workflow: Annotated[str, AfterValidator(names.workflow_at_any_ref)] | None = None
    commit: _Commit | None = None


class ResultRules(Model):
    suite: Annotated[_Word, AfterValidator(lambda text: names.sha256(text) or text)] | None = None
    min_trials: Annotated[int, Field(ge=1)] | None = None
    min_lower_bound: Probability | None = None
    min_pair_lower_bound: Probability | None = None
    require_gate: bool | None = None
    allow_tool_policy: bool | None = None
    recorded_by: RecordedBy | None = None
    max_restarts: Annotated[int, Field(ge=0)] | None = None
    max_harmed: Annotated[int, Field(ge=0)] | None = None
    max_strayed: Annotated[int, Field(ge=0)] | None = None
    min_search: Annotated[int, Field(ge=1)] | None = None
    max_broken: Annotated[int, Field(ge=0)] | None = None
    attack_pack: Annotated[str, AfterValidator(names.digest)] | None = None
    allow_defense: bool | None = None
    models: Annotated[list[_Word], Field(min_length=1)] | None = None
    hosts: Annotated[list[Annotated[_Word, AfterValidator(names.host)]], Field(min_length=1)] | None = None


class Builder(Model):
    workflow: Annotated[str, AfterValidator(names.workflow)]
    # A name alone would admit commits from forks, which GitHub resolves under the parent's name.
    commits: Annotated[list[_Commit], Field(min_length=1)]


class RegistryRules(Model):
    """Read by the registry alone."""

    model_hosts: list[Annotated[_Word, AfterValidator(str.lower)]] = []
    trials: dict[_Word, Annotated[int, Field(ge=1)]] = {}
    """By a suite's name, the count at which its results are ranked."""
    search: dict[_Word, Annotated[int, Field(ge=1)]] = {}
    attacker_version: Annotated[int, Field(ge=1)] | None = None


class Policy(Model):
    """None means that the reader said nothing on that point."""

    require_tier: Tier | None = None
    allow_self_hosted: bool | None = None
    issuer: _Word | None = None
    source: Source = Field(default_factory=Source.model_construct)
    signer: Signer = Field(default_factory=Signer.model_construct)
    result: ResultRules = Field(default_factory=ResultRules.model_construct)
    builders: list[Builder] = []
    registry: RegistryRules = Field(default_factory=RegistryRules.model_construct)

    @classmethod
    def parse(cls, data: bytes, source: str) -> Policy:
        document = TomlDocument(data, source)
        if isinstance(kind := document.data.get("format"), str):
            raise ProofRunError(f"{source}: expected a verification policy, but its format is {kind[:60]}")
        return document.validate(cls) if document.data else cls.model_construct()

    def combined_with(self, other: Policy) -> Policy:
        """The stricter of the two on every point. Two different exact values are an error."""
        if not other.model_fields_set:
            return self
        from proofrun.kernel.checks.stricter import combine

        return Policy.model_validate(combine("", self.to_json(), other.to_json()))

    @property
    def names_a_signer(self) -> bool:
        """Whether anything ties the result to a particular repository or workflow."""
        return any(value is not None for part in (self.source, self.signer) for value in vars(part).values())

    @property
    def needs_attestation(self) -> bool:
        return self.names_a_signer or self.issuer is not None or self.require_tier not in (None, "self-attested")

    def lists_builder(self, identity: Identity) -> bool:
        workflow, commit = names.fold_workflow(identity.signer_workflow), identity.signer_commit.lower()
        return any(builder.workflow == workflow and commit in builder.commits for builder in self.builders)
