"""Reads a conversation as a run: each call with its result, and several agents as one.

A hand-off, or a call to an agent that has tools of its own, happens inside the system under test. So it is left out,
and the calls that the other agent made stand in its place.
"""

import json
import re
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from proofrun.errors import MalformedError, ProofRunError, shorten
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.traces.conversation import Call, Result, Said, unpacked
from proofrun.traces.model import RecordedCall, Run, ToolDefinition
from proofrun.traces.threads import Conversation

_FAILURE = re.compile(
    r"\s*(?:(?:tool |mcp )?error(?: -?\d+)?\s*:|error (?:executing|calling|invoking) tool"
    r"|(?-i:\w+(?:Error|Exception))[:(]|an error occurred while|traceback \(most recent call last\)|<tool_use_error>)",
    re.IGNORECASE,
)
_HAND_OFF_TOOL = re.compile(r"transfer_(?:back_)?to_")
_HAND_OFF_RESULT = re.compile(r"""\{["']assistant["']: .*\}|(?:Successfully t|T)ransferred (?:back )?to [\w-]+""")


def run_of(conversation: Conversation, skipped: Callable[[str], None]) -> Run:
    said = [item for item in conversation.items if isinstance(item, Said)]
    turns = [item.text for item in said if item.speaker == "user"]
    if not turns:
        raise MalformedError("no words of the user's were recorded, so there is no task to set")
    calls, tools = _work(conversation, skipped)
    if not calls:
        raise MalformedError("the agent called no tool")
    system = "\n\n".join(dict.fromkeys(item.text for item in takewhile(lambda item: item.speaker == "system", said)))
    closing = takewhile(lambda item: isinstance(item, Said), reversed(conversation.items))
    answer = next((item.text for item in closing if isinstance(item, Said) and item.speaker == "assistant"), None)
    return Run(conversation.source, system, turns, calls, answer, tools)


def _work(
    conversation: Conversation, skipped: Callable[[str], None]
) -> tuple[list[RecordedCall], dict[str, ToolDefinition]]:
    calls: list[RecordedCall] = []
    tools = dict(conversation.tools)
    internal = {name for name, tool in tools.items() if _is_hand_off(name, tool.description.startswith("Handoff to"))}
    for call, position, given in _answered(conversation):
        observed = call.observed or Result(None, None)
        text = observed.text if given.text is None else given.text
        inner = conversation.delegated.get(position)
        inner_calls, inner_tools = _work(inner, skipped) if inner else ([], {})
        says_so = not call.args and bool(_HAND_OFF_RESULT.fullmatch(text or ""))
        if inner_calls or call.tool in internal or _is_hand_off(call.tool, says_so):
            internal.add(call.tool)
            calls += inner_calls
            tools = inner_tools | tools
        elif (args := _arguments(call)) is None:
            name = shorten(call.tool, 60)
            skipped(f"{conversation.source}: one call to {name!r}: its arguments are missing, or not a JSON object")
        else:
            failed = given.failed or observed.failed or _reads_as_failure(text) or _reads_as_failure(observed.text)
            calls.append(RecordedCall(call.tool, args, text, failed))
    internal -= {call.tool for call in calls}
    return calls, {name: tool for name, tool in tools.items() if name not in internal}


def _is_hand_off(tool: str, says_so: bool) -> bool:
    """The name alone is no sign: `transfer_to_savings` is a real action."""
    return tool == "transfer_to_agent" or (says_so and bool(_HAND_OFF_TOOL.match(tool)))


def _answered(conversation: Conversation) -> list[tuple[Call, int, Result]]:
    """Each call with its result and that result's position. Ids can be missing, reused or rewritten."""
    answered: list[tuple[Call, int, Result]] = []
    by_id: dict[str, deque[int]] = {}
    latest: dict[int, Call] = {}
    turn_is_over = False
    for position, item in enumerate(conversation.items):
        if isinstance(item, Call):
            if turn_is_over:
                latest, turn_is_over = {}, False
            if item.by_model:
                latest[len(answered)] = item
            if item.by_model and item.id:
                rivals = by_id.get(item.id)
                by_id[item.id] = rivals if rivals and rivals[-1] in latest else deque()
                by_id[item.id].append(len(answered))
            answered.append((item, -1, Result(None, None)))
            continue
        turn_is_over = turn_is_over or isinstance(item, Result) or item.speaker == "user"
        if isinstance(item, Result):
            named = by_id.get(item.id or "")
            unnamed = (index for index, call in latest.items() if item.tool in (None, call.tool) and named is None)
            index = named.popleft() if named else next(unnamed, None)
            if index is not None:
                latest.pop(index, None)
                answered[index] = answered[index][0], position, item
    return answered


def _arguments(call: Call) -> dict[str, Any] | None:
    try:
        args = parse_json(json.dumps(call.args).encode(), call.tool)
    except ProofRunError:
        return None
    return args if isinstance(args, dict) else None


def _reads_as_failure(text: str | None) -> bool:
    value = unpacked(text) if text and text.lstrip().startswith("{") else None
    if not isinstance(value, dict):
        return bool(_FAILURE.match(text or ""))
    if value.get("type") == "text" and isinstance(value.get("text"), str):
        return bool(_FAILURE.match(value["text"]))
    flagged = value.get("isError") is True or value.get("is_error") is True or value.get("success") is False
    # A record that has an error among its members, such as a failed build, was still read.
    only_an_error = value.keys() <= {"error", "message", "code", "status", "detail", "details", "ok", "type"}
    return flagged or (only_an_error and (bool(value.get("error")) or value.get("status") == "error"))
