"""The Python guard's kinds, schemas and history, and that it decides as a run and `proofrun guard` do."""

import asyncio
import functools
import json
import queue
import random
from collections import Counter
from pathlib import Path

import pytest

from proofrun.calls import canonical_call
from proofrun.errors import MalformedError
from proofrun.mcp_guard.judge import Judge
from proofrun.mcp_guard.messages import Router
from proofrun.rules import CallDeniedError, Guard, ToolPolicy, gatekeeper
from support.declared import FORMAT_3, Visit, suite_with
from support.guard import POLICY, SCHEMAS, encoded, request


def policy(text=POLICY):
    Path("rules.toml").write_text(text)
    return ToolPolicy.load("rules.toml")


def test_a_protected_function_gets_the_arguments_as_they_were_judged():
    guard = Guard(policy(), schemas=SCHEMAS)

    @guard.protect
    def read(path, lines=None):
        return path, lines

    @guard.protect
    async def pay(**args):
        return args

    assert read("a/../b", lines="3") == ("/ws/b", 3)
    assert read("b") == ("/ws/b", None)
    assert asyncio.run(pay()) == {"sum": 5}
    assert asyncio.run(pay(sum="7")) == {"sum": 7}
    with pytest.raises(CallDeniedError, match="no-keys"):
        read("x/../keys/a")
    with pytest.raises(CallDeniedError, match="no schema"):
        guard.check("other", {})
    with pytest.raises(MalformedError, match="a kind to path, which is no argument of read"):
        Guard(policy(), schemas={"read": SCHEMAS["pay"]})


def test_under_an_older_policy_a_call_is_checked_and_made_exactly_as_it_was_given():
    checked, given = [], object()

    class Counting(Guard):
        def check(self, tool, args):
            checked.append(args)
            super().check(tool, args)

    @Counting(policy('format = "proofrun-tool-policy/1"\ndefault = "allow"'), state=lambda tool, args: {}).protect
    @functools.wraps(lambda first, second=2: None)
    def wrapper(*args, **kwargs):
        return args, kwargs

    assert wrapper(first=given) == ((), {"first": given})
    assert checked == [{"first": given, "second": 2}]


def test_each_conversation_has_its_own_history_and_outside_one_it_is_unknown():
    guard = Guard(policy())

    async def converse(path):
        with guard.conversation():
            guard.check("read", {"path": path})
            await asyncio.sleep(0)
            guard.check("send", {})

    async def both():
        return await asyncio.gather(converse("secret"), converse("notes"), return_exceptions=True)

    denied, allowed = asyncio.run(both())
    assert denied.decision.rule == "no-leak"
    assert allowed is None
    with pytest.raises(CallDeniedError, match="earlier calls are not known"):
        guard.check("send", {})


def test_a_running_call_counts_and_its_tool_cannot_rewrite_it():
    guard = Guard(policy())
    with guard.conversation(), guard.calling("read", {"path": "secret"}) as args:
        args["path"] = "/ws/notes"
        with pytest.raises(CallDeniedError, match="no-leak"):
            guard.check("send", {})


def test_history_is_limited_by_its_size_too(monkeypatch):
    monkeypatch.setattr(gatekeeper, "MAX_CHARACTERS_KEPT", 100)
    guard = Guard(policy())
    with guard.conversation():
        guard.check("read", {"path": "x" * 100})
        with pytest.raises(CallDeniedError, match="passed the limit"):
            guard.check("send", {})


PATHS = ["notes", "/ws//keys/a", "x/../keys/a", " ./secret ", "secret-missing", "/ws/../ws/secret", "~/a", "", 7, None]
VALUES = {
    "read": {"path": PATHS, "lines": [1, "2", 3.0, "x", None]},
    "send": {"to": ["A@x.example", "Ann <a@x.example>", "a@x.example, b@x.example", None], "cc": ["c", None, 1]},
    "pay": {"sum": [1, "13", 13.0, 100, "900", 101, 1.5, True, None, 2**60, [1]]},
    "none": {},
}


def drawn_call(draw):
    tool = draw.choices(list(VALUES), [4, 4, 3, 1])[0]
    args = {name: draw.choice(values) for name, values in VALUES[tool].items() if draw.random() < 0.8}
    return tool, args | ({"extra": 1} if draw.random() < 0.05 else {})


def present(args):
    return {name: value for name, value in args.items() if value is not None}


# Each of these gives the arguments that the tool got, or else the rule that denied the call.
def in_a_run(visit, tool, args):
    step = visit.episode.apply(canonical_call(tool, args))
    return None if step.prepared is None else step.effect.result.get("rule") or present(step.prepared)


def in_python(guard, tool, args):
    try:
        with guard.calling(tool, args) as judged:
            if judged.get("path", "").endswith("missing"):
                raise FileNotFoundError
    except FileNotFoundError:
        pass
    except CallDeniedError as error:
        return error.decision.rule
    return present(judged)


def over_mcp(rules):
    replies = queue.SimpleQueue()

    def server(line):
        message = json.loads(line)
        args = message["params"].get("arguments")
        result = {"tools": [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]}
        if args is not None:
            result = {"got": args, "isError": args.get("path", "").endswith("missing")}
        router.from_server(encoded({"id": message["id"], "result": result}))

    def call(tool, args):
        router.from_client(*router.read(encoded(request(1, tool, **args))))
        result = json.loads(replies.get_nowait())["result"]
        if "got" in result:
            return present(result["got"])
        return result["content"][0]["text"].partition("policy (rule ")[2].partition(")")[0] or None

    router = Router(Judge(rules, None, None), server, replies.put, pytest.fail)
    return call


def test_a_run_and_both_guards_decide_alike_on_any_sequence_of_calls():
    rules, draw, seen = policy(), random.Random(3), Counter()
    tools = {name: {"parameters": schema, "kinds": rules.kinds.get(name, {})} for name, schema in SCHEMAS.items()}
    tools["read"]["refuse"] = [{"when": "endswith(args.path, 'missing')", "error": "there is no such file"}]
    suite, guard = suite_with(format=FORMAT_3, root="/ws", tools=tools), Guard(rules, schemas=SCHEMAS)
    for _ in range(200):
        visit, through_mcp = Visit(suite, policy=rules), over_mcp(rules)
        with guard.conversation():
            for tool, args in (drawn_call(draw) for _ in range(12)):
                expected = in_a_run(visit, tool, args)
                assert in_python(guard, tool, args) == expected, (tool, args)
                assert through_mcp(tool, args) == expected, (tool, args)
                seen[tool if isinstance(expected, dict) else expected] += 1
    assert seen.keys() == {None, *SCHEMAS, *(rule.id for rule in rules.rules)}
    assert min(seen.values()) > 20
