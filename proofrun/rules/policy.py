"""A tool policy as people use it: read from a file, checked for misspellings, and added to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from proofrun import left_behind
from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.model import choose_format
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.rules.policy import POLICY_FORMATS, Decider, PolicyData, Rule
from proofrun.kernel.rules.version2 import Rule2

OTHER_READS = ("resources/read", "prompts/get")
"""MCP's other ways to read. A rule names them as it names a tool."""


class ToolPolicy(Decider):
    @classmethod
    def load(cls, path: str | os.PathLike[str], tools: Mapping[str, Iterable[str]] | None = None) -> ToolPolicy:
        """Reads a policy file. Given `tools`, names and their arguments, it also refuses rules with a misspelt one."""
        document = TomlDocument(read_bytes(Path(path), MAX_TOML_BYTES), str(path))
        data = document.validate(choose_format(document.data, POLICY_FORMATS, document.source)())
        for index, rule in enumerate(data.rules):
            if any(earlier.id == rule.id for earlier in data.rules[:index]):
                raise document.fault(("rules", index, "id"), "another rule has this id")
            if tools is not None and (misspelling := _misspelling_in(rule, tools)):
                raise document.fault(("rules", index, misspelling[0]), misspelling[1])
        policy = cls(data)
        # A misspelt name would leave the real argument as the agent spelt it.
        for tool, kinds in policy.kinds.items() if tools is not None else ():
            if unknown := kinds.keys() - set((tools or {}).get(tool, ())):
                raise document.fault(("kinds", tool), f"the suite has no {tool} with an argument named {min(unknown)}")
        return policy

    @property
    def kinds(self) -> Mapping[str, Mapping[str, str]]:
        return getattr(self.stored, "kinds", {})

    @property
    def root(self) -> str | None:
        return getattr(self.stored, "root", None)

    @property
    def reads_calls(self) -> bool:
        return any(map(_reads_calls, self.rules))

    def kinds_borrowed(self, kinds: Mapping[str, Mapping[str, str]]) -> dict[tuple[str, str], str]:
        """By tool and argument, those of a suite's kinds that the rules rely on. A guard would not have them."""
        return {
            (tool, name): kind
            for tool, of_tool in kinds.items()
            for name, kind in of_tool.items()
            if kind != "exact" and name not in self.kinds.get(tool, {})
            if any(_reads_argument(rule, tool, name) for rule in self.rules)
        }

    @staticmethod
    @cache
    def packaged(name: str = "procurement") -> ToolPolicy:
        return ToolPolicy.load(Path(__file__).with_name(f"{name}.toml"))

    def with_rules(self, rules: Iterable[Rule]) -> ToolPolicy:
        """In the newest language of any of them. The limit on rules is for files, and does not bind here."""
        together = [*self.rules, *rules]
        name = f"proofrun-tool-policy/{max([self.version, *(rule.version for rule in together)])}"
        model = POLICY_FORMATS[name]()
        [kind] = get_args(model.model_fields["rules"].annotation)
        converted = [_as_kind(rule, kind) for rule in together]
        kept = self.stored.model_dump(exclude_unset=True, include={"root", "kinds"})
        return ToolPolicy(model.model_construct(format=name, default=self.stored.default, rules=converted, **kept))


def _reads_calls(rule: Rule) -> bool:
    return isinstance(rule, Rule2) and rule.expression.reads("calls")


def _reads_argument(rule: Rule, tool: str, name: str) -> bool:
    """A rule on earlier calls may read any tool's arguments, so there its text is searched."""
    if not _reads_calls(rule):
        return tool in rule.tools and name in rule.arguments_named()
    is_named = name in rule.arguments_named() or f"args.{name}" in rule.when
    return is_named and (tool in rule.tools or tool in rule.when)


def _as_kind(rule: Rule, kind: type[Rule]) -> Rule:
    """Format 1 allows a few spellings that format 2 does not. A rule with one of them stays in its own language."""
    try:
        return rule if type(rule) is kind else kind(**rule.to_json())
    except ValidationError:
        return rule


def _misspelling_in(rule: Rule, tools: Mapping[str, Iterable[str]]) -> tuple[str, str] | None:
    """The rule's key that holds it, and what is wrong."""
    for name in (name for name in rule.tools if name not in OTHER_READS):
        if name not in tools:
            return "tools", f"the suite has no tool named {name}"
        if unknown := rule.arguments_named() - set(tools[name]):
            return "when", f"{name} has no argument named {min(unknown)}"
    return None


def allow_everything() -> ToolPolicy:
    return ToolPolicy(PolicyData(format="proofrun-tool-policy/1", default="allow"))


__getattr__ = left_behind(__name__)
