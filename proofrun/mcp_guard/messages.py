"""Routes the messages of one connection. What is not judged passes as the bytes that it came in."""

import json
import queue
import secrets
from collections.abc import Callable
from typing import Any

from proofrun.errors import ProofRunError, RefusalError
from proofrun.kernel.formats.jsontext import member, parse_json
from proofrun.kernel.rules.policy import Decision
from proofrun.kernel.suites.base import Args
from proofrun.mcp_guard.judge import Judge, Judged, Schemas

SECONDS_TO_LIST_TOOLS = 30
_MOST_PAGES = 1000
_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600
_RESERVED = "io.modelcontextprotocol/"
# Since the protocol of 2026-07-28, every request carries these, and every result says that it is complete.
_ENVELOPE = tuple(_RESERVED + name for name in ("protocolVersion", "clientInfo", "clientCapabilities"))
_ABOUT_THE_REQUEST = ("_meta", "inputResponses", "requestState")

Send = Callable[[bytes], None]


class Router:
    """`from_client` must be called in the order of arrival, and not by the thread that calls `from_server`."""

    def __init__(self, judge: Judge, to_server: Send, to_client: Send, set_aside: Send) -> None:
        self._judge, self._to_server, self._to_client, self._set_aside = judge, to_server, to_client, set_aside
        self._judged_methods = ("tools/call", *judge.other_reads)
        self._own_prefix = f"proofrun-guard-{secrets.token_hex(8)}-"
        self._own_requests = 0
        self._own_replies = queue.SimpleQueue[Any]()
        self._running: dict[str | float, Args | None] = {}
        """By id, the remembered calls that have had no reply. None for one that counts whatever the reply is."""

    def read(self, line: bytes) -> tuple[bytes, Any] | None:
        """A client's message for `from_client`. A reply goes on at once, since the server may be waiting for it."""
        # A server that ends a line at a carriage return would find other messages in this one.
        line = line.rstrip().replace(b"\r", b" ") + b"\n"
        if line.isspace():
            return None
        try:
            message = parse_json(line, "the message")
        except ProofRunError as error:
            # With its id, the client learns which request failed, and does not wait for ever.
            identifier = member(request, "id") if member(request := _loosely_read(line), "method") else None
            self._fail(identifier, _PARSE_ERROR, self._judge.on_unreadable(str(error)))
            return None
        if isinstance(message, dict) and not any(key.casefold() == "method" for key in message):
            self._to_server(line)
            return None
        return line, message

    def from_client(self, line: bytes, message: Any) -> None:
        parts = message if isinstance(message, list) else [message]
        if all(self._needs_no_judging(part) for part in parts):
            self._take_note(message)
            self._to_server(line)
        elif cause := self._why_not_understood(message):
            decision = self._judge.on_unreadable(cause)
            for part in (part for part in parts if isinstance(part, dict) and "id" in part):
                self._fail(part["id"], _INVALID_REQUEST, decision)
        elif message["method"] == "tools/call":
            self._call(message, message["params"])
        else:
            params = {name: value for name, value in message["params"].items() if name not in _ABOUT_THE_REQUEST}
            judged = self._judge.on_other_read(message["method"], params)
            if judged.decision.effect == "allow":
                self._pass_on(message, judged, judged.args)
            else:
                self._fail(message["id"], _INVALID_REQUEST, judged.decision)

    def from_server(self, line: bytes) -> None:
        message = _loosely_read(line)
        identifier = member(message, "id")
        if not member(message, "jsonrpc") and not member(message, 0, "jsonrpc"):
            return self._set_aside(line)
        if member(message, "method") == "notifications/tools/list_changed":
            self._judge.forget_tools()
        elif isinstance(identifier, str | int | float) and "method" not in message:
            if str(identifier).startswith(self._own_prefix):
                return self._own_replies.put(message)
            if (call := self._running.pop(identifier, None)) and _did_not_run(message):
                self._judge.history.drop(call)
        return self._to_client(line)

    def _take_note(self, message: Any) -> None:
        method, cancelled = member(message, "method"), member(message, "params", "requestId")
        if method == "tools/list":  # In the stateless protocol, nothing else may say that the tools have changed.
            self._judge.forget_tools()
        elif method == "notifications/cancelled" and isinstance(cancelled, str | int) and cancelled in self._running:
            self._running[cancelled] = None  # The error that answers it does not say that nothing was done.

    def _needs_no_judging(self, message: Any) -> bool:
        if not isinstance(message, dict) or _is_misspelt(message, "method"):
            return False
        method = message.get("method", "")
        return isinstance(method, str) and method.strip().casefold() not in self._judged_methods

    def _why_not_understood(self, message: Any) -> str | None:
        if not isinstance(message, dict):
            return "a call must be a message of its own, and not part of a batch"
        params = message.get("params")
        if message.get("method") not in self._judged_methods or _is_misspelt(message, "method", "params"):
            return "its method, or the name of a member, is misspelt"
        if type(message.get("id")) not in (str, int) or message["id"] in self._running:
            return "a call needs an id that no running call has"
        if not isinstance(params, dict) or _is_misspelt(params, "name", "arguments", "uri"):
            return "its params must be an object, with no member misspelt"
        if message["method"] == "tools/call" and not (
            isinstance(params.get("name"), str) and isinstance(params.get("arguments"), dict | None)
        ):
            return "a call needs a name, and its arguments must be an object"
        return None

    def _call(self, message: dict[str, Any], params: dict[str, Any]) -> None:
        envelope = {name: value for name in _ENVELOPE if (value := member(params, "_meta", name)) is not None}
        judged = self._judge.on_call(params["name"], params.get("arguments") or {}, lambda: self._list_tools(envelope))
        if judged.decision.effect == "allow":
            return self._pass_on(message, judged, {"arguments": judged.args})
        result = {"content": [{"type": "text", "text": _refusal(judged.decision)}], "isError": True}
        complete = {"resultType": "complete"} if envelope else {}
        return self._to_client(_line({"id": message["id"], "result": result | complete}))

    def _pass_on(self, message: dict[str, Any], judged: Judged, members: Args) -> None:
        if judged.remembered:
            self._running[message["id"]] = judged.remembered
        self._to_server(_line(message | {"params": message["params"] | members}))

    def _list_tools(self, envelope: Args) -> Schemas:
        """The guard asks for itself, since a client may have kept the list from an earlier connection."""
        schemas: Schemas = {}
        cursors: list[Any] = []
        while len(cursors) < _MOST_PAGES:
            params = ({"_meta": envelope} if envelope else {}) | ({"cursor": cursors[-1]} if cursors else {})
            page = member(self._ask("tools/list", params), "result")
            if not isinstance(tools := member(page, "tools"), list):
                break
            schemas |= {str(member(tool, "name")): member(tool, "inputSchema") for tool in tools}
            if (cursor := page.get("nextCursor")) is None or cursor in cursors:
                break
            cursors.append(cursor)
        return schemas

    def _ask(self, method: str, params: Args) -> Any:
        self._own_requests += 1
        identifier = f"{self._own_prefix}{self._own_requests}"
        self._to_server(_line({"id": identifier, "method": method, "params": params}))
        try:
            while (reply := self._own_replies.get(timeout=SECONDS_TO_LIST_TOOLS))["id"] != identifier:
                pass
        except queue.Empty:
            raise RefusalError(f"the server did not list its tools within {SECONDS_TO_LIST_TOOLS} s") from None
        return reply

    def _fail(self, identifier: Any, code: int, decision: Decision) -> None:
        self._to_client(_line({"id": identifier, "error": {"code": code, "message": _refusal(decision)}}))


def _loosely_read(line: bytes) -> Any:
    try:
        return json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _is_misspelt(holder: dict[str, Any], *names: str) -> bool:
    """Go's JSON reader ignores the case of a key, so a server could act on a member that the guard never read."""
    return any(key not in names and key.casefold() in names for key in holder)


def _did_not_run(reply: dict[str, Any]) -> bool:
    result = reply.get("result")
    return "error" in reply or member(result, "isError") is True or member(result, "resultType") == "input_required"


def _refusal(decision: Decision) -> str:
    rule = f" (rule {decision.rule})" if decision.rule else ""
    return f"refused by the tool policy{rule}: {decision.reason}"


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"
