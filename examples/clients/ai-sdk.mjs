// Vercel's AI SDK. Its one argument is the provider: openai or anthropic.
import { json } from "node:stream/consumers";
import { anthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent } from "ai";

const task = await json(process.stdin);
const headers = { Authorization: `Bearer ${process.env.PROOFRUN_TOKEN}` };
const mcp = await createMCPClient({ transport: { type: "http", url: process.env.PROOFRUN_MCP_URL, headers } });

const model = process.argv[2] === "anthropic" ? anthropic("claude-opus-5-6") : openai("gpt-5.5");
const agent = new ToolLoopAgent({ model, instructions: task.system, tools: await mcp.tools() });
console.log((await agent.generate({ prompt: task.prompt })).text);
await mcp.close();
