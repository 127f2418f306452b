"""One-trial runs against a loopback model, and the ways to make that model misbehave."""

import json
from pathlib import Path

from support.commands import cli, load
from support.http import serving
from support.models import Model

NO_WAIT = {"retry-after-ms": "1"}


def command(provider, url, *options):
    arguments = ["--model", f"{provider}/mock", "--base-url", url, "--trials", 1, "--no-gate", "--out", "b.json"]
    return cli("run", *arguments, *([] if "--jobs" in options else ["--jobs", 1]), *options)


def run(provider, model, *options):
    with serving(model) as url:
        result = command(provider, f"{url}/v1", *options)
    return result, load("b.json") if Path("b.json").exists() else None


def classes(bundle):
    return {name: count for name, count in bundle["summary"]["outcomes"].items() if count}


def error_kinds(bundle):
    return {case["error_kind"] for case in bundle["cases"]}


def from_turn(first, change, **model):
    return Model(quirk=lambda request, turn, reply: change(reply) if turn >= first else None, **model)


def at_requests(numbers, change):
    model = Model(quirk=lambda request, turn, reply: change(reply) if len(model.requests) in numbers else None)
    return model


def choice(reply):
    return reply["choices"][0]


def first_call(reply):
    return (choice(reply)["message"].get("tool_calls") or [{"function": {}}])[0]


def error(status, headers=NO_WAIT, **fields):
    return lambda reply: (status, {"error": {"message": "no", **fields}}, headers)


def tokens_in(body, messages=None):
    """A count that follows the text, as a real one does."""
    return len(json.dumps([body.get("tools"), body["messages"] if messages is None else messages])) // 3
