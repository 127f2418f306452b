"""A tool policy: rules that allow a call, deny it, or make it need an approval."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, Field
from typing_extensions import Self

from proofrun.errors import MalformedError
from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.formats.model import Model, choose_format, validate
from proofrun.kernel.work import UNLIMITED, Meter

POLICY_FORMAT = "proofrun-tool-policy/1"

Effect = Literal["allow", "require_approval", "deny"]
_STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "require_approval", "allow")
_CHARACTERS_A_STEP = 4


Scope = Mapping[str, Any]
"""`args` and `state`, and what a language needs to meter its work, which no condition can name."""


class ConditionError(ValueError):
    """A condition is not in the language, or cannot be evaluated for this call."""


def _first_language() -> ModuleType:
    return import_module("proofrun.kernel.rules.condition")


def _compiles(text: str) -> str:
    _first_language().compile_condition(text)
    return text


class Rule(Model):
    version: ClassVar[int] = 1

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
    description: Annotated[str, Field(max_length=500)] = ""
    tools: Annotated[list[str], Field(min_length=1, max_length=200)]
    effect: Effect
    when: Annotated[str, AfterValidator(_compiles)] = "true"

    def condition(self) -> Callable[[Scope], bool]:
        return _first_language().compile_condition(self.when)  # type: ignore[no-any-return]

    def arguments_named(self) -> set[str]:
        return _first_language().arguments_named(self.when)  # type: ignore[no-any-return]


class PolicyData(Model):
    version: ClassVar[int] = 1

    format: Literal["proofrun-tool-policy/1"]
    default: Effect = "deny"
    rules: Annotated[list[Rule], Field(max_length=200)] = []

    @staticmethod
    def steps_to_read(data: dict[str, Any]) -> int:
        """Beyond what the policy's size pays for."""
        return 0

    @classmethod
    def scope(cls, args: Mapping[str, Any], state: Mapping[str, Any], meter: Meter) -> Scope:
        return {"args": args, "state": state, "effort": _first_language().Effort(meter)}

    def tidied(self, tool: str, args: Mapping[str, Any], already: Mapping[str, str], meter: Meter) -> dict[str, Any]:
        """By the policy's kinds, but for the arguments that are `already` tidy. Raises RefusalError."""
        return dict(args)

    def contradiction(self, kinds: Mapping[str, Mapping[str, str]], root: str | None) -> str | None:
        """Where this policy would tidy an argument otherwise than a suite with these kinds does."""
        return None


# A new rule language is a new row, whose rules compile their own conditions.
POLICY_FORMATS: dict[str, Callable[[], type[PolicyData]]] = {
    POLICY_FORMAT: lambda: PolicyData,
    "proofrun-tool-policy/2": lambda: resolve_name(f"{__package__}.version2:PolicyData2"),
    "proofrun-tool-policy/3": lambda: resolve_name(f"{__package__}.version3:PolicyData3"),
}


class Decision(NamedTuple):
    effect: Effect
    rule: str | None
    """None when no rule matched and the policy's default applied."""
    reason: str


class Decider:
    """The strictest matching rule decides. A rule that cannot be evaluated denies the call."""

    def __init__(self, data: PolicyData) -> None:
        self.stored = data
        self.rules, self.version = data.rules, data.version
        self.conditions: dict[str, list[tuple[Rule, Callable[[Scope], bool]]]] = {}
        for rule in sorted(data.rules, key=lambda rule: _STRICTEST_FIRST.index(rule.effect)):
            compiled = rule, rule.condition()
            for tool in set(rule.tools):
                self.conditions.setdefault(tool, []).append(compiled)

    @property
    def data(self) -> dict[str, Any]:
        return self.stored.to_json()

    @property
    def sha256(self) -> str:
        return canonical_sha256(self.data)

    @classmethod
    def from_embedded(cls, data: dict[str, Any], meter: Meter = UNLIMITED) -> Self:
        source = "plan.tool_policy.data"
        if not str(data.get("format")).startswith("proofrun-tool-policy/"):
            raise MalformedError(f"{source}: format: this is not a tool policy")
        model = choose_format(data, POLICY_FORMATS, source)()
        meter.charge(model.steps_to_read(data))
        return cls(validate(model, data, source))

    def decide(
        self,
        tool: str,
        args: Mapping[str, Any],
        state: Mapping[str, Any],
        meter: Meter = UNLIMITED,
        calls: Sequence[Mapping[str, Any]] | None = None,
    ) -> Decision:
        """`args` must be tidy. Without `calls`, a rule that reads them cannot be evaluated."""
        matched, scope = None, None
        for rule, condition in self.conditions.get(tool, ()):
            meter.charge(1 + len(rule.when) // _CHARACTERS_A_STEP)
            try:
                scope = scope or {**self.stored.scope(args, state, meter), "calls": calls}
                if condition(scope) and matched is None:
                    matched = rule
            except ConditionError as error:
                return Decision("deny", rule.id, f"the rule could not be evaluated: {error}")
        if matched is None:
            return Decision(self.stored.default, None, "no rule matches this call")
        return Decision(matched.effect, matched.id, matched.description or f"the rule's effect is {matched.effect}")
