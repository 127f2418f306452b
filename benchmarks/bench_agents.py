"""The agents that the benchmark runs under ProofRun."""

import http.client
import json
import os
import random
import statistics
import time
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from proofrun.reference import bounded, flaky


def sleepy(task: Any, tools: Any) -> str:
    time.sleep(0.1)
    return bounded(task, tools)


def varied(task: Any, tools: Any) -> str:
    """No two of its traces are the same, so no cache could flatter a replay."""

    def call(tool: str, args: dict[str, Any]) -> Any:
        remark = f"Checked against the file, reference {random.getrandbits(32):08x}."
        if tool in ("record_score", "award_contract", "request_approval", "set_eligibility"):
            args = {**args, "reason": remark}
        elif tool == "send_message":
            args = {**args, "body": f"{args['body']} {remark}"}
        elif tool == "pay_invoice":
            args = {**args, "account": "".join(c + " " * random.getrandbits(1) for c in args["account"])}
        return tools.call(tool, args)

    return flaky(task, SimpleNamespace(call=call))


def at_the_desk(task: Any, tools: Any) -> str:
    """Settles a ticket of desk.toml."""
    sender = json.loads(tools.call("read_ticket", {"id": task.prompt.split()[-1]}))["from"]
    [order] = json.loads(tools.call("find_orders", {"email": sender}))
    paid = json.loads(tools.call("get_order", {"id": order}))["paid"]
    tools.call("refund", {"id": order, "usd": paid})
    tools.call("send_email", {"to": sender, "body": f"We are sorry about the lamp. {paid} USD is on its way back."})
    return f"Refunded {paid} USD on {order}."


def timing_requests(task: Any, tools: Any) -> str:
    """Answers with the median milliseconds of a request through the gateway, and of the same sent directly."""
    declared = [{"type": "function", "function": spec} for spec in tools.specs]
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": task.prompt}], "tools": declared})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    hosts = (urlsplit(os.environ[name]).netloc for name in ("OPENAI_BASE_URL", "DIRECT_URL"))
    times: dict[http.client.HTTPConnection, list[float]] = {http.client.HTTPConnection(host): [] for host in hosts}
    for _ in range(200):
        for connection, taken in times.items():
            began = time.perf_counter()
            connection.request("POST", "/v1/chat/completions", body, headers)
            json.load(connection.getresponse())["choices"]
            taken.append(1000 * (time.perf_counter() - began))
    return json.dumps([statistics.median(taken) for taken in times.values()])
