"""Fills a task's `{{name}}` placeholders. A var's own text is never filled again."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from collections.abc import Callable, Collection
from typing import Any

from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.language.values import CHARACTERS_A_STEP, Budget, EvaluationError, in_key_order, member, weigh

Template = Callable[[dict[str, Any], Budget], Any]

_PLACEHOLDER = re.compile(r"\{\{( ?)([A-Za-z_]\w{0,63}(?:\.[\w-]{1,64}){0,8}) ?\}\}", re.ASCII)


def compile_template(value: Any, names: Collection[str]) -> Template:
    return _compile(value, names) or (lambda variables, budget: value)


def as_text(value: Any, budget: Budget) -> str:
    if type(value) is str:
        budget.spend(2 + len(value) // CHARACTERS_A_STEP)
        return value
    if type(value) is int:
        return str(value)
    weigh(value, budget)
    budget.spend(16)
    return sorted_json(value)


def placeholders(text: str, names: Collection[str]) -> list[re.Match[str]]:
    """Other template languages write `{{ name }}` too, so that form is a placeholder only for a var."""
    return [match for match in _PLACEHOLDER.finditer(text) if not match[1] or match[2].partition(".")[0] in names]


def _compile(value: Any, names: Collection[str]) -> Template | None:
    """None for a value with nothing to fill, which every instance can share."""
    if isinstance(value, str):
        return _text(value, names)
    if not isinstance(value, list | dict):
        return None
    members = value if isinstance(value, list) else [part for row in value.items() for part in row]
    varying = [(index, fill) for index, item in enumerate(members) if (fill := _compile(item, names))]
    has_varying_keys = any(index % 2 == 0 for index, _ in varying)

    def filled(variables: dict[str, Any], budget: Budget) -> Any:
        budget.spend(8 + len(members) // 2)
        items = members.copy()
        for index, fill in varying:
            items[index] = fill(variables, budget)
        if isinstance(value, list):
            return items
        keys = [as_text(key, budget) for key in items[::2]] if has_varying_keys else items[::2]
        table = dict(zip(keys, items[1::2], strict=True))
        if len(table) < len(keys):
            raise EvaluationError("two keys of one table are the same once their placeholders are filled")
        return in_key_order(table, budget) if has_varying_keys else table

    return filled if varying else None


def _text(text: str, names: Collection[str]) -> Template | None:
    matches = placeholders(text, names)
    paths = [match[2].split(".") for match in matches]
    ends = [0, *(match.end() for match in matches)]
    between = [text[start:end] for start, end in zip(ends, [*(match.start() for match in matches), None], strict=True)]
    steps = sum(6 + 2 * len(path) for path in paths) + len(text) // CHARACTERS_A_STEP

    def filled(variables: dict[str, Any], budget: Budget) -> Any:
        budget.spend(steps)
        pieces = between[:1]
        for path, after in zip(paths, between[1:], strict=True):
            value: Any = variables
            try:
                for key in path:
                    value = member(value, key, budget)
            except EvaluationError as error:
                cause = "{{" + ".".join(path) + "}} cannot be filled: " + str(error)
                raise EvaluationError(cause, error.missing_key, error.keys) from None
            if between == ["", ""]:
                weigh(value, budget)
                return value
            pieces += as_text(value, budget), after
        return "".join(pieces)

    return filled if matches else None
