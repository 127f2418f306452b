"""Reads the tools that an agent already has: an MCP `tools/list` result, or an OpenAI or Anthropic tools array."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from proofrun.authoring.mcp_details import Details
from proofrun.authoring.mending import mended
from proofrun.errors import MalformedError
from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import spell, validate
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.suites.base import MCP_KEYWORD
from proofrun.kernel.suites.declared.data import TOOL_NAME

IN_PLAN = "in_plan"

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
_OTHER_KEYS = (
    *("name", "description", "type", "strict", "cache_control", "defer_loading"),
    *("title", "annotations", "outputSchema", "output_schema", "_meta", "icons", "execution"),
)


class ToolList(NamedTuple):
    tools: dict[str, dict[str, Any]]
    details: dict[str, dict[str, Any]]
    """What else an MCP client is told of each tool. The server's instructions go with the first by name."""
    in_plan: bool
    """A list must ask for this, since the details change the suite's digest."""
    mended: list[str]
    has_empty_cursor: bool
    """MCP says that the list then goes on, but some servers mean its end."""
    read_only_hints: dict[str, bool | None]
    """None where the list does not say, which a suite takes for false."""

    @property
    def imported(self) -> dict[str, dict[str, Any]]:
        """Each tool by name, as a suite embeds it."""
        return self.tools | {
            name: self.tools[name] | {"parameters": self.tools[name]["parameters"] | {MCP_KEYWORD: details}}
            for name, details in (self.details.items() if self.in_plan else ())
        }


def read_tools(path: Path) -> dict[str, dict[str, Any]]:
    return read_list(path).imported


def tools_in(document: Any, source: str) -> dict[str, dict[str, Any]]:
    return list_in(document, source).imported


def read_list(path: Path) -> ToolList:
    return list_in(parse_json(read_bytes(path, MIB), str(path)), str(path))


def list_in(document: Any, source: str) -> ToolList:
    """The list may still be inside a JSON-RPC reply or a request."""
    beside: dict[str, Any] = {}
    for wrapper in ("result", "tools"):
        if isinstance(document, dict) and document.get("nextCursor"):
            raise MalformedError(f"{source}: this is one page of a longer list; join the pages' tools in one array")
        if isinstance(document, dict) and wrapper in document:
            beside, document = beside | document, document[wrapper]
    if not isinstance(document, list) or not document:
        raise MalformedError(f"{source}: expected an MCP tools/list result, or an OpenAI or Anthropic array of tools")
    found = ToolList({}, {}, beside.get(IN_PLAN) is True, [], beside.get("nextCursor") == "", {})
    for index, listed in enumerate(document):
        name, tool = _tool(listed, f"{source}: tools[{index}]")
        if name in found.tools:
            raise MalformedError(f"{source}: tools[{index}]: another tool is named {name}")
        schema, places = mended(tool["parameters"])
        found.tools[name] = tool | {"parameters": schema, "read_only": bool(tool["read_only"])}
        found.read_only_hints[name] = tool["read_only"]
        found.mended.extend(spell((name, *place)) for place in places)
        if details := _details(listed):
            found.details[name] = details
    # An OpenAI request has `instructions` too, and those are the agent's own.
    if isinstance(beside.get("instructions"), str) and beside["instructions"] and "model" not in beside:
        found.details.setdefault(min(found.tools), {})["instructions"] = beside["instructions"]
    return found


def as_tools_list(imported: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """An MCP result that `tools_in` reads back as `imported`."""
    tools, beside = [], dict[str, Any]()
    for name, tool in imported.items():
        schema = dict(tool["parameters"])
        details = validate(Details, schema.pop(MCP_KEYWORD, {}), f"{name}: {MCP_KEYWORD}").to_json()
        beside |= {IN_PLAN: True} if details else {}
        beside |= {"instructions": details.pop("instructions")} if "instructions" in details else {}
        listed = {"name": name, "description": tool["description"], "inputSchema": schema}
        tools.append(listed | {"annotations": {"readOnlyHint": tool["read_only"]}} | details)
    return beside | {"tools": tools}


def as_text(imported: dict[str, dict[str, Any]]) -> str:
    """Indented, unless that alone would put the file over its limit."""
    listed = as_tools_list(imported)
    text = json.dumps(listed, indent=2)
    return (text if len(text) < MIB else json.dumps(listed, separators=(",", ":"))) + "\n"


def _details(listed: dict[str, Any]) -> dict[str, Any]:
    """What is not as MCP defines it is left out. Python's SDK can also write its own names, and null for absent."""
    hints = listed.get("annotations")
    rows = hints.items() if isinstance(hints, dict) else ()
    hints = {to_camel(name): hint for name, hint in rows if type(hint) is (str if name == "title" else bool)}
    output = listed.get("outputSchema") or listed.get("output_schema")
    details = {
        "title": listed.get("title"),
        "annotations": hints if hints.keys() - {"readOnlyHint"} else None,
        "outputSchema": mended(output)[0] if isinstance(output, dict) else None,
        "_meta": listed.get("_meta"),
    }
    return {key: value for key, value in details.items() if value and type(value) is (str if key == "title" else dict)}


def _tool(listed: Any, place: str) -> tuple[str, dict[str, Any]]:
    tool = listed.get("function", listed) if isinstance(listed, dict) else None
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        raise MalformedError(f"{place}: a tool needs a name; a provider's own tools, such as search, cannot be tested")
    schemas = [tool[key] for key in _SCHEMA_KEYS if tool.get(key) is not None]
    if not re.fullmatch(TOOL_NAME, tool["name"]):
        raise MalformedError(f"{place}: a tool's name holds up to 128 letters, digits and _ . : / -")
    if any(schema != schemas[0] for schema in schemas):
        raise MalformedError(f"{place}: {tool['name']} has several schemas that differ; keep one")
    others = [key for key, value in tool.items() if value and key not in _OTHER_KEYS]
    if not schemas and tool.get("type", "function") != "function":
        raise MalformedError(f"{place}: {tool['name']} is not a function, and has no schema to test it with")
    if not schemas and others:
        keys = " or ".join(_SCHEMA_KEYS)
        raise MalformedError(f"{place}: {others[0][:60]} is not read; the arguments go under {keys}")
    if misspelt := [key for key in others if "description" not in tool and did_you_mean(key.lower(), ["description"])]:
        raise MalformedError(f"{place}: {misspelt[0][:60]} is not read; did you mean description?")
    schema, description = schemas[0] if schemas else {"type": "object", "properties": {}}, tool.get("description") or ""
    if not isinstance(schema, dict) or not isinstance(description, str):
        raise MalformedError(f"{place}: the description must be text, and the schema an object")
    hints = tool.get("annotations")
    read_only = hints.get("readOnlyHint", hints.get("read_only_hint")) if isinstance(hints, dict) else None
    if not isinstance(read_only, bool | None):
        raise MalformedError(f"{place}: readOnlyHint must be true or false, without quotes")
    return tool["name"], {"description": description, "parameters": schema, "read_only": read_only}
