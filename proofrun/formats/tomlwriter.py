"""Writes TOML. No verdict depends on it, so `verify` never imports this module."""

from typing import Any

import tomli_w


def to_toml(table: dict[str, Any]) -> str:
    """TOML has no null, so a key whose value is None is left out."""
    text = tomli_w.dumps(_without_nulls(table))
    # TOML lets a string hold invisible and direction-changing characters, which could mislead whoever reviews it.
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08X}" for c in text)


def inline(value: str | list[str] | dict[str, str], *, is_key: bool = False) -> str:
    """On one line, as people write it."""
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, dict):
        return "{ " + ", ".join(to_toml({key: item}).strip() for key, item in value.items()) + " }"
    return to_toml({value: 0}).removesuffix(" = 0\n") if is_key else to_toml({"x": value})[4:-1]


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
