"""Writes the skeleton of a suite for imported tools, and finds the blanks that are still in one."""

import re
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

from proofrun.authoring.guessing import guessed_keys
from proofrun.authoring.tools_file import as_text
from proofrun.errors import MalformedError
from proofrun.formats.tomlwriter import inline, to_toml
from proofrun.kernel.formats.model import Model, Place, validate
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.suites.base import MCP_KEYWORD
from proofrun.kernel.suites.declared import arguments
from proofrun.kernel.suites.declared.data import ImportedTool, ToolName
from proofrun.kernel.suites.declared.program import Fault
from proofrun.kernel.suites.declared.suite import canonical_data
from proofrun.kernel.suites.declared.wellformed import faults_in_schema
from proofrun.text import plain, shorten

MOST_TOOLS = 200
_BLANK = "FILL IN: "
_DO = f'do = ["{_BLANK}a change, such as state.outbox += [args]; or delete this line if it only reads"]\n'
_RETURNS = f'returns = "{_BLANK}its result, such as state.records[args.id]; or delete this line for a plain ok"\n'
_RETURNS_TO_A_SCHEMA = f'returns = "{_BLANK}its result, such as state.records[args.id], to fit its outputSchema"\n'
_ROOT = '# If the real tools take a relative path from some folder, name it.\n# root = "/workspace"\n'


class _Importable(Model):
    tools: dict[ToolName, ImportedTool]


def tools_text(imported: dict[str, dict[str, Any]], source: str) -> bytes:
    """Refuses a tool that no suite could import."""
    validate(_Importable, canonical_data({"tools": imported}, source), source)
    text = as_text(imported).encode()
    if len(text) > MIB:
        raise MalformedError(f"{source}: the tools file would be larger than the limit of 1 MiB")
    return text


def name_from(stem: str) -> str:
    return "-".join(re.findall("[A-Za-z0-9]+", stem))[:64] or "my-suite"


def suite_text(imported: dict[str, dict[str, Any]], stem: str, tools_file: str) -> bytes:
    tables = "\n".join(_table(*tool) for tool in imported.items())
    template = Template(Path(__file__).with_name("skeleton.toml.in").read_text(encoding="utf-8"))
    guesses = (guessed_keys(name, tool["parameters"]).get("kinds", {}) for name, tool in imported.items())
    root = _ROOT * any("path" in kinds.values() for kinds in guesses)
    tools_from = to_toml({"tools_from": tools_file}).strip()
    return template.substitute(name=name_from(stem), tools_from=tools_from, root=root, tools=tables).encode()


def _table(name: str, tool: dict[str, Any]) -> str:
    is_readable = not any(faults_in_schema(tool["parameters"]))
    names = arguments.Arguments(tool["parameters"]).names if is_readable else []
    comments = [" ".join(tool["description"].split()), ", ".join(f"args.{argument}" for argument in names)]
    output = tool["parameters"].get(MCP_KEYWORD, {}).get("outputSchema")
    comments += [_shape_of(output)] if output and not any(faults_in_schema(output)) else []
    commented = "".join(f"# {shorten(plain(comment), 200)}\n" for comment in comments if comment)
    returns = _RETURNS_TO_A_SCHEMA if output else _RETURNS
    guesses = "".join(f"{key} = {inline(guess)}\n" for key, guess in guessed_keys(name, tool["parameters"]).items())
    return to_toml({"tools": {name: {}}}) + commented + guesses + _DO * (not tool["read_only"]) + returns


def _shape_of(output: dict[str, Any]) -> str:
    members = {
        name: part.get("type") if isinstance(part, dict) else None
        for name, part in output.get("properties", {}).items()
    }
    if len(members) == 1:
        [(name, kind)] = members.items()
        return f"Its result is the `{name}` of its outputSchema" + (f", of type {kind}." if kind else ".")
    return f"Its result is a table of {', '.join(members)}, as its outputSchema says." if members else ""


def with_blanks(given: dict[str, Any], faults: list[Fault]) -> list[Fault]:
    """Each blank as a fault, in place of whatever else is said of it or of the list that holds it."""
    blanks = list(_blanks(given, ()))
    explained = {place for place, _ in blanks} | {place[:-1] for place, _ in blanks if isinstance(place[-1], int)}
    return blanks + [(place, cause) for place, cause in faults if tuple(place) not in explained]


def _blanks(value: Any, place: tuple[str | int, ...]) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str) and value.startswith(_BLANK):
        yield place, f"fill in {shorten(value.removeprefix(_BLANK), 200)}"
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _blanks(item, (*place, key))
