"""Takes spans out of their envelopes: plain lists, the SDK's console form, OTLP JSON, Tempo and Jaeger."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

_ERROR_CODES = (2, "2", "ERROR", "STATUS_CODE_ERROR")


class Span(NamedTuple):
    trace: str
    id: str
    parent: str | None
    start: float
    attributes: dict[str, Any]
    failed: bool


def spans_in(document: dict[str, Any]) -> Iterator[Span] | None:
    """None if the document is no export of spans."""
    if "resourceSpans" in document or "batches" in document:
        return _otlp(document.get("resourceSpans") or document.get("batches") or [])
    if "attributes" in document and document.keys() & {"trace_id", "traceId", "context"}:
        return iter([_span(document)])
    if "traceID" in document and "spans" in document:
        return map(_jaeger, document["spans"])
    return None


def _otlp(batches: list[Any]) -> Iterator[Span]:
    for batch in batches:
        for scope in batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans") or []:
            yield from map(_span, scope.get("spans") or [])


def _span(span: dict[str, Any]) -> Span:
    own = {**(span.get("context") or {}), **span}
    attributes = span.get("attributes") or {}
    if isinstance(attributes, list):
        attributes = _members(attributes)
    status = span.get("status") or span
    code = status.get("code", status.get("status_code")) if isinstance(status, dict) else status
    parent = own.get("parentSpanId") or own.get("parent_span_id") or own.get("parent_id")
    return Span(
        str(own.get("traceId") or own["trace_id"]),
        str(own.get("spanId") or own["span_id"]),
        str(parent) if parent else None,
        _time(own.get("startTimeUnixNano") or own.get("start_time") or 0),
        dict(attributes),
        code in _ERROR_CODES,
    )


def _time(time: Any) -> float:
    if isinstance(time, str):
        return int(time) if time.isdigit() else datetime.fromisoformat(time).timestamp()
    return time if isinstance(time, int) else float(time)


def _members(pairs: list[Any]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(typed: dict[str, Any]) -> Any:
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", [])]
    if "kvlistValue" in typed:
        return _members(typed["kvlistValue"].get("values", []))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _jaeger(span: dict[str, Any]) -> Span:
    tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or []}
    parent = next((str(reference["spanID"]) for reference in span.get("references") or []), None)
    failed = tags.get("error") is True or tags.get("otel.status_code") == "ERROR"
    return Span(str(span["traceID"]), str(span["spanID"]), parent, _time(span["startTime"]), tags, failed)


def numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The list that was flattened into attributes named `prefix.N.member`."""
    entries: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            number, _, name = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                entries.setdefault(int(number), {})[name] = value
    return [entries[number] for number in sorted(entries)]
