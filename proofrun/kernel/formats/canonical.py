"""RFC 8785 canonical JSON, and the values that it carries exactly."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import hashlib
import json
from collections.abc import Iterator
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
