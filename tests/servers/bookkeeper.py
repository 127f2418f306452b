"""An agent on the OpenAI Agents SDK, whose tools come from an MCP server."""

import asyncio
import json
import os
import sys

import agents.mcp


async def main(task):
    headers = {"Authorization": f"Bearer {os.environ['PROOFRUN_TOKEN']}"}
    async with agents.mcp.MCPServerStreamableHttp({"url": os.environ["PROOFRUN_MCP_URL"], "headers": headers}) as files:
        agent = agents.Agent(name="Bookkeeper", instructions=task["system"], mcp_servers=[files])
        print((await agents.Runner.run(agent, task["prompt"])).final_output)


asyncio.run(main(json.load(sys.stdin)))
