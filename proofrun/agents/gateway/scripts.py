"""The calls that a model spells out in a script. Codex has its models call tools from JavaScript."""

import json
import re
from typing import Any

from proofrun.agents.models.conversation import ToolCall, tool_call

_CALL = re.compile(r"\btools\.(\w{1,300})\(")
_TOKEN = re.compile(
    r"""\s*(?:(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\$]|\\.|\$(?!\{))*`)|(?P<key>\w+)(?=\s*:)"""
    r"""|,(?=\s*[]})])|(?P<json>[][{}:,]|-?\d[\d.eE+-]*|true|false|null)|(?P<end>\)))"""
)
_DIFFERS_FROM_JSON = re.compile(r'\\.|["\n\t]')
_AS_JSON = {"\\'": "'", "\\`": "`", "\\$": "$", '"': '\\"', "\n": "\\n", "\t": "\\t"}


def calls_in_script(item: Any) -> list[ToolCall]:
    """Of an item in a reply of the Responses API. A call whose arguments the script computes is not among them."""
    if not (isinstance(item, dict) and item.get("type") == "custom_tool_call" and isinstance(item.get("input"), str)):
        return []
    script, calls, position = item["input"], [], 0
    while call := _CALL.search(script, position):
        position, parts = call.end(), list[str]()
        while token := _TOKEN.match(script, position):
            position = token.end()
            if token["end"]:
                calls.append(tool_call("", call[1], "".join(parts)))
                break
            parts.append(_as_json(token))
    return calls


def _as_json(token: re.Match[str]) -> str:
    if text := token["text"]:
        return '"' + _DIFFERS_FROM_JSON.sub(lambda found: _AS_JSON.get(found[0], found[0]), text[1:-1]) + '"'
    return json.dumps(token["key"]) if token["key"] else token["json"] or ""
