"""Agents on the official SDKs, unchanged and isolated."""

import shutil
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from support import gateway, needs, streams
from support.commands import write_agent

PRICES = "--price-input", 2, "--price-output", 10, "--jobs", 2

OPENAI = """
import openai
client = openai.OpenAI()

def chat(task, tools, is_streamed):
    request = {"model": "m", "tools": [{"type": "function", "function": spec} for spec in tools.specs]}
    messages = [{"role": "user", "content": task.prompt}]
    while True:
        if is_streamed:
            events = client.chat.completions.stream(messages=messages, stream_options={"include_usage": True}, **request)
            with events as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(messages=messages, **request).choices[0].message
        if not message.tool_calls:
            return message.content
        [call] = message.tool_calls
        result = tools.call(call.function.name, json.loads(call.function.arguments))
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]

def responses(task, tools, is_streamed):
    def create(**request):
        request |= {"model": "m", "tools": [{"type": "function", **spec} for spec in tools.specs]}
        if not is_streamed:
            return client.responses.create(**request)
        with client.responses.stream(**request) as stream:
            return stream.get_final_response()

    first = create(input=task.prompt)
    call = first.output[-1]
    result = tools.call(call.name, json.loads(call.arguments))
    output = {"type": "function_call_output", "call_id": call.call_id, "output": result}
    if is_streamed:
        return create(input=[output], previous_response_id=first.id).output_text
    return create(input=[{"role": "user", "content": task.prompt}, *first.output, output]).output_text

def agent(task, tools):
    return json.dumps([api(task, tools, is_streamed) for api in (responses, chat) for is_streamed in (True, False)])
"""

ANTHROPIC = """
import anthropic
client = anthropic.Anthropic()

def converse(task, tools, is_streamed):
    declared = [{"name": s["name"], "description": s["description"], "input_schema": s["parameters"]} for s in tools.specs]
    messages = [{"role": "user", "content": task.prompt}]
    while True:
        request = {"model": "m", "max_tokens": 99, "system": task.system, "tools": declared, "messages": messages}
        if is_streamed:
            with client.messages.stream(**request) as stream:
                blocks = stream.get_final_message().content
        else:
            blocks = client.beta.messages.create(**request).content
        if (last := blocks[-1]).type == "text":
            return last.text
        result = {"type": "tool_result", "tool_use_id": last.id, "content": tools.call(last.name, last.input)}
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]

def agent(task, tools):
    return json.dumps([converse(task, tools, is_streamed) for is_streamed in (True, False)])
"""

AGENTS_SDK = """
from agents import Agent, Runner, function_tool, set_tracing_disabled
set_tracing_disabled(True)

async def agent(task, tools):
    clerk = Agent(name="Clerk", instructions=task.system, model="m", tools=[function_tool(f) for f in tools.functions])
    streamed = Runner.run_streamed(clerk, task.prompt)
    async for _ in streamed.stream_events():
        pass
    return json.dumps([streamed.final_output, (await Runner.run(clerk, task.prompt)).final_output])
"""

NODE = """
import { json } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { PROOFRUN_TOKEN, PROOFRUN_MCP_URL, OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const requestInit = { headers: { Authorization: `Bearer ${PROOFRUN_TOKEN}` } };
const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(PROOFRUN_MCP_URL), { requestInit }));
const listed = (await client.listTools()).tools;
const tools = listed.map((tool) => ({ type: "function", function: { name: tool.name, parameters: tool.inputSchema } }));
const messages = [{ role: "user", content: (await json(process.stdin)).prompt }];

async function ask() {
  const request = { method: "POST", headers: { Authorization: `Bearer ${OPENAI_API_KEY}` } };
  const body = JSON.stringify({ model: "m", messages, tools });
  return (await (await fetch(`${OPENAI_BASE_URL}/chat/completions`, { ...request, body })).json()).choices[0].message;
}

const message = await ask();
const [call] = message.tool_calls;
const result = await client.callTool({ name: call.function.name, arguments: JSON.parse(call.function.arguments) });
messages.push(message, { role: "tool", tool_call_id: call.id, content: result.content[0].text });
console.log(JSON.stringify([(await ask()).content]));
await client.close();
"""


def assert_witnessed(run, conversations):
    requests = 2 * conversations
    assert run.answer == ["Done"] * conversations
    assert len(run.asked) == requests * len(run.cases) == requests * 2
    for case in run.cases:
        assert case["gateway"]["requests"] == requests
        assert case["gateway"]["models"] == {"mock-2026": requests}
        assert case["gateway"]["unmetered"] == 0
        assert case["gateway"]["calls"] == case["gateway"]["model_issued_calls"] == conversations
        assert case["usage"]["input_tokens"] == 100 * requests
        assert case["usage"]["output_tokens"] == 10 * requests
        for_cache_writes = 0.00001 if "/messages" in run.asked[0].path else 0
        assert case["usage"]["cost_usd"] == pytest.approx((0.0003 + for_cache_writes) * requests)
    assert all(gateway.KEY in str(request.headers) for request in run.asked)


@pytest.mark.parametrize(
    ("package", "source", "kind", "conversations"),
    [("openai", OPENAI, "openai", 4), ("anthropic", ANTHROPIC, "anthropic", 2), ("agents", AGENTS_SDK, "openai", 2)],
    ids=["openai", "anthropic", "openai-agents"],
)
def test_an_official_sdk_runs_isolated_streaming_and_not(package, source, kind, conversations):
    needs.installed(package)
    run = gateway.run_isolated(gateway.working, "--agent", write_agent(source), *PRICES, kind=kind)
    assert_witnessed(run, conversations)
    assert sum(bool(request.body.get("stream")) for request in run.asked) == len(run.asked) / 2


def test_a_node_agent_runs_isolated_over_mcp():
    needs.program("node")
    if not (packages := needs.ROOT / "examples/mcp-node/node_modules").exists():
        needs.missing("run `npm install --prefix examples/mcp-node`")
    shutil.copytree(packages, "node_modules", ignore=shutil.ignore_patterns("*.map", "*.ts", "*.cts", "*.mts"))
    Path("agent.mjs").write_text(NODE)
    assert_witnessed(gateway.run_isolated(gateway.working, "--command", "node agent.mjs", *PRICES), 1)


@pytest.mark.parametrize(
    ("path", "module", "whole", "event"),
    [
        (gateway.PATHS[0], "openai.types.chat", "ChatCompletion", "ChatCompletionChunk"),
        (gateway.PATHS[1], "openai.types.responses", "Response", "ResponseStreamEvent"),
        (gateway.PATHS[2], "anthropic.types", "Message", "RawMessageStreamEvent"),
    ],
)
def test_the_loopback_provider_sends_what_the_sdks_types_describe(path, module, whole, event):
    types = needs.module(module)
    events = TypeAdapter(list[getattr(types, event)])
    for reply in (gateway.reply_to(path), gateway.reply_to(path, None)):
        assert getattr(types, whole).model_validate(reply).model == "mock-2026"
        assert len(events.validate_python(streams.events_of(reply))) > 3
