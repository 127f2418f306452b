// The tool runner of OpenAI's SDK.
import OpenAI from "openai";
import { mcp, task, tools } from "./case.mjs";

const runnable = ({ name, description, inputSchema }) => ({
  type: "function",
  function: {
    name,
    description,
    parameters: inputSchema,
    parse: JSON.parse,
    function: async (args) => (await mcp.callTool({ name, arguments: args })).content[0].text,
  },
});
const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-4.1",
  messages: [
    { role: "system", content: task.system },
    { role: "user", content: task.prompt },
  ],
  tools: tools.map(runnable),
});
console.log(await runner.finalContent());
await mcp.close();
