"""Declares a suite's tools to a model. MCP allows names and schemas for which providers refuse a whole request."""

import copy
import re

from proofrun.agents.models.conversation import Json
from proofrun.agents.worker import resolved
from proofrun.kernel.suites.declared.arguments import parts_of

_LONGEST_NAME = 64
_CHOICES = ("anyOf", "oneOf")


def declared(specs: list[Json]) -> dict[str, Json]:
    """By each tool's own name, what the model is told. What providers accept is left as it is."""
    taken, declarations = {spec["name"] for spec in specs}, {}
    for spec in specs:
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", spec["name"])[:_LONGEST_NAME]
        number = 1
        while name != spec["name"] and name in taken:
            number += 1
            name = f"{stem[: _LONGEST_NAME - 4]}_{number}"
        taken.add(name)
        declarations[spec["name"]] = spec | {"name": name, "parameters": _accepted(spec["parameters"])}
    return declarations


def _accepted(given: Json) -> Json:
    schema = copy.deepcopy(_as_one_table(given, given))
    for _, part in parts_of(schema):
        kind = part.get("type")
        if kind == "array" or (isinstance(kind, list) and "array" in kind):
            part.setdefault("items", {})
    return schema


def _as_one_table(part: Json, root: Json, depth: int = 3) -> Json:
    """The top of a schema must list its properties, and offer no choice. Calls are still held to the suite's."""
    schema = resolved(part, root)
    groups = {keyword: schema.pop(keyword, []) for keyword in ("allOf", *_CHOICES)}
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    for keyword, group in groups.items() if depth else ():
        tables = [_as_one_table(option, root, depth - 1) for option in group]
        for name in dict.fromkeys(name for table in tables for name in table["properties"]):
            forms = [table["properties"][name] for table in tables if name in table["properties"]]
            either = {"anyOf" if keyword in _CHOICES else keyword: forms}
            properties.setdefault(name, forms[0] if forms.count(forms[0]) == len(forms) else either)
        needed = [table.get("required", []) for table in tables]
        is_needed = all if keyword in _CHOICES else any
        required += [name for names in needed for name in names if is_needed(name in other for other in needed)]
    only_if_any = {"required": list(dict.fromkeys(required))} if required else {}
    return schema | {"type": "object", "properties": properties} | only_if_any
