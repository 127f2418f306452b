"""A model's server that asks for a fixed number of calls, one a turn. It prints its address.

It speaks Chat Completions, and Messages with a prompt cache. A GET takes the bill for Messages, and empties the cache.
"""

import argparse
import hashlib
import json
import threading
import time
import uuid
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


class PromptCache:
    """As Anthropic documents it. A prefix is stored only at a mark, and found up to 20 blocks before a later one."""

    LOOKBACK, WRITE_PRICE, READ_PRICE = 20, 1.25, 0.1

    def __init__(self, shortest: int) -> None:
        self._shortest, self._lock = shortest, threading.Lock()
        self._stored: set[bytes] = set()
        self._bill = 0.0

    def usage(self, request: dict[str, Any]) -> dict[str, int]:
        blocks = [*request.get("tools", []), *_blocks(request["system"])]
        blocks += [block for message in request["messages"] for block in _blocks(message["content"])]
        marks = [n for n, block in enumerate(blocks) if block.get("cache_control")]
        marks += [len(blocks) - 1] if request.get("cache_control") else []
        digest, tokens, prefixes = hashlib.sha256(), 0, []
        for block in blocks:
            text = json.dumps({name: value for name, value in block.items() if name != "cache_control"})
            digest.update(text.encode())
            tokens += len(text) // 4
            prefixes.append((digest.digest(), tokens))
        looked_at = [prefix for mark in marks for prefix in prefixes[max(mark + 1 - self.LOOKBACK, 0) : mark + 1]]
        kept = dict(prefixes[mark] for mark in marks if prefixes[mark][1] >= self._shortest)
        with self._lock:
            read = max((size for key, size in looked_at if key in self._stored), default=0)
            written = max([read, *kept.values()]) - read
            self._stored.update(kept)
            self._bill += tokens - read - written + self.WRITE_PRICE * written + self.READ_PRICE * read
        plain = tokens - read - written
        return {"input_tokens": plain, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}

    def settle(self) -> float:
        """The bill, in tokens at the plain price."""
        with self._lock:
            bill, self._bill, self._stored = self._bill, 0, set()
        return bill


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def messages_reply(request: dict[str, Any], calls: int, cache: PromptCache) -> dict[str, Any]:
    block: dict[str, Any] = {"type": "text", "text": "Done."}
    if request.get("tools") and len(request["messages"]) // 2 < calls:
        # Real ids differ between conversations, so that no case finds another's turns in the cache.
        block = {"type": "tool_use", "id": uuid.uuid4().hex, "name": request["tools"][0]["name"], "input": {}}
    return {
        "model": "loopback",
        "content": [block],
        "stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn",
        "usage": {**cache.usage(request), "output_tokens": 10},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0, help="that each reply takes")
    parser.add_argument("--calls", type=int, default=8)
    parser.add_argument("--shortest-cached", type=int, default=1024, help="in tokens")
    options = parser.parse_args()
    cache = PromptCache(options.shortest_cached)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = 1 << 16

        def do_POST(self) -> None:
            due = time.monotonic() + options.seconds
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_messages = self.path.endswith("/messages")
            reply = messages_reply(request, options.calls, cache) if is_messages else chat_reply(request, options.calls)
            body = json.dumps(reply).encode()
            time.sleep(max(due - time.monotonic(), 0))
            self._send(body)

        def do_GET(self) -> None:
            self._send(json.dumps(cache.settle()).encode())

        def _send(self, body: bytes) -> None:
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
