"""Guesses what an argument is from its name, its schema and any values that it was seen to take."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from proofrun.kernel.language.kinds import tidied
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.suites.declared import arguments
from proofrun.kernel.suites.declared.wellformed import faults_in_schema

_PATHS = {"path", "filepath", "file", "filename", "dir", "directory", "folder", "cwd"}
_ENDS_OF_A_MOVE = {"source", "src", "destination", "dest", "dst", "target"}
_RECIPIENTS = {"to", "cc", "bcc", "from", "recipient", "sender", "address"}
_WORDINGS = {
    *("body", "subject", "message", "content", "text", "comment", "note"),
    *("title", "description", "summary", "reason"),
}
_ADDRESS = re.compile(r"[^@\s/]+@[^@\s/]+")
_ROOTED = re.compile(r"\.{0,2}/[^\n]*")


def guessed_keys(
    tool: str, parameters: dict[str, Any], seen: Mapping[str, Collection[Any]] | None = None, root: str | None = None
) -> dict[str, Any]:
    """A tool's `kinds` and `wording`, where it seems to have any. `seen` gives some arguments' values.

    No kind is guessed that would change or refuse a value that was seen, so recorded calls play as they did.
    """
    kinds, wording = {}, []
    for name, schema in _text_arguments(parameters):
        values = (seen or {}).get(name, ())
        kind = _likely_kind(tool, name, schema, values)
        if kind and leaves_alone(kind, values, root):
            kinds[name] = kind
        elif _last_word(name) in _WORDINGS:
            wording.append(name)
    return {key: guess for key, guess in (("kinds", kinds), ("wording", wording)) if guess}


def _likely_kind(tool: str, name: str, schema: Any, values: Collection[Any] = ()) -> str | None:
    """Only values or a pattern can show an id's case."""
    word, of_tool, texts = _last_word(name), words_in(tool), [text for text in _items(values) if type(text) is str]
    said = schema if type(schema) is dict else {}
    if word in _WORDINGS:
        return None
    is_mailed = word in _RECIPIENTS and (word.endswith("cc") or any("mail" in part for part in of_tool))
    is_named_email = said.get("format") == "email" or word == "email" or is_mailed
    if all(map(_ADDRESS.fullmatch, texts)) and (texts or is_named_email):
        return "email"
    is_moved = word in _ENDS_OF_A_MOVE and not _PATHS.isdisjoint(of_tool)
    is_named_path = word in _PATHS or is_moved or words_in(name)[-2:] == ["file", "name"]
    if is_named_path or said.get("format") in ("path", "file-path") or (texts and all(map(_ROOTED.fullmatch, texts))):
        return "path"
    sample = "".join(texts) or re.sub(r"\\.", "", str(said.get("pattern", "")))
    if re.search(r"\s|://", sample):
        return None
    return "upper" if sample.isupper() else "lower" if sample.islower() else None


def leaves_alone(kind: str, values: Collection[Any], root: str | None) -> bool:
    try:
        return all(tidied({"": value}, {"": kind}, root, Budget())[""] == value for value in values)
    except EvaluationError:
        return False


def words_in(name: str) -> list[str]:
    """In lower case, and without a plural's s."""
    return [re.sub("(?<=ss)es$|(?<!s)s$", "", word.lower()) for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]


def _last_word(name: str) -> str:
    return "".join(words_in(name)[-1:])


def _items(values: Collection[Any]) -> list[Any]:
    return [item for value in values for item in (value if type(value) is list else [value]) if item != ""]


def _text_arguments(parameters: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those that take any text or a list of texts, each with all that its schemas say of that text."""
    if any(faults_in_schema(parameters)):
        return
    targets = arguments.Arguments(parameters).targets
    for holder in arguments.joined(parameters, targets):
        for name, schema in holder.get("properties", {}).items():
            parts = arguments.joined(schema, targets) if type(schema) is dict else []
            items = [part["items"] for part in parts if type(part.get("items")) is dict]
            parts += [part for item in items for part in arguments.joined(item, targets)]
            types = set(_items([part.get("type", []) for part in parts]))
            said = {keyword: value for part in parts for keyword, value in part.items()}
            if types - {"array", "null"} == {"string"} and not said.keys() & {"enum", "const"}:
                yield name, said
