"""RFC 8785 canonical JSON, and the values that it carries exactly."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rfc8785

from proofrun.errors import MalformedError

MAX_EXACT_INTEGER = 2**53 - 1

sorted_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False).encode


class InexactError(ValueError):
    """A value that JSON cannot carry exactly."""


@contextmanager
def exactness_required(source: str) -> Iterator[None]:
    try:
        yield
    except InexactError as error:
        raise MalformedError(f"{source}: holds what JSON cannot carry exactly: {error}") from None


def canonical_bytes(value: Any) -> bytes:
    try:
        text = sorted_json(value)
        return text.encode() if _c_encoder_agrees(value, text.isascii()) else rfc8785.dumps(value)
    except UnicodeError:
        raise InexactError("text with a lone surrogate") from None
    except rfc8785.CanonicalizationError as error:
        raise InexactError(str(error)) from None


def canonical_sha256(value: Any) -> str:
    return hashlib.sha256(canonical_bytes(value)).hexdigest()


def _c_encoder_agrees(value: Any, is_ascii: bool) -> bool:
    """Whether the C encoder, ten times faster, writes what RFC 8785 asks for.

    The two differ on whole and exponent-form floats, unsafe integers, and the order of keys outside ASCII.
    """
    pending = [value]
    for item in pending:
        kind = type(item)
        if kind is str:
            continue
        if kind is dict:
            pending += item.values()
            if not (is_ascii or "".join(item).isascii()):
                return False
        elif kind is list:
            pending += item
        elif kind is int:
            if abs(item) > MAX_EXACT_INTEGER:
                return False
        elif kind is float:
            if item.is_integer() or not 1e-4 <= abs(item) < 1e15:
                return False
        elif kind is not bool and item is not None:
            return False
    return True


def as_canonical(value: Any, depth: int) -> Any:
    """A copy of `value` as it would come back from a bundle: sorted keys, and 1.0 as 1."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if not value.isascii() and value != without_surrogates(value):
            raise InexactError("text with a lone surrogate")
        return value
    if isinstance(value, int | float):
        if abs(value) > MAX_EXACT_INTEGER or math.isnan(value):
            raise InexactError("a number that is not finite or is beyond 2^53")
        return int(value) if value == int(value) else value
    if depth <= 0:
        raise InexactError("too many levels of nesting")
    if isinstance(value, list | tuple):
        return [as_canonical(item, depth - 1) for item in value]
    if not isinstance(value, Mapping):
        raise InexactError(f"a value of type {type(value).__name__}")
    if not all(isinstance(key, str) for key in value):
        raise InexactError("a key that is not text")
    return {as_canonical(key, 0): as_canonical(value[key], depth - 1) for key in sorted(value)}


def without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
