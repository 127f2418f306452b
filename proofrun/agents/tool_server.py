"""Serves each running case's tools over MCP on loopback. A token opens one case, and only while it runs."""

import asyncio
import contextlib
import logging
import secrets
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from proofrun import __version__
from proofrun.agents.base import Session
from proofrun.agents.offer import Offer
from proofrun.agents.processes import DRAIN_SECONDS, in_background
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.models import Usage
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import validate

_SESSION = "proofrun.session"
_MOST_CONNECTIONS_A_CASE = 64
_MOST_ACCEPTED_AT_ONCE = 32
_MAX_USAGE_BYTES = 4096

for _name in ("mcp", "uvicorn"):
    # Their messages quote the agent's requests, which belong in no output of ours.
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


def _mcp_server(offer: Offer) -> Server[Any]:
    tools = [types.Tool.model_validate(tool) for tool in offer.tools.values()]

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        text = context.request.scope[_SESSION].call(params.name, params.arguments)
        return types.CallToolResult.model_validate(offer.result(params.name, text))

    return Server(
        "proofrun",
        version=__version__,
        instructions=offer.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _report_usage(request: Request) -> Response:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_USAGE_BYTES:
            return PlainTextResponse(f"usage: larger than the limit of {_MAX_USAGE_BYTES} bytes", 413)
    try:
        given = parse_json(bytes(body), "usage")
        defaults = {"input_tokens": 0, "output_tokens": 0, "cost_usd": None}
        request.scope[_SESSION].report_usage(
            validate(Usage, defaults | given if isinstance(given, dict) else given, "usage")
        )
    except ProofRunError as error:
        return PlainTextResponse(str(error), 400)
    return Response(status_code=204)


class _FewConnections(H11Protocol):
    """uvicorn's own limit keeps silent connections, with which a case could use up the engine's descriptors."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > _MOST_CONNECTIONS_A_CASE:
            transport.abort()


class ToolServer:
    def __init__(self, offer: Offer) -> None:
        self._sessions: dict[bytes, Session] = {}
        server = _mcp_server(offer)
        routes = [Route("/usage", _report_usage, methods=["POST"])]
        self._app = server.streamable_http_app(json_response=True, stateless_http=True, custom_starlette_routes=routes)
        listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = _address_of(listener)
        self._server, self._loop = self._web_server(None), asyncio.new_event_loop()
        self._thread = in_background(self._run, listener)

    @contextlib.contextmanager
    def serving(self, session: Session, listener: socket.socket | None = None) -> Iterator[str]:
        """Gives the case's token. A `listener` of the case's own admits that token and no other."""
        token = secrets.token_urlsafe(24)
        self._sessions[token.encode()] = session
        own = self._web_server(token.encode()) if listener else None
        if own and listener:
            asyncio.run_coroutine_threadsafe(own.serve([listener.dup()]), self._loop)
        try:
            yield token
        finally:
            del self._sessions[token.encode()]
            if own:
                own.should_exit = True

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(DRAIN_SECONDS)

    def _web_server(self, only_token: bytes | None) -> uvicorn.Server:
        own: dict[str, Any] = {"lifespan": "off", "http": _FewConnections, "backlog": _MOST_ACCEPTED_AT_ONCE}
        config = uvicorn.Config(
            partial(self._admit, only_token),
            interface="asgi3",
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=1,
            **(own if only_token else {}),
        )
        return uvicorn.Server(config)

    def _run(self, listener: socket.socket) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._server.serve([listener]))
            if closing := asyncio.all_tasks(self._loop):
                self._loop.run_until_complete(asyncio.wait(closing, timeout=DRAIN_SECONDS))

    async def _admit(self, only_token: bytes | None, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            is_welcome = scheme.lower() == b"bearer" and only_token in (None, token)
            scope[_SESSION] = self._sessions.get(token) if is_welcome else None
            # The reply is JSON whatever is asked for, and the SDK would refuse a plain client that does not ask.
            scope["headers"] = list({**headers, b"accept": b"application/json, text/event-stream"}.items())
            if scope[_SESSION] is None:
                await PlainTextResponse("this needs the bearer token of a running case", 401)(scope, receive, send)
                return
        await self._app(scope, receive, send)


@dataclass(frozen=True)
class ToolService:
    server: ToolServer

    @contextlib.contextmanager
    def serving(self, session: Session, listener: socket.socket | None) -> Iterator[dict[str, str]]:
        url = _address_of(listener) if listener else self.server.url
        with self.server.serving(session, listener) as token:
            yield {"PROOFRUN_MCP_URL": f"{url}/mcp", "PROOFRUN_USAGE_URL": f"{url}/usage", "PROOFRUN_TOKEN": token}


def _address_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"
