// The case's task, and a connection to its tools.
import { json } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export const task = await json(process.stdin);
export const mcp = new Client({ name: "example", version: "1" });

const requestInit = { headers: { Authorization: `Bearer ${process.env.PROOFRUN_TOKEN}` } };
await mcp.connect(new StreamableHTTPClientTransport(new URL(process.env.PROOFRUN_MCP_URL), { requestInit }));
export const { tools } = await mcp.listTools();
