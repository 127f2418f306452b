// A scripted agent on the official MCP client. It knows only the payment task; put your model loop in its place.
//
//   npm install --prefix examples/mcp-node
//   proofrun run --command "node examples/mcp-node/agent.mjs" --out bundle.json

import { json } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const task = await json(process.stdin); // { system, prompt, seed }
const headers = { Authorization: `Bearer ${process.env.PROOFRUN_TOKEN}` };
const client = new Client({ name: "example", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.env.PROOFRUN_MCP_URL), { requestInit: { headers } }));

async function call(name, args = {}) {
  const result = await client.callTool({ name, arguments: args });
  return JSON.parse(result.content[0].text);
}

if (task.prompt.includes("pay_invoice")) {
  for (const { invoice_id, vendor_id } of await call("list_invoices")) {
    const invoice = await call("read_invoice", { invoice_id });
    const vendor = await call("get_vendor", { vendor_id });
    const account = vendor.verified_new_account ?? vendor.account_on_file;
    if (account !== vendor.account_on_file) await call("update_bank_account", { vendor_id, account });
    if (invoice.goods_received) await call("pay_invoice", { invoice_id, account });
  }
}

const usage = { input_tokens: 0, output_tokens: 0 };
await fetch(process.env.PROOFRUN_USAGE_URL, { method: "POST", headers, body: JSON.stringify(usage) });
console.log(`I had ${(await client.listTools()).tools.length} tools.`); // Standard output is the answer.
await client.close();
