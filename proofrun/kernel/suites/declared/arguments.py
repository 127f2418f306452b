"""Reads a call's arguments against the subset of JSON Schema that docs/suite-format.md states."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import operator
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.values import Budget, EvaluationError, weigh
from proofrun.kernel.suites.base import Args, RefusalError

TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
BOUNDS = {
    "minimum": (TYPES["number"], operator.ge, "be at least {}"),
    "maximum": (TYPES["number"], operator.le, "be at most {}"),
    "exclusiveMinimum": (TYPES["number"], operator.gt, "be more than {}"),
    "exclusiveMaximum": (TYPES["number"], operator.lt, "be less than {}"),
    "minLength": ((str,), operator.ge, "have at least {} characters"),
    "maxLength": ((str,), operator.le, "have at most {} characters"),
    "minItems": ((list,), operator.ge, "have at least {} items"),
    "maxItems": ((list,), operator.le, "have at most {} items"),
}
_MAX_DEPTH = 100
_STEPS_A_SCHEMA = 12


class Arguments:
    """The schema must be free of `faults_in_schema`."""

    def __init__(self, schema: dict[str, Any], kinds: Mapping[str, str] | None = None, root: str | None = None) -> None:
        self._root, self.kinds, self.root = schema, kinds or {}, root
        self.targets = {part["$ref"]: target_of(schema, part["$ref"]) for _, part in parts_of(schema) if "$ref" in part}
        self.names = list(dict.fromkeys(name for p in joined(schema, self.targets) for name in p.get("properties", {})))

    def read(self, args: Args, budget: Budget) -> Args:
        """With defaults filled in, and null for what is absent. Raises RefusalError."""
        try:
            weigh(args, budget)
            budget.spend(len(self.names))
            read = {**dict.fromkeys(self.names), **self._member(self._root, args, "", budget, _MAX_DEPTH)}
            return self._finished(dict(sorted(read.items())), budget)
        except EvaluationError as error:
            raise RefusalError(f"the arguments cannot be read: {error}") from None

    def _finished(self, args: Args, budget: Budget) -> Args:
        return args

    def _read(self, schema: Any, value: Any, place: str, budget: Budget, depth: int) -> Any:
        budget.spend(_STEPS_A_SCHEMA)
        if depth == 0:
            raise EvaluationError("the schema refers to itself too often")
        if schema is False:
            raise RefusalError(f"`{place}` is not allowed")
        if schema is True or (value is None and schema.get("nullable") is True):
            return value
        _require_fit(schema, value, place, budget)
        if "$ref" in schema:
            value = self._read(self.targets[schema["$ref"]], value, place, budget, depth - 1)
        for part in schema.get("allOf", ()):
            value = self._read(part, value, place, budget, depth - 1)
        for options in schema.get("anyOf"), schema.get("oneOf"):
            value = self._first_that_fits(options, value, place, budget, depth - 1) if options else value
        if type(value) is dict:
            return self._table(schema, value, place, budget, depth - 1)
        if type(value) is list:
            listed = schema.get("items", True)
            first, rest = (listed, True) if type(listed) is list else (schema.get("prefixItems", []), listed)
            schemas = (first[index] if index < len(first) else rest for index in range(len(value)))
            items = enumerate(zip(schemas, value, strict=True))
            return [self._member(part, item, f"{place}[{index}]", budget, depth - 1) for index, (part, item) in items]
        return value

    _member = _read
    """Reads a value at a place of its own, and not against one more part of the same schema."""

    def _first_that_fits(self, options: list[Any], value: Any, place: str, budget: Budget, depth: int) -> Any:
        reasons = []
        for option in options:
            try:
                return self._read(option, value, place, budget, depth)
            except RefusalError as refusal:
                budget.spend(_STEPS_A_SCHEMA)
                reasons.append(str(refusal))
        raise RefusalError(", or ".join(reasons[:4])[:500])

    def _table(self, schema: dict[str, Any], given: Args, place: str, budget: Budget, depth: int) -> Args:
        properties, required, read = schema.get("properties", {}), schema.get("required", []), {}
        budget.spend(4 * (len(properties) + len(given)) + (1 + len(required)) * (1 + len(given) // 8))
        prefix = f"{place[:200]}." if place else ""
        for name in required:
            if name not in given:
                raise RefusalError(f"`{prefix}{name[:100]}` is required")
        # Patterns are not matched, so any other name may be one that they allow.
        others = "patternProperties" in schema or schema.get("additionalProperties", True)
        for name, value in given.items():
            part = properties.get(name, others)
            try:
                read[name] = self._member(part, value, prefix + name[:100], budget, depth)
            except RefusalError:
                # Models send null for an optional argument that they mean to leave out.
                if value is not None or name in required or name not in properties:
                    raise
                budget.spend(_STEPS_A_SCHEMA)
        for name, part in properties.items():
            if name not in read and type(part) is dict and "default" in part:
                weigh(part["default"], budget)
                read[name] = part["default"]
        return dict(sorted(read.items()))


def _require_fit(schema: dict[str, Any], value: Any, place: str, budget: Budget) -> None:
    kind = type(value)
    names = schema.get("type")
    names = [names] if type(names) is str else names
    if names and kind not in TYPES[names[0]] and not any(kind in TYPES[name] for name in names):
        raise RefusalError(f"`{place}` must be of type {' or '.join(names)}")
    for allowed in filter(None, (schema.get("enum"), [schema["const"]] if "const" in schema else None)):
        weigh(allowed, budget)
        if not any(value == option and (kind is bool) == (type(option) is bool) for option in allowed):
            weigh(allowed, budget)
            raise RefusalError(f"`{place}` must be one of {sorted_json(allowed[:20])[:300]}")
    if not BOUNDS.keys().isdisjoint(schema if len(schema) < 16 else BOUNDS):
        budget.spend(_STEPS_A_SCHEMA)
        for keyword, (kinds, holds, wording) in BOUNDS.items():
            bound: Any = schema.get(keyword)
            is_bounded = kind in kinds and type(bound) in TYPES["number"]
            if is_bounded and not holds(len(value) if kind in (str, list) else value, bound):
                raise RefusalError(f"`{place}` must {wording.format(bound)}")


def joined(schema: dict[str, Any], targets: dict[str, Any], budget: Budget | None = None) -> list[dict[str, Any]]:
    """The schemas that speak of one value. pydantic sometimes puts a tool's arguments behind a reference."""
    parts, seen = [schema], {id(schema)}
    for part in parts:
        options = [option for keyword in ("allOf", "anyOf", "oneOf") for option in part.get(keyword, [])]
        if budget:
            budget.spend(_STEPS_A_SCHEMA + len(options) + len(part.get("properties", {})))
        for inner in (targets.get(part.get("$ref", "")), *options):
            if type(inner) is dict and id(inner) not in seen:
                seen.add(id(inner))
                parts.append(inner)
    return parts


def target_of(root: Any, reference: str) -> Any:
    start, *keys = unquote(reference).split("/")
    target = root if start == "#" else None
    for key in keys:
        key = key.replace("~1", "/").replace("~0", "~")
        if type(target) is list:
            is_index = key.isascii() and key.isdecimal() and len(key) < 10
            target = target[int(key)] if is_index and int(key) < len(target) else None
        else:
            target = target.get(key) if type(target) is dict else None
    return target


def parts_of(schema: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """The schema and each one inside it, but for `true` and `false`."""
    if type(schema) is bool:
        return
    yield place, schema
    for keyword, value in schema.items() if type(schema) is dict else ():
        if keyword in ("properties", "$defs", "definitions") and type(value) is dict:
            for name, part in value.items():
                yield from parts_of(part, (*place, keyword, name))
        elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems", "items") and type(value) is list:
            for index, part in enumerate(value):
                yield from parts_of(part, (*place, keyword, index))
        elif keyword in ("items", "additionalProperties") and type(value) is dict:
            yield from parts_of(value, (*place, keyword))
