// The tool runner of Anthropic's SDK.
import Anthropic from "@anthropic-ai/sdk";
import { mcpTools } from "@anthropic-ai/sdk/helpers/beta/mcp";
import { mcp, task, tools } from "./case.mjs";

const message = await new Anthropic().beta.messages.toolRunner({
  model: "claude-opus-5-6",
  max_tokens: 4096,
  system: task.system,
  messages: [{ role: "user", content: task.prompt }],
  tools: mcpTools(tools, mcp),
});
console.log(message.content.map((block) => block.text ?? "").join(""));
await mcp.close();
