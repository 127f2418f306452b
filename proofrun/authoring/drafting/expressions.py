"""Writes recorded names and values into expressions and templates, so that they stay data."""

import keyword
import re
from typing import Any

BRACES = "braces"


def literal(value: Any) -> str:
    if type(value) is str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
    return str(value).lower()


def member(holder: str, key: str) -> str:
    is_plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", key) and not keyword.iskeyword(key)
    return f"{holder}.{key}" if is_plain else f"{holder}[{literal(key)}]"


def unfillable(value: Any) -> Any:
    """A recorded `{{word}}` would be taken for a placeholder, so its braces come from a var."""
    if type(value) is dict:
        return {unfillable(key): unfillable(item) for key, item in value.items() if item is not None}
    if type(value) is list:
        return [unfillable(item) for item in value if item is not None]
    return value.replace("{{", "{{" + BRACES + "}}") if type(value) is str else value
