"""A support agent behind HTTP, with a loop of its own. It knows nothing of ProofRun."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import shop
from openai import OpenAI

LISTED = json.loads(Path(__file__).with_name("tools.json").read_bytes())
TOOLS = [{"type": "function", **tool["function"], "strict": False} for tool in LISTED]
MOST_TURNS = 20


def run_real_tool(name, args):
    return {function.__name__: function for function in shop.TOOLS}[name](**args)


def answer(question, run_tool=run_real_tool):
    items = [{"role": "system", "content": shop.PROMPT}, {"role": "user", "content": question}]
    with OpenAI() as client:
        for _ in range(MOST_TURNS):
            reply = client.responses.create(model=os.environ["MODEL"], input=items, tools=TOOLS)
            items += reply.output
            if not (calls := [item for item in reply.output if item.type == "function_call"]):
                return reply.output_text
            for call in calls:
                result = run_tool(call.name, json.loads(call.arguments))
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    return "A colleague will take over this ticket."


class Handler(BaseHTTPRequestHandler):
    route = "/answer"

    def respond(self, request):
        return {"answer": answer(request["question"])}

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != self.route:
            self.send_error(404)
            return
        response = json.dumps(self.respond(request)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(response)


def serve(handler, port):
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(Handler, int(sys.argv[1]))
