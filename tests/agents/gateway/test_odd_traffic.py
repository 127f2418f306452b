"""Nothing that an agent sends, or gets a provider to send, is a fault in ProofRun or stops the run."""

import json

from support import gateway
from support.gateway import STREAM, agent

ODD_REQUESTS = r"""
import socket

def raw(data):
    host, port = ADDRESS.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()[9:12].decode("latin-1")

def agent(task, tools):
    head = b"POST /v1/responses HTTP/1.1\r\nAuthorization: Bearer %b\r\n" % TOKEN.encode()
    bodies = {
        "empty": b"", "torn": b'{"a', "not UTF-8": b'{"user":"\xff"}', "deep": b"[" * 100_000,
        "twice": b'{"tools":[],"tools":[]}', "digits": b'{"n":%b}' % (b"9" * 5000),
        "values": b'{"input":[%b0]}' % (b"0," * 2**20),
    }
    seen = {name: str(ask(body)["status"]) for name, body in bodies.items()}
    seen["huge"] = raw(head + b"Content-Length: 99999999\r\n\r\n")
    seen["negative"] = raw(head + b"Content-Length: -1\r\n\r\n")
    for data in (b"\xff\0 \xfe\r\n\r\n", head + b"Content-Length: 9\r\n\r\n{", head + b"Api-Key: \xff\r\n\r\n"):
        raw(data)
    for value in (b"\xa0a", b"a\r\n b", b"\0\xff"):
        raw(head + b"Accept: %b\r\nContent-Length: 2\r\n\r\n{}" % value)
    for value in ("\ud800", "\0\x1b[2J", "x" * 9999, "\U0001f600" * 300, " ", "", 1e308, [[]], {"type": {}}):
        ask(model=value)
        ask(input=value, tools=value, tool_choice=value, previous_response_id=value)
    return json.dumps(seen)
"""


def test_odd_requests_from_an_isolated_agent_never_stop_the_run():
    run = gateway.run_isolated(gateway.echoing, *agent(ODD_REQUESTS), "--conversations")
    refused = dict.fromkeys(["empty", "torn", "not UTF-8", "deep", "twice", "digits"], "400")
    assert run.answer == {**refused, "values": "413", "huge": "413", "negative": "411"}


def test_odd_replies_never_stop_the_run():
    usage = dict.fromkeys(["prompt_tokens", "input_tokens", "output_tokens"], 10**400)
    deep = b'{"type":"response.created","id":%b,"response":{"id":%b}}' % ((b"[" * 900 + b"]" * 900,) * 2)
    values = [None, 1, "\ud800", [None], [[1]], {"a": 1}, [{"type": [], "message": 1, "delta": {"tool_calls": [{}]}}]]
    fields = "id", "model", "usage", "choices", "output", "content", "response", "type"
    odd = [json.dumps(dict.fromkeys(fields, value)).encode() for value in values]
    odd += [b"\xff\xfe\0", b"[]", deep, json.dumps({"usage": usage}).encode()]
    replies = [(200, body, {}) for body in odd] + [(400, body, {}) for body in odd]
    replies += [(200, [b"data: %b\n\ndata: [DONE]\n\n" % body], STREAM) for body in odd]
    source = f"""
    def agent(task, tools):
        for path in {gateway.PATHS[:2]}:
            for number in range({len(replies)}):
                ask(path=path, n=number)
        return str(ask()["status"])
    """

    def answer(request):
        return replies[request.body["n"]] if "n" in request.body else gateway.working(request)

    run = gateway.run(answer, *agent(source), "--conversations", "--price-input", 1, "--price-output", 1)
    assert run.answer == 200
    assert run.figures["requests"] == 2 * len(replies) + 1
