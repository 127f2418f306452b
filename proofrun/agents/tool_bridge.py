"""Relays one case's tools over stdio, for MCP clients that start their servers as commands."""

import asyncio
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from proofrun import __version__
from proofrun.agents.tool_listing import cause_of
from proofrun.errors import ProofRunError


def relay(url: str, token: str) -> None:
    """Returns when the client closes stdin."""
    try:
        asyncio.run(_relay(url, token))
    except Exception as error:
        raise ProofRunError(f"cannot reach the tools of a running case: {cause_of(error)}") from None


async def _relay(url: str, token: str) -> None:
    # A client may drop NO_PROXY from the environment, and a proxy would see the token.
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=None)
    async with http, Client(streamable_http_client(url, http_client=http)) as case:

        async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
            return types.ListToolsResult(tools=(await case.list_tools()).tools)

        async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
            # Whether a result fits its schema is for the agent's own client to decide, and `call_tool` would check.
            call = types.CallToolRequestParams(name=params.name, arguments=params.arguments)
            result = await case.session.send_request(types.CallToolRequest(params=call), types.CallToolResult)
            kept = result.model_dump(
                include={"content", "structured_content", "is_error"}, exclude_unset=True, by_alias=True
            )
            return types.CallToolResult.model_validate(kept)

        server: Server[Any] = Server(
            "proofrun",
            version=__version__,
            instructions=case.instructions,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
