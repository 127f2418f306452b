"""Makes the traces beside this file, from real frameworks and their instrumentation, with a scripted loopback model.

Run `python export.py NAME` for each name in EXPORTS, in an environment of its own that has the packages listed in
versions.txt.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SYSTEM = "You answer support tickets."
PROMPT = "Read tickets 7 and 8, and tell the customer when the parcel comes."
ANSWER = "I told her Friday."
TURNS = [
    [("read_ticket", {"number": 7}), ("read_ticket", {"number": 8})],
    [("send_email", {"to": "zoe@customer.test", "body": "It comes on Friday."})],
]


def read_ticket(number: int) -> str:
    """Read a support ticket."""
    if number != 7:
        return "Error: no such ticket"
    return '{"from":"zoe@customer.test",  "body":"Where is my parcel?\\nIt was due at the café on Monday."}'


def send_email(to: str, body: str) -> str:
    """Send an email."""
    return "Sent."


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        first_tool = request["tools"][0].get("function", request["tools"][0])["name"]
        done = json.dumps(request.get("messages") or request["input"])
        turns = [[(first_tool, {})]] if first_tool.startswith("transfer_to_") else TURNS
        turn = next((turn for turn in turns if f"call_{turn[0][0]}" not in done), [])
        calls = {
            f"call_{name}_{n}": {"name": name, "arguments": json.dumps(args)} for n, (name, args) in enumerate(turn)
        }
        echoed = {name: request.get(name) for name in ("instructions", "tools")}
        reply = completion(calls) if "messages" in request else {**response(calls), **echoed}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": f"reply{len(done)}", "model": "scripted", **reply}).encode())


def completion(calls):
    asked = [{"id": name, "type": "function", "function": call} for name, call in calls.items()]
    message = {"role": "assistant", **({"tool_calls": asked} if calls else {"content": ANSWER})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def response(calls):
    asked = [{"type": "function_call", "id": f"fc_{name}", "call_id": name, **call} for name, call in calls.items()]
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    return {"object": "response", "created_at": 1, "status": "completed", "output": asked or [message]}


def agents_sdk(instrumentor, api):
    import agents

    agents.set_trace_processors([])
    agents.set_default_openai_api(api)
    instrumentor().instrument()
    tools = [agents.function_tool(read_ticket), agents.function_tool(send_email)]
    support = agents.Agent("support", instructions="You work in support.", tools=tools, model="scripted")
    agents.Runner.run_sync(agents.Agent("triage", instructions=SYSTEM, handoffs=[support], model="scripted"), PROMPT)


def langgraph(instrumentor):
    from langchain.agents import create_agent

    instrumentor().instrument()
    agent = create_agent("openai:scripted", [read_ticket, send_email], system_prompt=SYSTEM)
    agent.invoke({"messages": [{"role": "user", "content": PROMPT}]})


def agents_sdk_openinference(api):
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents_sdk(OpenAIAgentsInstrumentor, api)


def agents_sdk_genai(api):
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents_sdk(OpenAIAgentsInstrumentor, api)


def langgraph_openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    langgraph(LangChainInstrumentor)


def langgraph_genai():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    langgraph(LangchainInstrumentor)


def pydantic_ai_genai():
    from pydantic_ai import Agent

    Agent.instrument_all()
    Agent("openai-chat:scripted", instructions=SYSTEM, tools=[read_ticket, send_email]).run_sync(PROMPT)


EXPORTS = {
    "agents_sdk_chat_openinference": lambda: agents_sdk_openinference("chat_completions"),
    "agents_sdk_chat_genai": lambda: agents_sdk_genai("chat_completions"),
    "agents_sdk_responses_openinference": lambda: agents_sdk_openinference("responses"),
    "agents_sdk_responses_genai": lambda: agents_sdk_genai("responses"),
    "langgraph_openinference": langgraph_openinference,
    "langgraph_genai": langgraph_genai,
    "pydantic_ai_genai": pydantic_ai_genai,
}

if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(
        OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1",
        OPENAI_API_KEY="unused",
        OTEL_SEMCONV_STABILITY_OPT_IN="gen_ai_latest_experimental",
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY",
    )
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    EXPORTS[sys.argv[1]]()
    document = MessageToDict(encode_spans(exporter.get_finished_spans()))
    Path(__file__).with_name(sys.argv[1] + ".json").write_text(json.dumps(document) + "\n", encoding="utf-8")
