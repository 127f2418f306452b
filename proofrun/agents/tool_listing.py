"""Asks the user's own MCP server which tools it has. Nothing here calls one."""

import asyncio
import contextlib
import io
import logging
from collections import deque
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from typing import Any

import anyio
import httpx2
from mcp import ClientSession, MCPError, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from proofrun.agents.processes import DRAIN_SECONDS, Child, drain, in_background, spawn, split_command
from proofrun.errors import ProofRunError
from proofrun.text import shorten

_MOST_PAGES = 200
Listed = dict[str, Any]
"""The server's `tools` and `instructions`."""

# A failure is reported once, in our own words.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


def list_at_url(url: str, token: str | None, seconds: float) -> Listed:
    refusals: list[str] = []

    async def note_refusal(response: httpx2.Response) -> None:
        """The SDK's own error leaves out the status."""
        if response.request.method == "POST":
            refusals[:] = [] if response.is_success else [f"HTTP {response.status_code} {response.reason_phrase}"]

    async def listing() -> Listed:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [note_refusal]}) as http:
            try:
                return await _all_pages(streamable_http_client(url, http_client=http))
            except Exception:
                # This is how MCP tells a client to recognise a server on the older HTTP and SSE transport.
                if refusals and refusals[0].startswith(("HTTP 400", "HTTP 404", "HTTP 405")):
                    with contextlib.suppress(Exception):
                        return await _all_pages(sse_client(url, headers))
                raise

    try:
        return _within(seconds, listing())
    except Exception as error:
        cause = refusals[0] if refusals else cause_of(error)
        advice = "; if it needs a bearer token, name its variable with --token-env" * cause.startswith("HTTP 401")
        raise ProofRunError(f"--mcp: the server did not list its tools: {cause}{advice}") from None


def list_from_command(command: str, seconds: float) -> Listed:
    if not (argv := split_command(command, "--mcp")):
        raise ProofRunError("--mcp: give the command that starts the server, or its URL")
    child, complaints = spawn(argv, {}), deque[bytes](maxlen=16)
    reader = drain(child.stderr, complaints.append)
    try:
        return _within(seconds, _all_pages(_stdio_of(child)))
    except Exception as error:
        cause = cause_of(error)
    finally:
        child.kill()
        reader.join(DRAIN_SECONDS)
    last_words = " ".join(b"".join(complaints).decode(errors="replace").strip().splitlines()[-3:])[-500:]
    printed = f"; it printed: {last_words}" if last_words else ""
    raise ProofRunError(f"--mcp: the server did not list its tools: {cause}{printed}")


def cause_of(error: BaseException) -> str:
    """The SDK's task groups wrap the error that matters."""
    while inner := getattr(error, "exceptions", None):
        error = inner[0]
    return shorten(" ".join(str(error).split()), 300) or type(error).__name__


class _TakingTools(JSONRPCDispatcher[Any]):
    """Takes the tools as they were sent. The SDK would refuse a whole list for one schema, or drop a tool from it."""

    def __init__(self, streams: Any, pages: list[list[Any]]) -> None:
        super().__init__(*streams)
        self._pages = pages

    async def send_raw_request(self, method: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        result = await super().send_raw_request(method, *arguments, **options)
        if method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._pages.append(result["tools"])
        return {**result, "tools": []}


async def _all_pages(transport: Any) -> Listed:
    pages: list[list[Any]] = []
    async with transport as streams, ClientSession(dispatcher=_TakingTools(streams, pages)) as session:
        await _greet(session)
        cursor = None
        for _ in range(_MOST_PAGES):
            # An empty cursor is a cursor. But some servers end with one, and then refuse it or start again.
            try:
                page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            except MCPError as error:
                if cursor == "" and error.code == types.INVALID_PARAMS:
                    break
                raise
            if cursor == "" and pages[-1] in pages[:-1]:
                pages.pop()
                break
            if (cursor := page.next_cursor) is None:
                break
        else:
            raise ProofRunError(f"the list goes on past {_MOST_PAGES} pages")
        # A server may leave null in the place of a tool that this user cannot have.
        return {
            "tools": [tool for tools in pages for tool in tools if tool is not None],
            "instructions": session.instructions,
        }


async def _greet(session: ClientSession) -> None:
    """The older greeting comes first, since some servers exit on any other. A newer server only declines it."""
    try:
        await session.initialize()
    except MCPError as refusal:
        try:
            await session.discover()
        except MCPError:
            raise refusal from None


@contextlib.asynccontextmanager
async def _stdio_of(child: Child) -> AsyncIterator[Any]:
    """The SDK's stdio client would start the process itself. Its server's framing is the same, and takes pipes."""
    pipes: list[Any] = [child.stdout, child.stdin]
    incoming, outgoing = (anyio.wrap_file(io.TextIOWrapper(pipe, "utf-8", "replace")) for pipe in pipes)
    async with stdio_server(incoming, outgoing) as streams:
        try:
            yield streams
        finally:
            child.kill()  # The transport reads until the pipe closes.


def _within(seconds: float, listing: Coroutine[Any, Any, Listed]) -> Listed:
    """In a thread, since a read from a pipe cannot be cancelled."""
    outcome: Future[Listed] = Future()

    def work() -> None:
        try:
            outcome.set_result(asyncio.run(listing))
        except Exception as error:
            outcome.set_exception(error)

    in_background(work).join(seconds)
    if not outcome.done():
        raise ProofRunError(f"no answer within {seconds:g} s; --timeout allows longer")
    return outcome.result()
