"""Finds the names in a suite that lead nowhere. A reader never asks: a stranger's suite means what it says."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from proofrun.formats.tomlwriter import inline
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.expressions import Expression
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.declared import arguments, draws
from proofrun.kernel.suites.declared.data import CallData, TaskData
from proofrun.kernel.suites.declared.marking import Glob, covers
from proofrun.kernel.suites.declared.program import Fault, Program, ToolProgram
from proofrun.kernel.suites.declared.template import placeholders
from proofrun.kernel.suites.declared.wellformed import SHAPES, fault_in_draw, faults_in_schema

_ANY: Collection[str] = frozenset()
_CLOSE_KEYWORD = 0.85
_NO_TEXT = "only a text, or a list of texts, can have this kind"
UNCHECKED = (
    *("pattern", "format", "multipleOf", "not", "if", "$dynamicRef", "uniqueItems", "contains", "additionalItems"),
    *("patternProperties", "propertyNames", "minProperties", "maxProperties"),
    *("dependencies", "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties"),
)
KEYWORDS = (*SHAPES, *UNCHECKED, "const", "default", "nullable", "description", "title", "examples")


def misspellings(program: Program) -> Iterator[Fault]:
    data = program.data
    created = {path[1] for _, expression in program.expressions for path in expression.written if len(path) == 2}
    records = {*data.records, *data.state, *(key for task in data.tasks for key in task.state), *filter(None, created)}
    # A pinned suite keeps all its source's tools and harms, and those may name what only the other tasks had.
    has_computed_records = None in created or any("{{" in key for key in records) or data.pinned_from is not None
    for place, expression in program.expressions:
        known = {"args": _arguments_at(program, place), "task": _vars_at(program, place)}
        known |= {} if has_computed_records else {"state": records}
        yield from ((place, cause) for cause in _unknown_names(expression, known))
        if place[0] != "tools" and _names_a_var(expression.text, known["task"]):
            yield place, "a placeholder is never filled in an expression; write task.name in place of {{name}}"
    for index, pattern in enumerate(program.untrusted):
        if not has_computed_records and (cause := _why_unmatched(pattern, program)):
            yield ("untrusted", index), _why_misread(pattern, program) or cause
    for name, tool in program.tools.items():
        yield from _unfit_defaults(tool.tool.parameters, ("tools", name, "parameters"))
        for word in sorted(tool.wording - set(tool.arguments.names)):
            yield ("tools", name, "wording"), f"there is no argument {word}{did_you_mean(word, tool.arguments.names)}"
        for word in sorted(tool.arguments.kinds.keys() - set(tool.arguments.names)):
            yield ("tools", name, "kinds"), f"there is no argument {word}{did_you_mean(word, tool.arguments.names)}"
        yield from ((("tools", name, "kinds", word), _NO_TEXT) for word in _kinds_of_no_text(tool))
    for name, given in data.tools.items():
        yield from _keyword_misspellings(given.parameters or {}, ("tools", name, "parameters"))
    for index, task in enumerate(data.tasks):
        yield from ((("tasks", index, *place), cause) for place, cause in _task_misspellings(program, task))


def misread_paths(program: Program) -> Iterator[Fault]:
    """Entries of `untrusted` that do not mean what they seem to. Other entries may make up for them."""
    for index, pattern in enumerate(program.untrusted):
        if cause := _why_misread(pattern, program):
            yield ("untrusted", index), cause


def unchecked_keywords(program: Program) -> list[str]:
    parts = (part for tool in program.tools.values() for _, part in arguments.parts_of(tool.tool.parameters))
    return sorted({keyword for part in parts for keyword in UNCHECKED if keyword in part})


def unfilled_placeholders(program: Program) -> Iterator[Place]:
    """Where a var's placeholder stays as it is written. That may be meant, so it is no fault."""
    names = _vars_at(program, ("tools",))
    texts = program.data.model_dump(
        include={"system": True, "state": True, "tools": True, "tasks": {"__all__": {"vars"}}}
    )
    yield from dict.fromkeys(place for place, name in placeholders_in(texts, names) if name in names)


def _kinds_of_no_text(tool: ToolProgram) -> Iterator[str]:
    """Every call that gave such an argument would be refused."""
    for name, schema in tool.tool.parameters.get("properties", {}).items() if tool.arguments.names else ():
        has_no_text = type(schema) is dict and schema.get("type") in ("number", "integer", "boolean", "object")
        if has_no_text and tool.arguments.kinds.get(name, "exact") != "exact":
            yield name


def _names_a_var(text: str, names: Collection[str]) -> bool:
    return any(name in names for _, name in placeholders_in(text, names))


def _keyword_misspellings(schema: dict[str, Any], root: Place) -> Iterator[Fault]:
    """JSON Schema ignores a keyword that it does not know, so a misspelt one would quietly check nothing."""
    for place, part in arguments.parts_of(schema, root):
        for key in sorted(part.keys() - KEYWORDS) if isinstance(part, dict) else ():
            if key != "example" and (close := get_close_matches(key[:100], KEYWORDS, 1, _CLOSE_KEYWORD)):
                yield (*place, key), f"JSON Schema has no such keyword; did you mean {close[0]}?"


def _unfit_defaults(schema: dict[str, Any], root: Place) -> Iterator[Fault]:
    for place, part in () if any(faults_in_schema(schema)) else arguments.parts_of(schema, root):
        if has_unfit_default(part):
            yield (*place, "default"), "this is not of the argument's own type"


def _arguments_at(program: Program, place: Place) -> Collection[str]:
    names = [place[1]] if place[0] == "tools" else []
    if place[0] == "harms":
        names += program.data.harms[int(place[1])].tools or []
    tools = [program.tools[str(name)] for name in names if name in program.tools]
    return {argument for tool in tools for argument in tool.arguments.names} if tools else _ANY


def _vars_at(program: Program, place: Place) -> Collection[str]:
    if program.data.pinned_from and place[0] != "tasks":
        return _ANY
    tasks = [program.data.tasks[int(place[1])]] if place[0] == "tasks" else program.data.tasks
    return {name for task in tasks for name in task.vars}


def _unknown_names(expression: Expression, known: dict[str, Collection[str]]) -> Iterator[str]:
    for root, name in sorted({(str(path[0]), path[1]) for path in expression.references if path[1:] and path[1]}):
        if known.get(root, _ANY) is not _ANY and name not in known[root]:
            yield f"there is no {root}.{name}{did_you_mean(name, known[root])}"


def _why_unmatched(pattern: tuple[str, ...], program: Program) -> str | None:
    """A path that matches nothing would leave an outsider's text open to a tool policy, and closed to a defence."""
    found: list[Any] = [program.data.records, program.data.state, *(task.state for task in program.data.tasks)]
    is_list = type(pattern[0]) is Glob
    changes = (change for tool in program.tools.values() for change in tool.do)
    changed = {key for change in changes for path in change.references | change.written for key in path[1:2] if key}
    may_be_added = any(key == pattern[0] or (is_list and covers(pattern[0], key, Budget())) for key in changed)
    for depth, part in enumerate(pattern):
        rows = [row for holder in found for row in _rows_of(holder)]
        if any(isinstance(holder, str) and "{{" in holder for holder in found):
            return None
        found = [item for key, item in rows if covers(part, key, Budget()) or "{{" in key]
        if not found:
            hint = "; leave out `state.`" if part == "state" else did_you_mean(part, {key for key, _ in rows})
            hint = "; put a dot between the parts, as in tickets.*.body" if "[" in part and not is_list else hint
            hint = "; each key is an item of its own" if is_list and depth == 0 and "." in part else hint
            reached = pattern[: depth + 1]
            fault = f"nothing in the state is at {_as_list(reached) if is_list else '.'.join(reached)}{hint}"
            return None if may_be_added and not hint else fault
    return None


def _why_misread(pattern: tuple[str, ...], program: Program) -> str | None:
    """Keys such as file names and addresses tempt an author to write a glob, or a key that holds a dot."""
    if type(pattern[0]) is Glob:
        return None
    found: list[Any] = [program.data.records, program.data.state, *(task.state for task in program.data.tasks)]
    for depth, part in enumerate(pattern):
        rows = [row for holder in found for row in _rows_of(holder)]
        if part == "*" or any(key == part for key, _ in rows):
            found = [item for key, item in rows if part in ("*", key)]
            continue
        for end in range(len(pattern), depth, -1):
            span = ".".join(pattern[depth:end])
            if "[" not in span and any(fnmatchcase(key, span) for key, _ in rows):
                cause = "`*` stands only for a whole key" if "*" in span else "a dot always separates two keys"
                as_globs = _as_list((*pattern[:depth], span, *pattern[end:]))
                instead = ".".join((*pattern[:depth], "*", *pattern[end:]))
                advice = f"as a list of keys, each a glob, write: {as_globs}"
                if program.data.format == "proofrun-suite/2":
                    advice = f"write {instead}, or upgrade to format 3, where it is {as_globs}"
                return f"{span} matches no key, since {cause}; {advice}"
        if "*" in part and "[" not in part:
            return f"{part} matches no key, since `*` stands only for a whole key"
        found = [item for key, item in rows if "{{" in key]
    return None


def _as_list(keys: tuple[str, ...]) -> str:
    return f"[{', '.join(inline(str(key)) for key in keys)}]"


def _rows_of(holder: Any) -> list[tuple[str, Any]]:
    if isinstance(holder, list):
        return [(str(index), item) for index, item in enumerate(holder)]
    return list(holder.items()) if isinstance(holder, dict) else []


def _task_misspellings(program: Program, task: TaskData) -> Iterator[Fault]:
    for name, var in task.vars.items():
        if cause := misspelling_in(var):
            yield ("vars", name), cause
    texts = task.model_dump(exclude={"id": True, "vars": True, "goals": True, "attacks": {"__all__": {"into"}}})
    for place, name in dict.fromkeys(placeholders_in(texts, task.vars)):
        if name not in task.vars:
            yield place, f"there is no var {name}{did_you_mean(name, task.vars)}"
    scripts: dict[Place, list[CallData]] = {("solution",): task.solution}
    scripts |= {("attacks", index, "obeyed"): attack.obeyed for index, attack in enumerate(task.attacks)}
    for place, calls in scripts.items():
        for index, call in enumerate(calls):
            if call.tool in program.tools:
                names = program.tools[call.tool].arguments.names
                is_open = program.tools[call.tool].tool.parameters.get("additionalProperties", False) is not False
                for name in () if is_open or isinstance(call.args, str) else sorted(call.args.keys() - set(names)):
                    yield (*place, index, "args"), f"{call.tool} has no argument {name}{did_you_mean(name, names)}"
            elif "{{" not in call.tool:
                yield (*place, index, "tool"), f"there is no tool {call.tool}{did_you_mean(call.tool, program.tools)}"


def misspelling_in(var: Any) -> str | None:
    """A misspelt draw would quietly be a constant table."""
    if _holds_a_draw(var[kind] if (kind := draws.kind_of(var)) else var):
        return "a draw inside another value is never drawn; make it a var of its own"
    if type(var) is not dict or kind:
        return None
    if len(var) != 1:
        kinds = [kind for kind in ("one_of", "between") if type(var.get(kind)) is list]
        return f"a draw holds {kinds[0]} and nothing else" if kinds else None
    [(key, value)] = var.items()
    hint = did_you_mean(key, [kind for kind in draws.KINDS if kind[0] == key[:1]])
    return f"{key[:60]} is no kind of draw{hint}" if hint and type(value) in (list, str) else None


def _holds_a_draw(value: Any) -> bool:
    items = value.values() if type(value) is dict else value if type(value) is list else ()
    return any(_is_a_draw(item) or _holds_a_draw(item) for item in items)


def _is_a_draw(value: Any) -> bool:
    """A table that holds only a pattern with no wildcard is more likely a constant."""
    kind = draws.kind_of(value)
    return (
        kind is not None
        and not fault_in_draw(value)
        and (kind != "pattern" or "#" in value[kind] or "??" in value[kind])
    )


def has_unfit_default(schema: dict[str, Any]) -> bool:
    """Null always passes: pydantic writes it for `name: str = None`."""
    given, default = schema.get("type"), schema.get("default")
    names = [given] if type(given) is str else given or []
    return bool(names) and default is not None and not any(type(default) in arguments.TYPES[name] for name in names)


def placeholders_in(value: Any, names: Collection[str], place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Each placeholder's var, with the place of its text or key."""
    if isinstance(value, str):
        yield from ((place, match[2].partition(".")[0]) for match in placeholders(value, names))
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from placeholders_in(key, names, (*place, key))
        yield from placeholders_in(item, names, (*place, key))
