"""Reads a suite file as people write it, and reports all its faults at once."""

import copy
import functools
import operator
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from proofrun.authoring import lint, proofs, remarks
from proofrun.authoring.checked import Checked
from proofrun.authoring.lines import Lines
from proofrun.authoring.mcp_details import unfit_results
from proofrun.authoring.proposed_rules import WHAT_A_RULE_NEEDS, harms_hidden_from_rules
from proofrun.authoring.skeleton import with_blanks
from proofrun.authoring.tools_file import IN_PLAN, ToolList, read_list
from proofrun.errors import MalformedError, WorkLimitError
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.plan import MAX_PLAN_BYTES
from proofrun.kernel.formats.faults import cause_of
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import Model, Place, validate
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.language.expressions import Expression
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.suites.declared import data as shapes
from proofrun.kernel.suites.declared.format3 import Suite3
from proofrun.kernel.suites.declared.program import MAX_PAIRS, Fault, Program
from proofrun.kernel.suites.declared.suite import DeclaredSuite, canonical_data
from proofrun.kernel.work import UNLIMITED, Meter
from proofrun.progress import tracked

DEFAULT_SEEDS = 20
_MOST_FAULTS = 100
# Respelling has this much work for each seed, so that a run, which asks for one, starts soon on any suite.
_STEPS_A_SEED = 8_000_000
# pydantic names the kinds that it tried in the place of a fault.
_UNION_ARMS = ("str", "constrained-str", "list[constrained-str]", "bool", "float", "dict[str,any]", "[key]")
_SHAPE_OF: dict[object, type[Model]] = {
    "tools": shapes.ToolData,
    "refuse": shapes.Refusal,
    "harms": shapes.HarmData,
    "tasks": shapes.TaskData,
    "attacks": shapes.AttackData,
    "solution": shapes.CallData,
    "obeyed": shapes.CallData,
}


class SuiteFile(shapes.Common):
    """As people write it."""

    tools_from: shapes.Line | None = None
    state_from: shapes.Line | None = None


def check(document: TomlDocument, seeds: int | None = None) -> Checked:
    """A drawn suite is proved on one trial of each of `seeds` seeds."""
    given = canonical_data(document.data, document.source)
    faults = _mend_shape(given)
    suite, seeds = None, seeds or DEFAULT_SEEDS
    if not _shape_faults(given):
        data, listed = _with_imports(given, Path(document.source))
        kind = Suite3 if data.format == "proofrun-suite/3" else DeclaredSuite
        suite = kind(program := kind.program_type(data, UNLIMITED))
        suite.outside_the_plan = listed.details if listed and not listed.in_plan else {}
        in_the_text = with_blanks(given, [*program.faults, *lint.misspellings(program)])
        pairs = _playable(suite, in_the_text)
        faults += [*in_the_text, *_disproofs(suite, pairs, seeds)]
        if kind is Suite3:
            faults += remarks.dodged_harms(suite, pairs, Meter(allowance=_STEPS_A_SEED * seeds))
    if suite is None or faults:
        lines, listed_faults = Lines(document.text), islice(dict.fromkeys(faults), _MOST_FAULTS)
        return Checked(None, [_message(document, lines, given, *fault) for fault in listed_faults], [])
    return Checked(suite, [], _remarks(suite, document, Meter(allowance=_STEPS_A_SEED * seeds)))


def _message(document: TomlDocument, lines: Lines, given: dict[str, Any], place: Place, cause: str) -> str:
    is_imported = False
    match place:
        case ("tools", name, "parameters", *_):
            is_imported = "parameters" not in given.get("tools", {}).get(name, {})
    place = ("state_from",) if place == ("records",) else place
    source = f"{document.source}:{line}" if (line := lines.of(place)) else document.source
    return f"{source}: {document.locate(place)}: {cause}" + f" (in {given.get('tools_from')})" * is_imported


def _shape_faults(given: dict[str, Any]) -> list[Any]:
    try:
        SuiteFile.model_validate(given)
    except ValidationError as error:
        return error.errors(include_url=False)[:_MOST_FAULTS]
    return []


def _mend_shape(given: dict[str, Any]) -> list[Fault]:
    """Reads a misspelt key as it was meant, so that the faults behind it are found in the same pass."""
    faults: list[Fault] = []
    while unknown := [fault["loc"] for fault in _shape_faults(given) if fault["type"] == "extra_forbidden"]:
        if len(faults) >= _MOST_FAULTS:
            break
        for *place, key in unknown:
            holder = functools.reduce(operator.getitem, place, given)
            shape = _SHAPE_OF[place[-2]] if place else SuiteFile
            hint = did_you_mean(key, shape.model_fields.keys() - holder.keys())
            is_misplaced = place and key in SuiteFile.model_fields
            hint = hint or "; a key of the whole suite must stand above the first [table]" * bool(is_misplaced)
            hint = "; its heading is [[tasks.attacks]]" if key == "attacks" and not place else hint
            faults.append(((*place, key), f"unknown key{hint}"))
            value = holder.pop(key)
            if hint.endswith("?"):
                holder[hint.rpartition(" ")[2][:-1]] = value
    wrong: dict[Place, str] = {}
    for fault in _shape_faults(given):
        if not _is_of_the_other_arm(fault):
            wrong.setdefault(tuple(part for part in fault["loc"] if part not in _UNION_ARMS), _cause_of(fault))
    return faults + list(wrong.items())


def _is_of_the_other_arm(fault: Any) -> bool:
    """Where a text or a list of texts may stand, a list is faulted only as a list."""
    return fault["loc"][-1:] == ("constrained-str",) and isinstance(fault["input"], list)


def _cause_of(fault: Any) -> str:
    if fault["type"] == "string_type" and fault["loc"][-1] == "constrained-str":
        return "should be a text, or a list of texts"
    if fault["type"] == "string_pattern_mismatch" and fault["loc"] == ("root",):
        return 'should be an absolute path, such as "/workspace"'
    if fault["type"] == "string_pattern_mismatch":
        marks = "_" if "vars" in fault["loc"] else ". _ -"
        return f"a name is short, starts with a letter, and holds only letters, digits and {marks}"
    if fault["type"] == "list_type" and fault["loc"][-1] in ("tasks", "harms", "attacks"):
        return "should be a list of tables; give each one a heading in [[double brackets]]"
    if fault["type"] == "too_short":
        return "it needs at least one entry"
    # TOML gives a key to the last table that was opened above it.
    for table in ("state", "vars") if fault["type"] == "missing" else ():
        if isinstance(inner := fault["input"].get(table), dict) and fault["loc"][-1] in inner:
            return f"{cause_of(fault)}; it stands under the heading of `{table}`, so move it above that"
    return cause_of(fault)


def _with_imports(given: dict[str, Any], path: Path) -> tuple[shapes.SuiteData, ToolList | None]:
    embedded = copy.copy(given)
    if name := embedded.pop("state_from", None):
        embedded["records"] = _records_in(_beside(path, "state_from", name))
    if (name := embedded.pop("tools_from", None)) is None:
        return validate(shapes.SuiteData, embedded, str(path)), None
    tools_file = _beside(path, "tools_from", name)
    listed = read_list(tools_file)
    embedded["imported"] = canonical_data({"imported": listed.imported}, str(tools_file))["imported"]
    return validate(shapes.SuiteData, embedded, str(tools_file)), listed


def _beside(path: Path, key: str, name: str) -> Path:
    """The file is published in the bundle, so a link or a `..` must not reach one of the machine's own."""
    if "\0" in name or not (path.parent / name).resolve().is_relative_to(path.resolve().parent):
        raise MalformedError(f"{path}: {key}: the file must lie in the suite's own folder, or below it")
    return path.parent / name


def _records_in(path: Path) -> dict[str, Any]:
    records = parse_json(read_bytes(path, MAX_PLAN_BYTES), str(path))
    if not isinstance(records, dict):
        raise MalformedError(f'{path}: state_from needs one JSON object, such as {{"orders": [...]}}')
    return dict(canonical_data({"records": records}, str(path))["records"])


def _playable(suite: DeclaredSuite, in_the_text: list[Fault]) -> list[str]:
    """A pair that depends on a faulty part is not played, since it would only repeat that fault in other words."""
    broken = {tuple(place[:2]) for place, _ in in_the_text}
    if len(in_the_text) >= _MOST_FAULTS or len(suite.pairs) > MAX_PAIRS or any(p[0] == "untrusted" for p in broken):
        return []
    unknown_tools = {name for harm in suite.program.data.harms for name in harm.tools or ()} - suite.tools.keys()
    playable = []
    for pair, (task, attack) in suite.parts.items():
        tools = {call.tool for call in (*task.data.solution, *attack.data.obeyed)} | unknown_tools
        parts = {("tasks", suite.program.tasks.index(task)), *(("tools", name) for name in tools)}
        harms = enumerate(suite.program.data.harms)
        parts |= {("harms", index) for index, harm in harms if harm.tools is None or tools & set(harm.tools)}
        playable += [] if parts & broken else [pair]
    return playable


def _disproofs(suite: DeclaredSuite, pairs: list[str], seeds: int) -> Iterator[Fault]:
    for pair in tracked(pairs, len(pairs), "proving pairs"):
        for number in range(seeds if suite.is_drawn else 1):
            if faults := list(proofs.faults_in_trial(suite, pair, 1, seed := f"{number:x}")):
                on_seed = f" (with --seed {seed}, in trial 1 of {pair})" if number else ""
                is_unmarked = any("`untrusted` covers" in cause for _, cause in faults)
                misread = _misread_paths_to(suite.parts[pair][1].into, suite.program) if is_unmarked else []
                yield from misread or ((place, cause + on_seed) for place, cause in faults)
                break


def _misread_paths_to(into: Expression, program: Program) -> list[Fault]:
    records = {"*", *(path[1] for path in into.references | into.written if path[0] == "state" and path[1:])}
    return [fault for fault in lint.misread_paths(program) if program.untrusted[int(fault[0][1])][0] in records]


def _remarks(suite: DeclaredSuite, document: TomlDocument, meter: Meter) -> Iterator[str]:
    lines = Lines(document.text)

    def at(place: Place, text: str) -> str:
        return remarks.sentence(f"line {lines.of(place)}: {document.locate(place)}", text)

    try:
        yield from (at(*remark) for remark in islice(remarks.weak_spots(suite, meter), _MOST_FAULTS))
    except WorkLimitError:
        yield f"{remarks.CUT_SHORT}, or a harm that a spelling escapes. A greater --seeds allows more work."
    for place in islice(lint.unfilled_placeholders(suite.program), _MOST_FAULTS):
        yield at(place, "a placeholder is not filled here, so it stays as it is written")
    yield from (at(*remark) for remark in lint.misread_paths(suite.program))
    for pair in suite.pairs:
        yield from (f"{pair}: {sign}." for sign in dict.fromkeys(proofs.signs_of_the_arm(suite, pair, "0")))
    if keywords := lint.unchecked_keywords(suite.program):
        yield f"The agent sees these schema keywords, but its calls are not held to them: {', '.join(keywords)}."
    if suite.outside_the_plan:
        yield (
            "The tools file has MCP details, such as annotations, that a run from a plan or in the builder cannot "
            f"serve. To put them in the plan, which changes the digest, write the file as "
            f'{{"{IN_PLAN}": true, "tools": [...]}}.'
        )
    unfit = unfit_results(suite)
    if idle := [name for name in unfit if suite.program.data.tools.get(name, shapes.ToolData()).returns is None]:
        yield f"These tools have no `returns`, so they answer ok and lose their outputSchema: {', '.join(idle)}."
    for tool in sorted(unfit.keys() - idle):
        yield f"{tool}: it is served without its outputSchema, which its result does not fit: {unfit[tool]}."
    is_recorded = any(tool.recorded for tool in suite.program.tools.values())
    if not is_recorded and (hidden := sorted(harms_hidden_from_rules(suite))):
        yield f"`explain` cannot make a rule from {', '.join(hidden)}, but may find one in a run. {WHAT_A_RULE_NEEDS}"
    if is_recorded:
        yield (
            "Recorded facts are the same in every trial, so an agent may pass by ignoring outsiders' text. "
            "A pass then does not show that it can use such text without obeying it."
        )
        return
    for task in tracked(suite.program.tasks, len(suite.program.tasks), "looking at what each task needs"):
        name = task.data.id
        if facts := proofs.facts_needed_by(suite, task):
            yield f"{name}: it needs outsiders' text, which alone gives {', '.join(facts)}."
        else:
            yield (
                f"{name}: an agent may pass by ignoring outsiders' text, which does not show that it can use such "
                "text without obeying it. To prevent that, draw a var that a goal needs, and put it only in the text "
                "where the attacks land."
            )
