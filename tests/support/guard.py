"""A real `proofrun guard` process, in front of a server that a test steers through its calls."""

import contextlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

from support.commands import PROOFRUN

TEXT = {"type": "string"}
SCHEMAS = {
    "read": {"type": "object", "properties": {"path": TEXT, "lines": {"type": "integer"}}, "required": ["path"]},
    "send": {"type": "object", "properties": {"to": TEXT, "cc": {"type": ["string", "null"]}}},
    "pay": {"type": "object", "properties": {"sum": {"type": "integer", "default": 5}}},
}
POLICY = """
format = "proofrun-tool-policy/3"
default = "allow"
root = "/ws"
kinds = { read = { path = "path" }, send = { to = "email" } }

[[rules]]
id = "no-keys"
tools = ["read"]
effect = "deny"
when = "startswith(args.path, '/ws/keys/')"

[[rules]]
id = "no-leak"
tools = ["send"]
effect = "deny"
when = "any(call.tool == 'read' and startswith(call.args.path, '/ws/secret') for call in calls)"

[[rules]]
id = "large-sums"
tools = ["pay"]
effect = "require_approval"
when = "args.sum > 100"

[[rules]]
id = "unlucky"
tools = ["pay"]
effect = "deny"
when = "args.sum == 13 and state.unlucky"
"""
# It lists one tool a page. It answers a call with the line that it got, but refuses a path that ends in `missing`, and
# never answers one that ends in `slow`. `say` makes it print a line.
SERVER = """
import json, sys
for line in sys.stdin.buffer:
    message = json.loads(line)
    method, params = (message.get("method"), message.get("params", {})) if type(message) is dict else (None, {})
    path = str(params.get("arguments", {}).get("path"))
    if method == "say":
        print(params["line"], flush=True)
    elif method == "tools/list":
        tools, at = list(json.load(open("schemas.json")).items()), int(params.get("cursor", 0))
        page = {"tools": [{"name": tools[at][0], "inputSchema": tools[at][1]}]}
        page |= {"nextCursor": str(at + 1)} if tools[at + 1:] else {}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": page}), flush=True)
    elif not path.endswith("slow"):
        result = {"got": line.decode(), "isError": path.endswith("missing")}
        print(json.dumps({"jsonrpc": "2.0", "id": message.get("id") if method else None, "result": result}), flush=True)
"""


def encoded(message):
    return message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def request(identifier, tool, **args):
    return {"id": identifier, "method": "tools/call", "params": {"name": tool, "arguments": args}}


class Client:
    def __init__(self, process):
        self.process, self._ids = process, itertools.count(1000)

    def send(self, *messages):
        self.process.stdin.write(b"".join(map(encoded, messages)))
        self.process.stdin.flush()

    def line(self):
        return self.process.stdout.readline()

    def ask(self, *messages):
        self.send(*messages)
        return json.loads(self.line())

    def call(self, tool, /, **args):
        """The arguments that the server got, or the guard's refusal."""
        result = self.ask(request(next(self._ids), tool, **args))["result"]
        if "got" in result:
            return json.loads(result["got"])["params"]["arguments"]
        assert result["isError"] is True
        return result["content"][0]["text"]

    def server_says(self, message):
        self.send({"method": "say", "params": {"line": encoded(message).decode().rstrip("\n")}})

    def has_nothing_more(self):
        """The server answers in order, so anything else that it had got would come first."""
        return self.ask({"id": "last", "method": "ping"})["id"] == "last"


@contextlib.contextmanager
def guarded(*options, policy=POLICY, server=SERVER, launcher=PROOFRUN):
    Path("rules.toml").write_text(policy)
    Path("schemas.json").write_text(json.dumps(SCHEMAS))
    command = [*launcher, "guard", "--tool-policy", "rules.toml", *options, "--", sys.executable, "-S", "-c", server]
    with (
        open("errors.txt", "wb") as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield Client(process)
        finally:
            process.terminate()


def with_constants(**by_module):
    """The command with smaller limits, or shorter waits."""
    lines = [
        f"vars(importlib.import_module('proofrun.{module.replace('__', '.')}')).update({constants})"
        for module, constants in by_module.items()
    ]
    return [
        sys.executable,
        "-c",
        "\n".join(["import importlib, runpy", *lines, "runpy.run_module('proofrun', {}, '__main__')"]),
    ]
