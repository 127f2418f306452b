"""Turns whatever an agent passed into the record that is stored, executed and replayed."""

from typing import Any

from proofrun.kernel.episode import Call
from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import as_canonical, without_surrogates

MAX_ARGUMENT_NESTING = 32
_MAX_TOOL_NAME = 200


def canonical_call(tool: Any, args: Any, invalid: str | None = None) -> Call:
    """The record of whatever an agent passed. Only this record is ever executed."""
    name = without_surrogates(tool)[:_MAX_TOOL_NAME] if isinstance(tool, str) else ""
    if invalid is None:
        try:
            canonical = as_canonical({} if args is None else args, MAX_ARGUMENT_NESTING)
            if isinstance(canonical, dict):
                return Call(tool=name, args=canonical)
            invalid = "the arguments are not an object"
        except InexactError as error:
            invalid = f"the arguments hold {error}"
    return Call(tool=name, args={}, invalid=without_surrogates(invalid)[:200])
