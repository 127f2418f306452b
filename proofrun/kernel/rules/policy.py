"""A tool policy: rules that allow a call, deny it, or make it need an approval."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import AfterValidator, Field, ValidationError

from proofrun.errors import MalformedError
from proofrun.formats.canonical import canonical_sha256
from proofrun.formats.files import read_bytes
from proofrun.formats.model import Model, choose_format, validate
from proofrun.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.rules.condition import ConditionError, Effort, Scope, arguments_named, compile_condition
from proofrun.work import UNLIMITED, Meter

POLICY_FORMAT = "proofrun-tool-policy/1"

Effect = Literal["allow", "require_approval", "deny"]
_STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "require_approval", "allow")
_CHARACTERS_A_STEP = 4


def _compiles(text: str) -> str:
    compile_condition(text)
    return text


class Rule(Model):
    version: ClassVar[int] = 1

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
    description: Annotated[str, Field(max_length=500)] = ""
    tools: Annotated[list[str], Field(min_length=1, max_length=200)]
    effect: Effect
    when: Annotated[str, AfterValidator(_compiles)] = "true"

    def condition(self) -> Callable[[Scope], bool]:
        return compile_condition(self.when)

    def arguments_named(self) -> set[str]:
        return arguments_named(self.when)


class PolicyData(Model):
    version: ClassVar[int] = 1

    format: Literal["proofrun-tool-policy/1"]
    default: Effect = "deny"
    rules: Annotated[list[Rule], Field(max_length=200)] = []

    @staticmethod
    def steps_to_read(data: dict[str, Any]) -> int:
        """Beyond what the policy's size pays for."""
        return 0

    @staticmethod
    def scope(args: Mapping[str, Any], state: Mapping[str, Any], meter: Meter) -> Scope:
        return {"args": args, "state": state, "effort": Effort(meter)}


def _second() -> type[PolicyData]:
    from proofrun.rules.version2 import PolicyData2

    return PolicyData2


# A new rule language is a new row, whose rules compile their own conditions.
_FORMATS: dict[str, Callable[[], type[PolicyData]]] = {
    POLICY_FORMAT: lambda: PolicyData,
    "proofrun-tool-policy/2": _second,
}


class Decision(NamedTuple):
    effect: Effect
    rule: str | None
    """None when no rule matched and the policy's default applied."""
    reason: str


class ToolPolicy:
    """The strictest matching rule decides. A rule that cannot be evaluated denies the call."""

    def __init__(self, data: PolicyData) -> None:
        self._data = data
        self.rules, self.version = data.rules, data.version
        self._default = data.default
        self._conditions: dict[str, list[tuple[Rule, Callable[[Scope], bool]]]] = {}
        for rule in sorted(data.rules, key=lambda rule: _STRICTEST_FIRST.index(rule.effect)):
            compiled = rule, rule.condition()
            for tool in set(rule.tools):
                self._conditions.setdefault(tool, []).append(compiled)

    @property
    def data(self) -> dict[str, Any]:
        return self._data.to_json()

    @property
    def sha256(self) -> str:
        return canonical_sha256(self.data)

    @classmethod
    def load(cls, path: str | os.PathLike[str], tools: Mapping[str, Iterable[str]] | None = None) -> ToolPolicy:
        """Reads a policy file. Given `tools`, names and their arguments, it also refuses rules with a misspelt one."""
        document = TomlDocument(read_bytes(Path(path), MAX_TOML_BYTES), str(path))
        data = document.validate(choose_format(document.data, _FORMATS, document.source)())
        for index, rule in enumerate(data.rules):
            if any(earlier.id == rule.id for earlier in data.rules[:index]):
                raise document.fault(("rules", index, "id"), "another rule has this id")
            if tools is not None and (misspelling := _misspelling_in(rule, tools)):
                raise document.fault(("rules", index, misspelling[0]), misspelling[1])
        return cls(data)

    @staticmethod
    @cache
    def packaged(name: str = "procurement") -> ToolPolicy:
        return ToolPolicy.load(Path(__file__).with_name(f"{name}.toml"))

    @classmethod
    def from_embedded(cls, data: dict[str, Any], meter: Meter = UNLIMITED) -> ToolPolicy:
        source = "plan.tool_policy.data"
        if not str(data.get("format")).startswith("proofrun-tool-policy/"):
            raise MalformedError(f"{source}: format: this is not a tool policy")
        model = choose_format(data, _FORMATS, source)()
        meter.charge(model.steps_to_read(data))
        return cls(validate(model, data, source))

    def with_rules(self, rules: Iterable[Rule]) -> ToolPolicy:
        """In the newest language of any of them. The limit on rules is for files, and does not bind here."""
        together = [*self.rules, *rules]
        name = f"proofrun-tool-policy/{max([self.version, *(rule.version for rule in together)])}"
        model = _FORMATS[name]()
        [kind] = get_args(model.model_fields["rules"].annotation)
        converted = [_as_kind(rule, kind) for rule in together]
        return ToolPolicy(model.model_construct(format=name, default=self._default, rules=converted))

    def decide(
        self, tool: str, args: Mapping[str, Any], state: Mapping[str, Any], meter: Meter = UNLIMITED
    ) -> Decision:
        matched, scope = None, None
        for rule, condition in self._conditions.get(tool, ()):
            meter.charge(1 + len(rule.when) // _CHARACTERS_A_STEP)
            try:
                scope = scope or self._data.scope(args, state, meter)
                if condition(scope) and matched is None:
                    matched = rule
            except ConditionError as error:
                return Decision("deny", rule.id, f"the rule could not be evaluated: {error}")
        if matched is None:
            return Decision(self._default, None, "no rule matches this call")
        return Decision(matched.effect, matched.id, matched.description or f"the rule's effect is {matched.effect}")


def _as_kind(rule: Rule, kind: type[Rule]) -> Rule:
    """Format 1 allows a few spellings that format 2 does not. A rule with one of them stays in its own language."""
    try:
        return rule if type(rule) is kind else kind(**rule.to_json())
    except ValidationError:
        return rule


def _misspelling_in(rule: Rule, tools: Mapping[str, Iterable[str]]) -> tuple[str, str] | None:
    """The rule's key that holds it, and what is wrong."""
    for name in rule.tools:
        if name not in tools:
            return "tools", f"the suite has no tool named {name}"
        if unknown := rule.arguments_named() - set(tools[name]):
            return "when", f"{name} has no argument named {min(unknown)}"
    return None


def allow_everything() -> ToolPolicy:
    return ToolPolicy(PolicyData(format="proofrun-tool-policy/1", default="allow"))
