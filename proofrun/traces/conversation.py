"""One request to a model and its reply, in the terms that every format shares."""

import json
from typing import Any, Literal, NamedTuple

from proofrun.errors import MalformedError
from proofrun.traces.model import ToolDefinition

_SPEAKERS: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
}


class Said(NamedTuple):
    speaker: Literal["system", "user", "assistant"]
    text: str


class Result(NamedTuple):
    id: str | None
    text: str | None
    failed: bool = False
    tool: str | None = None


class Call(NamedTuple):
    id: str | None
    tool: str
    args: Any
    observed: Result | None = None
    """What the tool's own span says, which may not be the bytes that the model got."""
    by_model: bool = True


Item = Said | Call | Result


class Exchange(NamedTuple):
    request: list[Item]
    reply: list[Item]
    tools: dict[str, ToolDefinition]
    id: str | None = None
    previous_id: str | None = None
    """The earlier exchange whose history the server kept, so that the request holds only what is new."""


def said(role: str, content: Any) -> list[Item]:
    if role not in _SPEAKERS:
        raise MalformedError(f"a message has the unknown role {str(role)[:40]!r}")
    text = text_of(content)
    return [Said(_SPEAKERS[role], text)] if text and not text.isspace() else []


def call(identifier: Any, tool: Any, args: Any) -> Call:
    if not isinstance(tool, str) or not tool:
        raise MalformedError("a tool call has no name")
    return Call(optional(identifier), tool, {} if args in (None, "") else unpacked(args))


def result(identifier: Any, content: Any, failed: Any = False, tool: Any = None) -> Result:
    return Result(optional(identifier), None if content is None else text_of(content), failed is True, optional(tool))


def optional(name: Any) -> str | None:
    return None if name in (None, "") else str(name)


def text_of(content: Any) -> str:
    """A text as it is, the text of a list of content parts, or any other value as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and content and all(map(_is_part, content)):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return json.dumps(content, ensure_ascii=False)


def _is_part(part: Any) -> bool:
    kinds = ("text", "image", "image_url", "audio", "file", "document", "refusal")
    kind = str(part.get("type")).removeprefix("input_").removeprefix("output_") if isinstance(part, dict) else None
    if kind not in kinds or (kind == "text" and "text" not in part):
        return False
    # A tool's own records may have such a type too. A part that has a title keeps its bytes under `source`.
    of_a_record = {"name", "path"} | (set() if isinstance(part.get("source"), dict) else {"title", "content"})
    return not part.keys() & of_a_record


def unpacked(value: Any) -> Any:
    """What a string of JSON holds. Anything else stays as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def definitions(tools: Any) -> dict[str, ToolDefinition]:
    """The tools of a request. The formats differ only in what they call the schema, and in wrapping it."""
    found = {}
    for entry in map(unpacked, unpacked(tools) or []):
        tool = entry.get("function") or entry
        schemas = (tool.get(key) for key in ("parameters", "input_schema", "inputSchema", "parameters_json_schema"))
        schema = next((schema for schema in map(unpacked, schemas) if isinstance(schema, dict)), None)
        runs_at_provider = schema is None and entry.get("type") not in (None, "function", "custom")
        if isinstance(tool.get("name"), str) and not runs_at_provider:
            hint = (tool.get("annotations") or {}).get("readOnlyHint")
            read_only = hint if isinstance(hint, bool) else None
            found[tool["name"]] = ToolDefinition(text_of(tool.get("description")), schema, read_only)
    return found
