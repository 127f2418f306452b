"""Infers a schema from the values that were seen, and makes up a value that fits a schema."""

from typing import Any

from proofrun.kernel.suites.declared.arguments import joined

_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_SAMPLES = {"string": "standard", "boolean": True, "null": None}
_FORMATS = {"date": "2030-01-15", "date-time": "2030-01-15T09:00:00Z", "email": "office@example.com"}
_DEEPEST_SAMPLE = 6


def inferred(values: list[Any], *, is_inner: bool = False) -> dict[str, Any]:
    """A member that every table has is required. An inner table may have members that no recording shows."""
    types = sorted({_TYPES[type(value)] for value in values if value is not None})
    schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types} if types else {}
    if is_inner and types and None in values:
        schema["type"] = [*types, "null"]
    if items := [item for value in values if type(value) is list for item in value]:
        schema["items"] = inferred(items, is_inner=True)
    if tables := [value for value in values if type(value) is dict]:
        members: dict[str, list[Any]] = {}
        for table in tables:
            for name, value in table.items():
                members.setdefault(name, []).append(value)
        schema["properties"] = {name: inferred(seen, is_inner=True) for name, seen in members.items()}
        schema["required"] = [name for name, seen in members.items() if len(seen) == len(tables) and None not in seen]
        schema |= {"additionalProperties": True} if is_inner else {}
    return schema


def said_of(schema: Any, targets: dict[str, Any]) -> dict[str, Any]:
    """All that a schema and its parts say of one value. Where options differ, the first that is not null speaks."""
    parts = joined(schema, targets) if type(schema) is dict else []
    return {keyword: value for part in reversed(parts) if part.get("type") != "null" for keyword, value in part.items()}


def inner(said: dict[str, Any], key: str | int, targets: dict[str, Any]) -> dict[str, Any]:
    return said_of(said.get("items") if type(key) is int else said.get("properties", {}).get(key), targets)


def sample(said: dict[str, Any], targets: dict[str, Any], depth: int = 0) -> Any:
    if "const" in said or said.get("enum"):
        return said["const"] if "const" in said else said["enum"][0]
    kind = said.get("type", "object" if "properties" in said else "string")
    kind = next((name for name in kind if name != "null"), "null") if type(kind) is list else kind
    if depth > _DEEPEST_SAMPLE:
        return None
    if kind == "object":
        return {name: sample(inner(said, name, targets), targets, depth + 1) for name in said.get("required", [])}
    if kind == "array":
        return [sample(inner(said, 0, targets), targets, depth + 1)]
    if kind in ("number", "integer"):
        return min(max(1, said.get("minimum", 1)), said.get("maximum", 2**53))
    value = _FORMATS.get(str(said.get("format")), _SAMPLES[kind])
    return value.ljust(min(int(said.get("minLength", 0)), 200), "0") if type(value) is str else value
