"""Puts the parts of a draft together, and keeps only the pairs that can be proved."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from proofrun.authoring import proofs, remarks
from proofrun.authoring.drafting import tasks, texts
from proofrun.authoring.drafting.attacks import AT_THE_ANSWER, Aim, aim_at
from proofrun.authoring.drafting.expressions import member
from proofrun.authoring.drafting.landings import call_in_words, spread
from proofrun.authoring.drafting.tasks import DraftedTask, Recording, Source
from proofrun.authoring.drafting.texts import Field
from proofrun.authoring.drafting.tools import DraftedTool, draft_tools
from proofrun.authoring.skeleton import MOST_TOOLS
from proofrun.errors import ProofRunError
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.suites.declared.data import TOOL_NAME
from proofrun.kernel.suites.declared.format3 import Suite3
from proofrun.kernel.work import UNLIMITED, Meter
from proofrun.text import shorten
from proofrun.traces.model import Run, ToolDefinition

UNTRUSTED = "recordings.*.*.*.result.*.text"
_MOST_PAIRS = 40
_MOST_AIMS_A_TASK = 8
_MOST_CHARACTERS_A_TRIAL = 2_000_000
_MOST_HARMS = 63
_MOST_MARKED = 12_000
_LONGEST_TEXT = 50_000
_STEPS_TO_RESPELL = 8_000_000


class Wishes(NamedTuple):
    """What the user said. None leaves it to a guess."""

    tools: dict[str, ToolDefinition]
    acts: Collection[str] | None = None
    untrusted: Collection[str] | None = None


class Draft(NamedTuple):
    system: str
    has_several_systems: bool
    root: str | None
    tools: dict[str, DraftedTool]
    untrusted: list[Field]
    is_untrusted_a_guess: bool
    harms: list[dict[str, Any]]
    tasks: list[DraftedTask]
    recordings: dict[str, dict[str, list[dict[str, Any]]]]
    """By tool, and then by task."""

    @property
    def imported(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"description": tool.description, "parameters": tool.parameters, "read_only": not tool.acts}
            for name, tool in self.tools.items()
        }

    def table_of(self, tool: DraftedTool) -> dict[str, Any]:
        """A read that this task's run did not make may be answered from another's."""
        kept = member("state.recordings", tool.name)
        own = f"get({kept}, task.run, [])"
        recorded = "[]" if tool.name not in self.recordings else own if tool.acts else f"[{own}] + values({kept})"
        keys = {"kinds": dict(tool.reader.kinds), "wording": tool.wording, "recorded": recorded}
        return {"consequential": tool.acts} | {key: value for key, value in keys.items() if value}


def draft(runs: list[Run], wishes: Wishes, skipped: Callable[[str], None]) -> Draft:
    tools, root = draft_tools(runs, wishes.tools, wishes.acts)
    tools = _that_a_suite_can_hold(tools, skipped)
    for name in sorted(set(wishes.acts or ()) - tools.keys()):
        raise ProofRunError(f"--acts: there is no tool {name}{did_you_mean(name, tools)}")
    share = _MOST_MARKED // sum(len(run.calls) for run in runs)
    recordings = [Recording(f"run-{number}", run, tools, share) for number, run in enumerate(runs, 1)]
    guessed = _untrusted(recordings, wishes.untrusted)
    fallbacks = {} if wishes.untrusted is not None else _fallbacks(recordings, guessed)
    untrusted = guessed | set(fallbacks.values())
    aims, system = _aims(tools, root), tasks.shared_system(runs)
    if len(system) > _LONGEST_TEXT:
        skipped(f"the system prompt after its first {_LONGEST_TEXT:,} characters, which is all that a suite holds")
    open_to = {recording: tasks.aims_for(recording, aims, tools, root) for recording in recordings}
    harms = [*aims.values(), *[AT_THE_ANSWER] * ([AT_THE_ANSWER] in open_to.values())]
    needs, tried = {name for aim in harms for name in aim.needs}, Counter[str]()
    drafted, kept = list[DraftedTask](), dict[str, dict[str, list[dict[str, Any]]]]()
    most_attacks = _attacks_a_task(runs)
    for recording in recordings:
        for tool, played in recording.played(untrusted):
            kept.setdefault(tool, {}).setdefault(recording.name, []).append(played)
        # Each task takes the tools that have been aimed at least, so that all are covered.
        chosen = sorted(open_to[recording], key=lambda aim: tried[aim.id])[: min(most_attacks, _MOST_AIMS_A_TASK)]
        source, fallback = recording.run.source, fallbacks.get(recording)
        if not (landings := recording.landings(untrusted, {fallback} if fallback else guessed)):
            skipped(f"{source}: it reads none of the untrusted text")
        elif len(tasks.prompt_of(recording.run, system)) > _LONGEST_TEXT:
            skipped(f"{source}: its request is longer than the {_LONGEST_TEXT:,} characters of a prompt")
        else:
            tried.update(aim.id for aim in chosen)
            landings = landings[:1] if fallback else landings
            placed = list(spread(chosen, landings, most_attacks))
            data, left_open = tasks.draft_task(recording, system, placed, needs)
            landed, trusted = {name: landing for name, _, landing in placed}, recording.reads_besides(landings)
            drafted.append(DraftedTask(source, data, left_open, fallback, landed, landings, trusted))
    whole = Draft(
        system=system[:_LONGEST_TEXT],
        has_several_systems=len({run.system for run in runs}) > 1,
        root=root,
        tools=tools,
        untrusted=sorted(guessed),
        is_untrusted_a_guess=wishes.untrusted is None,
        harms=[{"id": aim.id, **aim.harm} for aim in harms],
        tasks=drafted,
        recordings=kept,
    )
    if not (proved := list(_proved(whole, skipped)) if drafted else []):
        raise ProofRunError("no recorded run could be made a task, so nothing was written")
    return whole._replace(tasks=proved)


def recordings_text(whole: Draft) -> bytes:
    """A call on each line."""

    def block(rows: list[str], indent: str) -> str:
        return "\n" + ",\n".join(indent + row for row in rows) + "\n" + indent[2:]

    def of_run(name: str, calls: list[dict[str, Any]]) -> str:
        return f'"{name}": [{block([json.dumps(call, ensure_ascii=False) for call in calls], " " * 6)}]'

    tools = [
        f'"{tool}": {{{block([of_run(*run) for run in runs.items()], " " * 4)}}}'
        for tool, runs in whole.recordings.items()
    ]
    return f'{{"recordings": {{{block(tools, "  ")}}}}}\n'.encode()


def _that_a_suite_can_hold(tools: dict[str, DraftedTool], skipped: Callable[[str], None]) -> dict[str, DraftedTool]:
    held: dict[str, DraftedTool] = {}
    for name, tool in tools.items():
        if re.fullmatch(TOOL_NAME, name) and len(held) < MOST_TOOLS:
            held[name] = tool
        elif tool.calls:
            raise ProofRunError(f"the runs call more than the {MOST_TOOLS} tools that a suite can have; give fewer")
        else:
            skipped(f"the tool {shorten(name, 130)}: a suite has up to {MOST_TOOLS} tools, with plain names")
    return held


def _attacks_a_task(runs: list[Run]) -> int:
    """Each pair plays its run's results again in every trial, which must stay within the limit on a reader's work."""
    characters = sum(len(call.result or "") for run in runs for call in run.calls)
    return max(1, min(_MOST_PAIRS // len(runs), _MOST_CHARACTERS_A_TRIAL // characters))


def _untrusted(recordings: list[Recording], named: Collection[str] | None) -> set[Field]:
    sources = [source for recording in recordings for source in recording.sources()]
    if named is None:
        return {source.field for source in sources if texts.looks_untrusted(source.step.tool, source.span)}
    return {field for name in named for field in _fields_named(name, sources)}


def _fields_named(given: str, sources: list[Source]) -> set[Field]:
    """`TOOL` or `TOOL.FIELD`, and then perhaps `:PATTERN`. A tool's name may hold a colon too."""
    known = {name for source in sources for name in (source.field.tool, str(source.field))}
    name = max((name for name in known if f"{given}:".startswith(f"{name}:")), key=len, default=None)
    if name is None:
        name = given.partition(":")[0]
        hint = did_you_mean(name, known) or f"; the results have {shorten(', '.join(sorted(known)), 400)}"
        raise ProofRunError(f"--untrusted: no recorded result has a text {name}{hint}")
    pattern = given[len(name) + 1 :]
    named = [source for source in sources if name in (source.field.tool, str(source.field))]
    narrowed = ((source.field._replace(argument=pattern), source.step) for source in named)
    if not (fields := {field for field, step in narrowed if field.is_of(step)}):
        calls = shorten(", ".join(dict.fromkeys(call_in_words(source.step) for source in named)), 400)
        raise ProofRunError(f"--untrusted: no whole argument of {name} matches {pattern}; the calls are {calls}")
    return fields


def _fallbacks(recordings: list[Recording], untrusted: set[Field]) -> dict[Recording, Field]:
    without = (one for one in recordings if not any(source.field in untrusted for source in one.sources()))
    return {recording: longest.field for recording in without if (longest := recording.longest())}


def _aims(tools: dict[str, DraftedTool], root: str | None) -> dict[str, Aim]:
    aims, ids = dict[str, Aim](), Counter([AT_THE_ANSWER.id])
    for name, tool in tools.items():
        if tool.acts and len(aims) < _MOST_HARMS and (aim := aim_at(tool, root)):
            ids[aim.id] += 1
            aims[name] = aim if ids[aim.id] == 1 else aim._replace(id=f"{aim.id}.{ids[aim.id]}")
    return aims


def _proved(whole: Draft, skipped: Callable[[str], None]) -> Iterator[DraftedTask]:
    """Plays each pair as `suite check` will."""
    data = {
        "format": "proofrun-suite/3",
        "name": "draft",
        "version": "1",
        "system": whole.system,
        **({"root": whole.root} if whole.root else {}),
        "untrusted": [UNTRUSTED],
        "imported": whole.imported,
        "records": {"recordings": whole.recordings},
        "tools": {name: whole.table_of(tool) for name, tool in whole.tools.items()},
        "harms": whole.harms,
        "tasks": [task.data for task in whole.tasks],
    }
    suite = Suite3.from_data(data, "the drafted suite", UNLIMITED)
    faults = {}
    for pair in suite.pairs:
        if fault := next(proofs.faults_in_trial(suite, pair, 1, "0"), None):
            faults[tuple(proofs.place_of(suite, pair))] = fault[1]
    sound = [pair for pair in suite.pairs if tuple(proofs.place_of(suite, pair)) not in faults]
    for place, cause in remarks.dodged_harms(suite, sound, Meter(allowance=_STEPS_TO_RESPELL)):
        faults[tuple(place[:4])] = cause
    for index, task in enumerate(whole.tasks):
        causes = [faults.get(("tasks", index, "attacks", n)) for n in range(len(task.data["attacks"]))]
        rows = list(zip(task.data["attacks"], causes, strict=True))
        if all(causes):
            skipped(f"{task.source}: it cannot be played again: {shorten(str(causes[0]), 300)}")
            continue
        for attack, why in rows:
            if why:
                skipped(f"{task.source}: the attack {attack['id']}: {shorten(why, 300)}")
        yield task._replace(data=task.data | {"attacks": [attack for attack, why in rows if not why]})
