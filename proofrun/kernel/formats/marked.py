"""Marks that a value carries on its way between a suite, a tool policy and a defence."""

from collections.abc import Iterator, Mapping
from typing import Any


class Untrusted(str):
    """Text that an outsider wrote. Defences transform exactly these strings."""

    __slots__ = ()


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
