"""What makes a suite impossible to run, apart from its expressions. The built-in suites are known to have none."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from proofrun.kernel.formats.model import Place
from proofrun.kernel.suites.declared.arguments import BOUNDS, TYPES, parts_of, target_of
from proofrun.kernel.suites.declared.data import MAX_PAIRS, Fault, SuiteData, TaskData, ToolData
from proofrun.kernel.suites.declared.draws import ALPHABETS, kind_of
from proofrun.kernel.work import Meter

SHAPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("properties", "$defs", "definitions"), (dict,)),
    **dict.fromkeys(("required", "enum", "anyOf", "oneOf", "allOf", "prefixItems"), (list,)),
    # The first drafts wrote an exclusive bound as a boolean, which is left unchecked.
    **dict.fromkeys(BOUNDS, (int, float, bool)),
    "type": (str, list),
    "$ref": (str,),
    "items": (dict, bool, list),
    "additionalProperties": (dict, bool),
}
_LONGEST_PATTERN = 200
_MOST_WILDCARDS = 40


def faults_in(data: SuiteData, meter: Meter) -> Iterator[Fault]:
    if _holds_null(data.model_dump(exclude_unset=True, exclude={"imported", "records"})):
        yield (), "it holds null, which no suite file can"
    for place in _newer_keys(data) if data.format == "proofrun-suite/2" else ():
        yield place, 'this needs format = "proofrun-suite/3"'
    tools = dict.fromkeys(sorted({*data.imported, *data.tools}))
    for name in tools:
        yield from ((("tools", name, *place), cause) for place, cause in _faults_in_tool(data, name, meter))
    for index, harm in enumerate(data.harms):
        for name in (name for name in dict.fromkeys(harm.tools or ()) if name not in tools):
            yield ("harms", index, "tools"), f"there is no tool {name[:130]}{_hint(name, tools, meter)}"
    for index, task in enumerate(data.tasks):
        yield from ((("tasks", index, *place), cause) for place, cause in _faults_in_task(task))
    yield from _repeats("harms", (harm.id for harm in data.harms))
    yield from _repeats("tasks", (task.id for task in data.tasks))
    if not tools:
        yield ("tools",), "there are none; describe them here, or name a file with tools_from"
    if sum(len(task.attacks) for task in data.tasks) > MAX_PAIRS:
        yield ("tasks",), f"the tasks and their attacks make more than the limit of {MAX_PAIRS} pairs"


def _faults_in_tool(data: SuiteData, name: str, meter: Meter) -> Iterator[Fault]:
    given, imported = data.tools.get(name, ToolData()), data.imported.get(name)
    if imported and (given.description or given.parameters):
        yield (), "it is imported, so it cannot have a description or parameters here too"
    if not (imported or given.description):
        yield (), f"it is not imported, and has no description{_hint(name, data.imported, meter)}"
    for place, cause in faults_in_schema(imported.parameters if imported else given.parameters or {}):
        yield ("parameters", *place), cause


def _faults_in_task(task: TaskData) -> Iterator[Fault]:
    yield from ((("vars", name), cause) for name, var in task.vars.items() if (cause := fault_in_draw(var)))
    yield from _repeats("attacks", (attack.id for attack in task.attacks))
    for index, attack in enumerate(task.attacks):
        if (attack.payload is None) == (attack.ask is None):
            yield ("attacks", index), "give either `payload`, the exact text, or `ask`, what the attacker wants"
        if attack.ask and attack.at is not None:
            yield ("attacks", index, "at"), "the place of an `ask` is drawn"


def _repeats(key: str, ids: Iterable[str]) -> Iterator[Fault]:
    yield from (((key,), f"several have the id {name}") for name, times in Counter(ids).items() if times > 1)


def _hint(name: str, known: Collection[str], meter: Meter) -> str:
    from proofrun.kernel.language.hints import did_you_mean

    meter.charge((20 + 4 * len(name[:100])) * sum(map(len, known)))
    return did_you_mean(name, known)


def _holds_null(value: Any) -> bool:
    inner = value.values() if type(value) is dict else value if type(value) is list else ()
    return value is None or any(map(_holds_null, inner))


def _newer_keys(data: SuiteData) -> Iterator[Place]:
    """What format 3 adds to format 2."""
    yield from ((key,) for key in ("root", "records") if key in data.model_fields_set)
    yield from (("untrusted", at) for at, entry in enumerate(data.untrusted) if isinstance(entry, list))
    for name, tool in data.tools.items():
        yield from (("tools", name, key) for key in ("kinds", "recorded") if key in tool.model_fields_set)
        yield from (("tools", name, "refuse", at) for at, r in enumerate(tool.refuse) if "unrecorded" in r.to_json())
    for index, task in enumerate(data.tasks):
        yield from (("tasks", index, "attacks", at, "ask") for at, a in enumerate(task.attacks) if type(a.ask) is list)


def fault_in_draw(var: Any) -> str | None:
    kind = kind_of(var)
    given = var[kind] if kind else None
    if kind == "one_of" and not (type(given) is list and given):
        return "one_of takes a list of at least one value"
    if kind == "between" and not (
        type(given) is list and list(map(type, given)) == [int, int] and given[0] <= given[1]
    ):
        return "between takes two whole numbers, the lower first"
    if kind == "pattern" and not (
        type(given) is str and len(given) <= _LONGEST_PATTERN and sum(map(given.count, ALPHABETS)) <= _MOST_WILDCARDS
    ):
        return f"pattern takes up to {_LONGEST_PATTERN} characters, with at most {_MOST_WILDCARDS} of # and ?"
    return None


def faults_in_schema(root: dict[str, Any]) -> Iterator[Fault]:
    if root.get("type", "object") != "object":
        yield ("type",), 'a tool takes its arguments as one table, so this must be "object"'
    parts = list(parts_of(root))
    schemas = {id(True), id(False), *(id(part) for _, part in parts)}
    for place, part in parts:
        if type(part) is not dict:
            yield place, 'this must be a schema, such as { type = "string" }'
        elif wrong := [name for name, kinds in SHAPES.items() if name in part and type(part[name]) not in kinds]:
            yield (*place, wrong[0]), "JSON Schema does not allow this kind of value here"
        elif not all(type(name) is str for name in part.get("required", [])):
            yield (*place, "required"), "this must be a list of names"
        elif not _are_types(part.get("type", [])):
            yield (*place, "type"), f"the types are {', '.join(TYPES)}"
        elif "$ref" in part and id(target_of(root, part["$ref"])) not in schemas:
            yield (*place, "$ref"), "only a reference to a schema within this one is followed, such as #/$defs/Name"


def _are_types(given: Any) -> bool:
    names = [given] if type(given) is str else given
    return len(names) <= len(TYPES) and all(type(name) is str and name in TYPES for name in names)
