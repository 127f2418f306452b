"""Rewrites what real servers put in a schema, and a suite cannot hold, into what was meant.

It changes only schemas that would otherwise be refused, so the digest of a suite that runs never depends on it.
"""

import copy
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from proofrun.authoring.lint import has_unfit_default
from proofrun.kernel.formats.canonical import MAX_EXACT_INTEGER
from proofrun.kernel.formats.model import Place
from proofrun.kernel.suites.declared import arguments
from proofrun.kernel.suites.declared.wellformed import faults_in_schema

_SPELLINGS = {
    "string": ("str",),
    "number": ("float", "double"),
    "integer": ("int", "long"),
    "boolean": ("bool",),
    "array": ("list", "tuple"),
    "object": ("dict",),
    "null": (),
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_COMPONENTS = "#/components/schemas/"
_ANY_TYPE = ("any", "")
_TABLES = ("properties", "$defs", "definitions")
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_NEVER_NULL = (
    *(*_TABLES, *_BOUNDS, "type", "$ref", "required", "enum"),
    *("anyOf", "oneOf", "allOf", "items", "prefixItems", "additionalProperties"),
)


def mended(given: dict[str, Any]) -> tuple[dict[str, Any], list[Place]]:
    """A copy, and the places in it that were changed."""
    root = copy.deepcopy(given)
    changed = [*_leave_out_inexact_numbers(root, ()), *_adopt_components(root)]
    # The walk reads a part's children only after the part has been mended.
    for place, part in arguments.parts_of(root):
        if isinstance(part, dict):
            changed += [(*place, keyword) for keyword in _mend_keywords(part)]
            changed += [(*place, "properties", name, "required") for name in _gather_required(part)]
            if isinstance(part.get("required"), bool):
                del part["required"]
                changed.append((*place, "required"))
    if isinstance(root.get("type"), list) and "object" in root["type"]:
        root["type"] = "object"
        changed.append(("type",))
    parts = dict(arguments.parts_of(root))
    faults = [place for place, _ in faults_in_schema(root)]
    for place in faults:
        if place[-1:] == ("$ref",) and isinstance(parts.get(place[:-1]), dict):
            del parts[place[:-1]]["$ref"]
            changed.append(place)
    for place, part in () if any(faults_in_schema(root)) else parts.items():
        if has_unfit_default(part):
            _mend_default(part)
            changed.append((*place, "default"))
    return root, list(dict.fromkeys(changed))


def _leave_out_inexact_numbers(holder: Any, place: Place) -> Iterator[Place]:
    """No call can hold a number beyond 2^53, so a bound beyond that bounds nothing."""
    rows = holder.items() if isinstance(holder, dict) else enumerate(holder) if isinstance(holder, list) else ()
    for key, value in reversed(list(rows)):
        if isinstance(value, int | float) and abs(value) > MAX_EXACT_INTEGER:
            del holder[key]
            yield (*place, key)
        else:
            yield from _leave_out_inexact_numbers(value, (*place, key))


def _adopt_components(root: dict[str, Any]) -> Iterator[Place]:
    """A schema that was cut from an OpenAPI document keeps its definitions there."""

    def borrowers() -> list[dict[str, Any]]:
        parts = (part for _, part in arguments.parts_of(root) if isinstance(part, dict))
        return [part for part in parts if str(part.get("$ref")).startswith(_COMPONENTS)]

    schemas = root["components"].get("schemas") if isinstance(root.get("components"), dict) else None
    if schemas and "$defs" not in root and borrowers():
        root["$defs"] = root.pop("components")["schemas"]
        for part in borrowers():
            part["$ref"] = part["$ref"].replace(_COMPONENTS, "#/$defs/")
        yield ("components",)


def _mend_keywords(part: dict[str, Any]) -> Iterator[str]:
    for keyword, value in list(part.items()):
        # Go writes null for an empty list or table, and PHP writes [] for an empty table.
        if (value is None and keyword in _NEVER_NULL) or (keyword == "type" and value in _ANY_TYPE):
            del part[keyword]
        elif keyword in _TABLES and value == []:
            part[keyword] = {}
        elif keyword == "type" and (usual := _usual_type(value)) != value:
            part[keyword] = usual
        elif keyword in _BOUNDS and type(_spelt_by(value)) in (int, float):
            part[keyword] = _spelt_by(value)
        else:
            continue
        yield keyword


def _usual_type(given: Any) -> Any:
    if isinstance(given, list):
        return [_usual_type(name) for name in given]
    return _TYPES.get(given.lower(), given) if isinstance(given, str) else given


def _gather_required(part: dict[str, Any]) -> list[str]:
    """JSON Schema's third draft wrote `required: true` inside each property."""
    properties, listed = part.get("properties"), part.get("required")
    rows = properties.items() if isinstance(properties, dict) else ()
    marked = [name for name, inner in rows if isinstance(inner, dict) and inner.get("required") is True]
    if marked and isinstance(listed, list | bool | None):
        already = listed if isinstance(listed, list) else []
        part["required"] = already + [name for name in marked if name not in already]
    return marked


def _mend_default(part: dict[str, Any]) -> None:
    """A default of "5" for a number becomes 5. Any other that is not of its type is left out."""
    part["default"] = _spelt_by(part["default"])
    if part["default"] is None or has_unfit_default(part):
        del part["default"]


def _spelt_by(text: Any) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if isinstance(text, str) else None
    return None
