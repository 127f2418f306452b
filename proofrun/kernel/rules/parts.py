"""Reads arguments or a state that a rule needs, where they are not yet canonical JSON."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Mapping
from typing import Any

from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.language.expressions import Reference
from proofrun.kernel.language.values import MAX_DEPTH
from proofrun.kernel.work import Meter

_STEPS_A_VALUE = 28


def part_read(given: Any, paths: list[Reference], meter: Meter, depth: int = MAX_DEPTH) -> Any:
    """What `paths` can reach, as canonical JSON. The rest of a user's arguments and state may hold anything."""
    meter.charge(_STEPS_A_VALUE + len(paths))
    if isinstance(given, str):
        meter.charge(len(given) // 64)
        return as_canonical(str.__str__(given), 0)  # Of an enum's member, this gives its text.
    if depth == 0 or not isinstance(given, dict | list | tuple | Mapping):
        return as_canonical(float(given) if isinstance(given, float) else given, 0)
    below: dict[str | None, list[Reference]] = {}
    for path in [(None,)] if () in paths else paths:
        below.setdefault(path[0], []).append(path[1:])
    at_any_key = below.pop(None, [])
    if isinstance(given, list | tuple):
        return [part_read(item, at_any_key, meter, depth - 1) for item in given] if at_any_key else []
    keys: list[Any] = list(given) if at_any_key else [key for key in below if key in given]
    if not all(isinstance(key, str) for key in keys):
        raise InexactError("a key that is not text")
    return {
        str.__str__(key): part_read(given[key], below.get(key, []) + at_any_key, meter, depth - 1)
        for key in sorted(keys)
    }
