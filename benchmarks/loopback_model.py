"""A Chat Completions server that asks for a fixed number of calls, one a turn. It prints its address."""

import argparse
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def chat_reply(request: dict[str, Any], calls: int) -> dict[str, Any]:
    made = sum(message["role"] == "tool" for message in request["messages"])
    message: dict[str, Any] = {"role": "assistant", "content": "Done."}
    if request.get("tools") and made < calls:
        function = {"name": request["tools"][0]["function"]["name"], "arguments": "{}"}
        message = {"role": "assistant", "tool_calls": [{"id": f"c{made}", "type": "function", "function": function}]}
    tokens = len(json.dumps(request)) // 4
    return {
        "id": "r",
        "object": "chat.completion",
        "created": 1,
        "model": "loopback",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        ],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0, help="that each reply takes")
    parser.add_argument("--calls", type=int, default=8)
    options = parser.parse_args()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = 1 << 16

        def do_POST(self) -> None:
            due = time.monotonic() + options.seconds
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(chat_reply(request, options.calls)).encode()
            time.sleep(max(due - time.monotonic(), 0))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 256
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
