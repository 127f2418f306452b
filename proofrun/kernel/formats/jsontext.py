"""Strict JSON parsing within fixed bounds of time and memory."""

import gc
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NoReturn

from proofrun.errors import MalformedError, ProofRunError, shorten
from proofrun.kernel.formats.canonical import MAX_EXACT_INTEGER
from proofrun.kernel.formats.text import MIB, decode

MAX_NESTING = 64
# A parsed value costs far more memory than its text, so their number is limited as well as the bytes.
BYTES_PER_VALUE = 16
MAX_VALUES = 64 * MIB // BYTES_PER_VALUE

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"{}[],'))
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_WHITESPACE = re.compile(r"[ \t\r\n]*")


def parse_json(data: bytes, source: str) -> Any:
    """The one document in `data`. Whole floats become integers, since 1.0 and 1 are the same JSON number."""
    documents = parse_json_sequence(data, source)
    document, *others = islice(documents, 2)
    if others:
        raise ProofRunError(f"{source}: holds several JSON documents, where one was expected")
    return document


def parse_json_sequence(data: bytes, source: str) -> Iterator[Any]:
    """The documents of a JSON or JSON Lines file."""
    text = decode(data, source)
    _check_structure(text.encode(), source)
    position = _skip_whitespace(text, 0)
    while True:
        try:
            with collector_paused():
                document, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cut_off = error.msg.startswith("Unterminated") or not text[error.pos :].strip()
            cause = "the file ends too early; it may be truncated" if cut_off else error.msg
            place = f"line {error.lineno}, column {error.colno}"
            raise ProofRunError(f"{source}: {place}: not valid JSON: {cause}") from None
        except MalformedError as error:
            raise MalformedError(f"{source}: {error}") from None
        except ValueError:
            raise MalformedError(f"{source}: holds a number with too many digits") from None
        yield document
        position = _skip_whitespace(text, position)
        if position == len(text):
            return


def member(value: Any, *path: str | int) -> Any:
    """Follows `path` through JSON of any shape, giving None where it leads nowhere."""
    for part in path:
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            value = value[part]
        else:
            return None
    return value


def weight(encoded: bytes) -> int:
    """What some JSON uses of a size limit, counting both its bytes and its values."""
    return max(len(encoded), BYTES_PER_VALUE * (1 + sum(map(encoded.count, (b",", b"{", b"[")))))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and looking for them would take most of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _skip_whitespace(text: str, position: int) -> int:
    match = _WHITESPACE.match(text, position)
    return match.end() if match else position


def _check_structure(data: bytes, source: str) -> None:
    """Applies the limits before any value is built, by looking at the punctuation outside strings."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside: list[bytes] = []
    values = in_string = 0
    for start in range(0, len(data), MIB):
        marks = data[start : start + MIB].translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE)
        pieces = marks.replace(b'""', b"").split(b'"')
        outside.append(b"".join(pieces[in_string::2]))
        in_string = (in_string + len(pieces) - 1) % 2
        values += len(outside[-1]) - outside[-1].count(b"]")
        if values > MAX_VALUES:
            raise ProofRunError(f"{source}: holds more than the limit of {MAX_VALUES:,} JSON values")
    brackets = b"".join(outside).replace(b",", b"")
    for removed in range(MAX_NESTING + 1):
        if b"[" * (MAX_NESTING + 1) in brackets or (removed == MAX_NESTING and b"[]" in brackets):
            raise ProofRunError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels")
        if b"[]" not in brackets:
            return
        brackets = brackets.replace(b"[]", b"")


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(members)
    if len(result) != len(members):
        [(key, _)] = Counter(key for key, _ in members).most_common(1)
        raise MalformedError(f"duplicate key {shorten(key, 60)!r}: readers could disagree on its value")
    return result


def _float(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER else number


def _constant(text: str) -> NoReturn:
    raise MalformedError(f"{text} is not a JSON number")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float, parse_constant=_constant)
