"""Finds the texts in a recorded result, and cuts it around those that outsiders write without changing a byte."""

import json
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from proofrun.authoring.drafting.goals import Step
from proofrun.authoring.drafting.tools import DraftedTool, leaves, vocabulary
from proofrun.authoring.guessing import words_in
from proofrun.kernel.suites.declared.recordings import text_of

_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?')
_PLAINLY_WRITTEN = re.compile(r'((?:[^\\]|\\["\\bfnrt])+)|\\u....|\\.')
_FIELDS = vocabulary(
    "body content text message comment description note subject title snippet summary review bio html transcript "
    "excerpt feedback markdown"
)
_SOURCES = vocabulary("file mail email inbox page web url fetch document doc ticket issue message comment note search")
_WORDS_IN_PROSE = 8
_MOST_LAYERS = 3


class Field(NamedTuple):
    tool: str
    key: str
    """The last key before the text. It is empty for a result that is not JSON."""
    argument: str = ""
    """A pattern that one of the call's arguments must match. Without one, any call counts."""

    def __str__(self) -> str:
        return self.tool + f".{self.key}" * bool(self.key) + f":{self.argument}" * bool(self.argument)

    def is_of(self, step: Step) -> bool:
        values = (str(value) for _, value in leaves([step.args, step.call.args]))
        return self.tool == step.tool.name and (
            not self.argument or any(fnmatchcase(value, self.argument) for value in values)
        )


class Span(NamedTuple):
    key: str
    text: str
    escape: tuple[str, ...]
    start: int
    end: int


def spans_in(result: str) -> list[Span]:
    """The strings of JSON, also of JSON inside them. Any other result is one text."""
    return list(_strings(result, "", ())) or [Span("", result, (), 0, len(result))] * bool(result.strip())


def looks_untrusted(tool: DraftedTool, span: Span) -> bool:
    words = len(span.text.split(None, _WORDS_IN_PROSE))
    names, telling = (words_in(span.key)[-1:], _FIELDS) if span.key else (words_in(tool.name), _SOURCES)
    return not tool.acts and (words >= _WORDS_IN_PROSE or (words > 1 and not telling.isdisjoint(names)))


def marked_among(spans: list[Span], keys: Collection[str], most: int) -> list[Span]:
    """The longest, since a suite's records may take only so much work to mark."""
    longest = sorted((span for span in spans if span.key in keys), key=lambda span: -len(span.text))
    return sorted(longest[:most], key=lambda span: span.start)


def pieces(result: str, marked: list[Span]) -> str | list[Any]:
    """The marked span number N, from 0, is piece 2N + 1."""
    cut, at = list[Any](), 0
    for span in marked:
        cut += [result[at : span.start], {"text": span.text} | ({"escape": list(span.escape)} if span.escape else {})]
        at = span.end
    return [*cut, result[at:]] if cut else result


def _strings(text: str, key: str, outer: tuple[str, ...]) -> Iterator[Span]:
    """Places are counted in the text as the `outer` escapes write it."""
    if len(outer) == _MOST_LAYERS or not _is_json(text):
        return
    at = written = 0
    for found in _STRING.finditer(text):
        if found[2]:
            key = found[1]
            continue
        start, raw = found.start(1), found[1]
        if not (escape := _escape_of(raw)):
            # Other writers escape more, such as `<` or `/`. The longest stretch without that can be written again.
            stretch = max(_PLAINLY_WRITTEN.finditer(raw), key=lambda part: len(part[1] or ""))
            start, raw, escape = start + stretch.start(), stretch[1] or "", "json"
        value, escapes = json.loads(f'"{raw}"'), (escape, *outer)
        written, at = written + _length(text[at:start], outer), start
        whole = [Span(key, value, escapes, 0, _length(raw, outer))] * bool(value.strip())
        for span in list(_strings(value, key, escapes)) or whole:
            yield span._replace(start=written + span.start, end=written + span.end)


def _escape_of(raw: str) -> str | None:
    value = json.loads(f'"{raw}"')
    if re.search("[\ud800-\udfff]", value):
        return None
    return next((name for name in ("json", "ascii-json") if text_of([{"text": value, "escape": [name]}]) == raw), None)


def _length(text: str, escapes: tuple[str, ...]) -> int:
    return len(text_of([{"text": text, "escape": escapes}]))


def _is_json(text: str) -> bool:
    try:
        return text.lstrip()[:1] in ('"', "[", "{") and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False
