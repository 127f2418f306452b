"""A user's own MCP server, on the official SDK, with one tool a page. It notes each request in requests.log."""

import asyncio
import socket
import sys

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from starlette.responses import Response

SCHEMA = {"type": "object", "properties": {"id": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}}}
TOOLS = [
    types.Tool(name="get-ticket", input_schema=SCHEMA, annotations=types.ToolAnnotations(read_only_hint=True)),
    types.Tool(name="tickets.close", description="Close a ticket.", input_schema=SCHEMA),
    types.Tool(name="wipe", description="Delete everything.", input_schema={"type": "object"}),
]


def note(method):
    with open("requests.log", "a") as log:
        print(method, file=log)


async def list_tools(context, params):
    note("tools/list")
    page = int(params.cursor) if params and params.cursor else 0
    return types.ListToolsResult(tools=[TOOLS[page]], next_cursor=str(page + 1) if TOOLS[page + 1 :] else None)


async def call_tool(context, params):
    note("tools/call")
    return types.CallToolResult(content=[])


server = Server("tickets", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


sse = SseServerTransport("/messages")


async def over_sse(scope, receive, send):
    if scope.get("path") == "/messages":
        await sse.handle_post_message(scope, receive, send)
    elif scope.get("method") == "GET":
        async with sse.connect_sse(scope, receive, send) as streams:
            await server.run(*streams, server.create_initialization_options())
    elif scope["type"] == "http":
        await Response(status_code=405)(scope, receive, send)


if sys.argv[1] == "stdio":
    asyncio.run(over_stdio())
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.streamable_http_app() if sys.argv[1] == "http" else over_sse
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
