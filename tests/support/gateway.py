"""Runs through the gateway, against a loopback provider that streams.

An isolated run has a network of its own, so this module is also the program that serves the provider in there.
"""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from support import models, needs, streams
from support.commands import Result, cli, load, write_agent

KEY = "real/key-0123456789abcdefghij"
CALL = "get_vendor", {"vendor_id": "V-1"}
STREAM = {"Content-Type": "text/event-stream"}
PATHS = "/v1/chat/completions", "/v1/responses", "/v1/messages"
_CLIENT = """
import http.client
from urllib.parse import urlsplit
ADDRESS = urlsplit(os.environ.get("OPENAI_BASE_URL") or os.environ["ANTHROPIC_BASE_URL"]).netloc
TOKEN = os.environ.get("OPENAI_API_KEY") or os.environ["ANTHROPIC_API_KEY"]

def send(body=None, path="/v1/chat/completions", method="POST", token=TOKEN, address=ADDRESS, headers={}, **fields):
    body = {"model": "good", "messages": [], **fields} if body is None else body
    connection = http.client.HTTPConnection(address)
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    connection.request(method, path, data, {"Authorization": f"Bearer {token}", **headers})
    return connection.getresponse()

def ask(*arguments, **options):
    reply = send(*arguments, **options)
    return {"status": reply.status, "headers": dict(reply.headers), "text": reply.read().decode("latin-1")}
"""


@dataclass
class Asked:
    path: str
    headers: dict
    data: bytes

    @property
    def body(self):
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(self.data), dict):
                return body
        return {}

    @property
    def is_opening(self):
        return b'"role": "system"' in self.data


def reply_to(path, call=CALL, model="mock-2026"):
    build = models.BUILDERS[PATHS.index(path.partition("?")[0])]
    return streams.completed({"id": "resp_own", "model": model, **build(None if call else "Done", call, "id1", 100)})


def working(request):
    """Asks for one call, and answers once it has the result. Each reply has 100 tokens in and 10 out."""
    has_result = any(word in request.data for word in (b"tool_call_id", b"function_call_output", b"tool_result"))
    reply = reply_to(request.path, None if has_result or b"Say hello" in request.data else CALL)
    if not request.body.get("stream"):
        return 200, reply, {}
    return 200, streams.framed(streams.events_of(reply, with_usage="stream_options" in request.body)), STREAM


def echoing(request):
    """As llama.cpp does, it names whatever model was asked for, and fails on a name that is not text."""
    if not isinstance(name := request.body.get("model"), str):
        return refusal(500)
    return 200, reply_to(request.path, model=name), {}


def refusal(status, message="no", headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, {"retry-after-ms": "1", **(headers or {})}


@contextlib.contextmanager
def provider(answer, asked):
    """`answer` gives (status, body, headers). An iterable body goes out in chunks. None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append(request := Asked(self.path, {k.lower(): v for k, v in self.headers.items()}, data))
            self.close_connection = True
            if reply := answer(request):
                with contextlib.suppress(OSError):
                    self._send(*reply)

        def _send(self, status, body, headers):
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            self.send_response(status)
            framing = {"Content-Type": "application/json", "Transfer-Encoding": "chunked", "Connection": "close"}
            for name, value in (framing | headers).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                if piece is None:
                    return
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@dataclass
class Run:
    result: Result
    asked: list
    cases: list

    @property
    def answer(self):
        assert self.cases, self.result
        assert [case["error"] for case in self.cases if case["error"]] == []
        return json.loads(self.cases[0]["answer"])

    @property
    def figures(self):
        assert self.cases, self.result
        return self.cases[0]["gateway"]


def agent(source):
    """An agent that has `send` and `ask`."""
    return "--agent", write_agent(_CLIENT + textwrap.dedent(source))


def command(url, *options, kind="openai", shard="1/5", out="b.json"):
    """One shard in five is two cases."""
    plan = "--gateway", kind, "--base-url", url, "--api-key-env", "REAL", "--trials", 1, "--no-gate"
    with mock.patch.dict(os.environ, REAL=KEY):
        return cli("run", *plan, "--out", out, *(["--shard", shard] if shard else []), *options)


def _cases():
    return load("b.json")["cases"] if Path("b.json").exists() else []


def run(answer, *options, **named):
    with provider(answer, asked := []) as url:
        return Run(command(url, *options, **named), asked, _cases())


def run_isolated(answer, *options, kind="openai"):
    """`answer` is one of this module's functions."""
    if "--command" in options:
        needs.installed("mcp")
    program = [*needs.isolation(), sys.executable, "-m", __name__, answer.__name__, kind, *map(str, options)]
    done = subprocess.run(program, capture_output=True, env={**os.environ, "PYTHONPATH": str(needs.ROOT / "tests")})
    assert done.returncode == 0, done.stderr.decode()
    result, asked = json.loads(done.stdout)
    return Run(
        Result(**result), [Asked(path, headers, data.encode("latin-1")) for path, headers, data in asked], _cases()
    )


if __name__ == "__main__":
    finished = run(globals()[sys.argv[1]], "--isolate", *sys.argv[3:], kind=sys.argv[2])
    print(json.dumps([vars(finished.result), [(a.path, a.headers, a.data.decode("latin-1")) for a in finished.asked]]))
