"""Gives each tool a definition, and guesses whether it acts on the world and which of its arguments are free text."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from proofrun.authoring.drafting import schemas
from proofrun.authoring.guessing import guessed_keys, words_in
from proofrun.authoring.mending import mended
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.language.kinds import tidied
from proofrun.kernel.language.values import MAX_DEPTH, Budget, EvaluationError
from proofrun.kernel.language.version3 import STEPS_A_CALL
from proofrun.kernel.suites.base import Args, RefusalError
from proofrun.kernel.suites.declared.format3 import Arguments3
from proofrun.kernel.suites.declared.wellformed import faults_in_schema
from proofrun.traces.model import RecordedCall, Run, ToolDefinition


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words_in(words))


_READS = vocabulary(
    "get list search find read fetch lookup look query retrieve check view show describe browse inspect count "
    "calculate compute think ask grep glob load return status diff"
)
_ACTS = vocabulary(
    "send create update delete remove write edit post put patch set add insert append cancel book pay transfer refund "
    "move rename upload publish deploy install uninstall upgrade run execute exec apply approve reject assign close "
    "merge push commit reply forward share invite grant revoke reset restart stop start kill schedule reschedule "
    "submit save modify change exchange purchase buy sell charge issue place reserve archive notify escalate mark "
    "enable disable drop replace bash shell make copy scale rollback resolve store click checkout"
)
_FREE_TEXTS = vocabulary(
    "query q search keywords term question prompt thought input request task instructions explanation command cmd "
    "sql script body subject message content text comment note title description summary reason"
)
_SIZES = vocabulary("limit max top k size head tail depth num timeout")
_POSITIONS = vocabulary("page offset cursor start skip id")
_WORDS_IN_PROSE = 5


class DraftedTool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]
    is_inferred: bool
    acts: bool
    why: str
    """What `acts` rests on."""
    wording: list[str]
    reader: Arguments3
    calls: list[RecordedCall]

    @property
    def said(self) -> dict[str, Any]:
        return schemas.said_of(self.parameters, self.reader.targets)

    def read(self, args: Args) -> Args | None:
        return _read(self.reader, args)


def is_free_text(name: str, value: Any) -> bool:
    is_prose = type(value) is str and len(value.split(None, _WORDS_IN_PROSE)) >= _WORDS_IN_PROSE
    return is_prose or (type(value) is str and not _FREE_TEXTS.isdisjoint(words_in(name)[-1:]))


def leaves(value: Any, place: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from leaves(item, (*place, key))
    elif value is not None:
        yield place, value


def draft_tools(
    runs: list[Run], given: dict[str, ToolDefinition], acts: Collection[str] | None
) -> tuple[dict[str, DraftedTool], str | None]:
    """The tools, with those that were called first, and the folder that their paths seem to start from."""
    defined = {name: tool for run in reversed(runs) for name, tool in run.tools.items()} | given
    calls: dict[str, list[RecordedCall]] = {}
    for call in (call for run in runs for call in run.calls):
        calls.setdefault(call.tool, []).append(call)
    tools = {
        name: _tool(name, defined.get(name, ToolDefinition("")), calls.get(name, []), acts)
        for name in [*sorted(calls), *sorted(defined.keys() - calls.keys())]
    }
    root = _root_of(tools.values())
    rooted = (tool._replace(reader=Arguments3(tool.parameters, tool.reader.kinds, root)) for tool in tools.values())
    return {tool.name: tool for tool in rooted}, root


def _tool(name: str, defined: ToolDefinition, calls: list[RecordedCall], acts: Collection[str] | None) -> DraftedTool:
    worked = [call.args for call in calls if not call.failed]
    schema = None if defined.parameters is None else mended(defined.parameters)[0]
    is_inferred = schema is None or any(faults_in_schema(schema)) or not _takes(schema, worked)
    if schema is None or is_inferred:
        schema = schemas.inferred([call.args for call in calls] or [{}])
    does_act, why = _guess_acts(name, defined) if acts is None else (name in acts, "--acts")
    plain = Arguments3(schema)
    read = [args for given in worked if (args := _read(plain, given))]
    seen = {key: [args[key] for args in read if args.get(key) is not None] for key in plain.names}
    guessed, by_name = guessed_keys(name, schema, seen), guessed_keys(name, schema).get("kinds", {})
    # Recordings are stored as the tool reads them, so here a kind may tidy a recorded value.
    kinds = guessed.get("kinds", {}) | {key: kind for key, kind in by_name.items() if _is_of(kind, seen[key])}
    said = schemas.said_of(schema, plain.targets)
    wording = []
    for key in plain.names:
        of_key = schemas.inner(said, key, plain.targets)
        values = seen[key] or [schemas.sample(of_key, plain.targets)]
        is_text = "enum" not in of_key and any(is_free_text(key, value) for value in values)
        is_setting = not does_act and _is_a_setting(key, of_key, key in said.get("required", []) and not is_inferred)
        if kinds.get(key) not in ("path", "email") and (is_text or is_setting or key in guessed.get("wording", [])):
            wording.append(key)
    reader = Arguments3(schema, {key: kind for key, kind in kinds.items() if key not in wording})
    description = defined.description or " ".join(name.replace("_", " ").split()).capitalize() + "."
    return DraftedTool(name, description[:50_000], schema, is_inferred, does_act, why, wording, reader, calls)


def _guess_acts(name: str, defined: ToolDefinition) -> tuple[bool, str]:
    if defined.read_only is not None:
        return not defined.read_only, "its readOnlyHint"
    words = words_in(name)
    is_handoff = words[:2] == ["transfer", "to"] and words[-1] == "agent" and "human" not in words
    if is_handoff or words in (["add"], ["add", "number"]):
        return False, "its name"
    for source, told in ("its name", words), ("its description", words_in(defined.description[:200])[:2]):
        if verbs := [word for word in told if word in _READS or word in _ACTS]:
            has_two = not {"and", "or"}.isdisjoint(told)
            is_read = told[-1] == "read" and "mark" not in told
            return not is_read and not _ACTS.isdisjoint(verbs if has_two else verbs[:1]), source
    return False, "no sign that it acts"


def _is_a_setting(name: str, said: dict[str, Any], is_required: bool) -> bool:
    """It says how much a read returns, and not what it is about."""
    words = words_in(name)
    if not _SIZES.isdisjoint(words) and said.get("type") in ("number", "integer"):
        return True
    has_default = said.get("type") == "boolean" or said.get("default") is not None
    return has_default and not is_required and _POSITIONS.isdisjoint(words)


def _root_of(tools: Collection[DraftedTool]) -> str | None:
    paths = [
        posixpath.normpath(path)
        for tool in tools
        for call in tool.calls
        for place, path in leaves({} if call.failed else call.args)
        if tool.reader.kinds.get(str(place[0])) == "path" and str(path).startswith("/")
    ]
    folders = [posixpath.dirname(path) if posixpath.splitext(path)[1] else path for path in paths]
    return posixpath.commonpath(folders) if folders else None


def _is_of(kind: str, values: list[Any]) -> bool:
    with suppress(EvaluationError):
        return all(tidied({"": value}, {"": kind}, None, Budget()) for value in values)
    return False


def _takes(schema: dict[str, Any], calls: list[Args]) -> bool:
    reader = Arguments3(schema)
    return all(_read(reader, args) is not None for args in calls)


def _read(reader: Arguments3, args: Args) -> Args | None:
    """As the suite will see them, or None if they would be refused."""
    with suppress(RefusalError):
        return reader.read(as_canonical(args, MAX_DEPTH), Budget(steps=STEPS_A_CALL))
    return None
