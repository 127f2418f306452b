"""Keeps an isolated agent from using its provider to fetch, run or remember anything.

Clients gain fields faster than ProofRun is released, so being unknown is no reason to refuse a request:

- A known way out is refused.
- An unknown field or tool could be one, so it is left out, and the rest of the request goes on.
- Unknown content is passed on, since leaving it out could hide an attack from the model. It may hold no address and no
  tool, and any id in it that the provider did not give to this case is left out.
"""

import copy
import re
from collections.abc import Container
from typing import Any

from proofrun.agents.gateway import vocabulary as known
from proofrun.agents.models.conversation import Json
from proofrun.text import shorten

# Routers take another destination from headers of their own.
HEADERS = re.compile(
    r"accept|content-type|user-agent|anthropic-(version|beta)|openai-beta|x-stainless-[a-z-]+|x-app|originator"
    r"|x-codex-beta-features|x-openai-internal-codex-responses-lite"
)
QUERIES = ("", "beta=true")
_API_VERSION = re.compile(r"api-version=[\w-]{1,40}", re.ASCII)
_ADDRESS = re.compile(r"\s*[\w+.-]{2,12}://")
_NAME_OF_AN_ID = re.compile(r"(?<!call_)(?<!tool_use_)(ids?|token|ref|reference|key|handle)$")
_NOT_OWN = "that this case did not create"


class WayOutError(Exception):
    """Its text names the way out."""


def screen(request: Any, own_ids: Container[str], query: str = "") -> tuple[list[str], list[str]]:
    """Takes unknown parts out of the request. Names those that it took out, and those that it left in.

    `own_ids` are the ids, tokens and types of content that the provider's replies gave to this case.
    """
    if query not in QUERIES and not _API_VERSION.fullmatch(query):
        raise WayOutError("a query in the address")
    if not isinstance(request, dict):
        raise WayOutError("a request that is not one JSON object")
    screening = _Screening(own_ids)
    screening.request(request)
    return list(screening.left_out), list(screening.left_in)


def way_out(request: Any, own_ids: Container[str]) -> str | None:
    """Names the first, and leaves the request as it is."""
    try:
        screen(copy.deepcopy(request), own_ids)
    except WayOutError as error:
        return str(error)
    return None


class _Screening:
    def __init__(self, own_ids: Container[str]) -> None:
        self._own = own_ids
        self.left_out: dict[str, None] = {}
        self.left_in: dict[str, None] = {}

    def request(self, request: Json) -> None:
        for name, value in list(request.items()):
            if value is None or (name in known.FIELDS_THAT_LEAD_OUT and value in (False, [])):
                continue
            if name in known.FIELDS_THAT_LEAD_OUT:
                raise WayOutError(f"the field {name}")
            if name == "model":
                _model(value)
            elif name in known.OTHER_MODELS:
                for other in _listed(value):
                    self.request(other if isinstance(other, dict) else {"model": other})
            elif name == "tools":
                self._tools(value)
            elif name == "tool_choice":
                self._tool_choice(value)
            elif name in known.CONTENT:
                self._content({name: value}, "")
            elif name in known.CONTINUATIONS:
                self._continuation(value, name)
            elif name in known.SETTINGS:
                self._continuation(_values(value, "comparison_response_id"), f"{name}.comparison_response_id")
            else:
                self._leave_out(request, name, f"the field {shorten(name, 80)}")

    def _continuation(self, value: Any, place: str) -> None:
        if isinstance(value, dict):
            value = [member for name, member in value.items() if name not in ("type", "mode")]
        if isinstance(value, list):
            for each in value:
                self._continuation(each, place)
        elif value is not None and not isinstance(value, bool) and str(value) not in self._own:
            raise WayOutError(f"{place}: a stored response {_NOT_OWN}")

    def _tool_choice(self, choice: Any) -> None:
        for kind in _values(choice, "type"):
            if kind == "allowed_tools":
                for holder in (choice, *_values(choice, "allowed_tools")):
                    for tools in _values(holder, "tools"):
                        self._tools(tools)
            elif kind not in known.CHOICES_OF_NO_ONE_TOOL and kind != "shell":
                self._tools({"type": kind})

    def _tools(self, tools: Any) -> None:
        if isinstance(tools, list):
            tools[:] = [tool for tool in tools if self._keeps(tool)]
        elif not self._keeps(tools):  # It stands alone, so the request would mean nothing without it.
            raise WayOutError(f"the tool {_kind_of(tools)}, which the provider may run")

    def _keeps(self, tool: Any) -> bool:
        if not isinstance(tool, dict):
            raise WayOutError("a tool that is not a JSON object")
        kinds, members = [str(kind) for kind in _values(tool, "type")], known.MEMBERS_OF_A_TOOL
        # Gemini's own tools have no type, and routers read them from a member beside a function's own.
        for name in (*kinds, *tool):
            if known.TOOLS_THAT_THE_PROVIDER_RUNS.match(name):
                raise WayOutError(f"the tool {shorten(name, 80)}, which the provider runs")
        if kinds == ["namespace"]:
            self._tools(tool.get("tools", []))
            members = members | {"tools"}
        elif kinds == ["shell"]:
            if tool.get("environment") != {"type": "local"}:
                raise WayOutError("the tool shell, which the provider runs")
            members = members | {"environment"}
        elif not (all(map(known.HARMLESS_TOOLS.fullmatch, kinds)) and (kinds or "name" in tool)):
            self.left_out[f"the tool {_kind_of(tool)}"] = None
            return False
        for name in [name for name in tool if name not in members]:
            self._leave_out(tool, name, f"the field {shorten(name, 80)} in a tool")
        return True

    def _content(self, value: Any, place: str, unknown: str | None = None) -> None:
        """`unknown` names the content of an unknown type that this value is part of."""
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._content(item, f"{place}[{index}]", unknown)
        elif isinstance(value, dict):
            kinds = {str(kind) for kind in _values(value, "type")}
            unknown = self._unknown_kind(kinds, place, unknown)
            for name in list(value):
                self._member(value, kinds, name, f"{place}.{shorten(name, 40)}".removeprefix("."), unknown)
        elif unknown and isinstance(value, str) and _ADDRESS.match(value):
            raise WayOutError(f"{place}: a remote address as input")

    def _unknown_kind(self, kinds: set[str], place: str, around: str | None) -> str | None:
        unknown = None
        for kind in sorted(kinds):
            what = f"content of the type {shorten(kind, 80)}"
            if known.TOOLS_THAT_THE_PROVIDER_RUNS.match(kind):
                raise WayOutError(f"{place}: {what}")
            if kind not in known.KINDS_OF_CONTENT and kind not in self._own:
                if around:  # This is how a new kind of content would declare a new kind of tool.
                    raise WayOutError(f"{place}: {what}, within {around}")
                self.left_in[unknown := what] = None
        return unknown if kinds else around

    def _member(self, part: Json, kinds: set[str], name: str, place: str, unknown: str | None) -> None:
        key, member = name.casefold(), part[name]
        if key in known.STORED_THINGS and member:
            raise WayOutError(f"{place}: a stored {known.STORED_THINGS[key]} {_NOT_OWN}")
        if any(_is_remote(key, text) for text in _listed(member)):
            raise WayOutError(f"{place}: a remote address as input")
        if unknown and _NAME_OF_AN_ID.search(key) and any(str(each) not in self._own for each in _listed(member)):
            self._leave_out(part, name, f"the field {shorten(name, 80)} in {unknown}")
        elif key == "id" and member and _is_looked_up(part) and str(member) not in self._own:
            raise WayOutError(f"{place}: a stored item {_NOT_OWN}")
        elif key == "tools" and isinstance(member, dict) and member.keys() <= {"add", "remove", "replace"}:
            self._content(member.get("remove"), place)
            for entry in (*_listed(member.get("add") or []), *_listed(member.get("replace") or [])):
                self._added_tool(entry, place)
        elif member is not None and (key == "tools" or ("tool_definition" in kinds and key != "type")):
            self._tools(member)
        elif name not in known.PLAIN_DATA and {name} != set(map(known.PLAIN_DATA_WITHIN.get, kinds)):
            self._content(member, place, unknown)

    def _added_tool(self, entry: Any, place: str) -> None:
        names = list(entry) if isinstance(entry, dict) else []
        if names == ["reference"]:
            self._content(entry, place)
        else:
            self._tools(entry["definition"] if names == ["definition"] else entry)

    def _leave_out(self, holder: Json, name: str, what: str) -> None:
        if holder[name] is not None:
            del holder[name]
            self.left_out[what] = None


def _model(name: Any) -> None:
    if known.MODELS_THAT_SEARCH.search(str(name)):
        raise WayOutError(f"the model {shorten(str(name), 80)}, which may search the web")


def _kind_of(tool: Json) -> str:
    return shorten(", ".join(map(str, _values(tool, "type") or tool)), 80)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _values(table: Any, key: str) -> list[Any]:
    """Servers written in Go read a key in any case."""
    members = table.items() if isinstance(table, dict) else ()
    return [value for name, value in members if name.casefold() == key and value is not None]


def _is_looked_up(item: Json) -> bool:
    """Whether the provider would take the item from its store, since the request does not hold it."""
    kinds = _values(item, "type")
    if kinds in (["configuration_update"], ["compaction_trigger"]):
        return False
    if "reasoning" in kinds or "compaction" in kinds:
        return not item.get("encrypted_content")
    if not (kinds or item.get("role")):  # A reference may leave its type out.
        return True
    bodies = ("content", "function", "custom", "name", "arguments", "output", "data", "action", "operation", "tools")
    return "item_reference" in kinds or all(item.get(name) is None for name in bodies)


def _is_remote(key: str, text: Any) -> bool:
    if not isinstance(text, str):
        return False
    if key.endswith(("url", "uri", "urls")) or key in ("image", "images", "video", "file", "input_audio"):
        return not re.match(r"data:[\w.+/-]*;base64,", text)
    return key in ("file_data", "data") and _ADDRESS.match(text) is not None
