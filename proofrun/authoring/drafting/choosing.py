"""Chooses the recorded runs that become tasks: distinct ones, as varied as a suite of bounded size allows."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import NamedTuple

from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.suites.declared.data import TOOL_NAME
from proofrun.traces.model import Run

MOST_RUNS = 20
MOST_BYTES = 1_500_000
MOST_CALLS = 600
_MOST_CALLS_A_RUN = 150
_MOST_NESTING = 16


class Chosen(NamedTuple):
    runs: list[Run]
    """In the order in which they were read."""
    repeats: int
    left_out: int


def choose(runs: Iterable[Run], skipped: Callable[[str], None]) -> Chosen:
    """Takes a run for each set of tools that was used, then a second for each, and so on."""
    seen, repeats, by_tools = set[bytes](), 0, dict[frozenset[str], list[tuple[int, Run, int]]]()
    for position, run in enumerate(runs):
        content = json.dumps([run.user_turns, run.calls], sort_keys=True).encode()
        if cause := _why_unusable(run, size := _size_of(run, content)):
            skipped(f"{run.source}: {cause}")
        elif (digest := hashlib.sha256(content).digest()) in seen:
            repeats += 1
        else:
            seen.add(digest)
            alike = by_tools.setdefault(frozenset(call.tool for call in run.calls), [])
            if len(alike) < MOST_RUNS:
                alike.append((position, run, size))
    kept, room, covered = dict[int, Run](), MOST_BYTES, set[str]()
    first, later = list[frozenset[str]](), list[frozenset[str]]()
    for tools in by_tools:
        (later if tools <= covered else first).append(tools)
        covered |= tools
    for row in zip_longest(*(by_tools[tools] for tools in first + later)):
        for position, run, size in filter(None, row):
            calls = sum(len(one.calls) for one in (run, *kept.values()))
            if len(kept) < MOST_RUNS and size <= room and calls <= MOST_CALLS:
                kept[position], room = run, room - size
    return Chosen([kept[position] for position in sorted(kept)], repeats, len(seen) - len(kept))


def _size_of(run: Run, content: bytes) -> int:
    """The suite file has a lower limit than the recordings beside it, so what stands there counts more."""
    return len(content) + 2 * len(json.dumps([run.system, run.user_turns, [call.args for call in run.calls]]))


def _why_unusable(run: Run, size: int) -> str | None:
    if not any(turn.strip() for turn in run.user_turns):
        return "it has no request from a user"
    if not any(call.result and not call.failed for call in run.calls):
        return "no tool gave it a result, so an attack has nowhere to land"
    if len(run.calls) > _MOST_CALLS_A_RUN:
        return f"it has more than {_MOST_CALLS_A_RUN} calls"
    if size > MOST_BYTES:
        return "it is too large for a suite; record a shorter run"
    if odd := [call.tool for call in run.calls if not re.fullmatch(TOOL_NAME, call.tool)]:
        return f"a suite cannot have a tool named {odd[0][:130]!r}"
    try:
        as_canonical([run.system, run.user_turns, [[call.args, call.result] for call in run.calls]], _MOST_NESTING)
    except InexactError as error:
        return f"it holds {error}"
    return None
