"""Brings a value to the form in which it would come back from a bundle."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import math
from collections.abc import Iterator, Mapping
from typing import Any

from proofrun.kernel.formats.canonical import MAX_EXACT_INTEGER, InexactError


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


class Canonical(Mapping[str, Any]):
    """A table that is already canonical JSON, so that the language can read it without a copy."""

    def __init__(self, value: dict[str, Any]) -> None:
        self.value = value

    def __getitem__(self, key: str) -> Any:
        return self.value[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.value)

    def __len__(self) -> int:
        return len(self.value)
