"""What `proofrun guard` passes, tidies and refuses, seen from both ends of a real process."""

import hashlib
import json
from pathlib import Path

from support.commands import cli, load
from support.declared import THIRD, library
from support.guard import POLICY, SCHEMAS, encoded, guarded, request, with_constants

LEAK = "refused by the tool policy (rule no-leak)"
NO_HISTORY = 'format = "proofrun-tool-policy/3"\ndefault = "allow"\n'
CALL = encoded(request(1, "read", path="/ws/keys/a"))


def rule(tool, effect, when):
    return f'[[rules]]\nid = "other"\ntools = ["{tool}"]\neffect = "{effect}"\nwhen = "{when}"\n'


def resource(uri):
    return {"id": 1, "method": "resources/read", "params": {"uri": uri}}


def test_what_is_not_judged_passes_byte_for_byte_both_ways():
    from_client = [
        b'{"method":"initialize",  "id":1,"jsonrpc":"2.0","params":{"x":1.0,"y":"\\u00e9\xc3\xa9"}}\n',
        b'{"jsonrpc":"2.0", "method":"notifications/initialized"}\n',
        b'{"jsonrpc":"2.0", "id":7, "result":{"roots":[]}}\n',
        b'[{"jsonrpc":"2.0", "id":2, "method":"ping"}]\n',
        encoded(resource("file:///ws/secret")),
    ]
    from_server = [
        b'{"jsonrpc":"2.0",  "id":7,"method":"sampling/createMessage","params":{"x":1e2}}\n',
        b'{"jsonrpc":"2.0","method":"notifications/progress"}\n',
        b'[{"jsonrpc":"2.0","id":2,"result":{}}]\n',
    ]
    with guarded(policy=NO_HISTORY) as client:
        for line in from_client:
            assert client.ask(line)["result"]["got"].encode() == line
        for line in from_server:
            client.server_says(line)
            assert client.line() == line
        for junk in b"Listening...", b"42", b'{"level": "info"}':
            client.server_says(junk)
        assert client.has_nothing_more()
    assert Path("errors.txt").read_text() == 'Listening...\n42\n{"level": "info"}\n'


def test_the_server_gets_what_was_judged_and_nothing_that_was_denied():
    with guarded() as client:
        assert client.call("read", path="a/../b", lines="3") == {"path": "/ws/b", "lines": 3}
        assert client.call("read", path="b", lines=None) == {"path": "/ws/b"}
        assert client.call("send", to="Ann <ANN@x.example>", cc=None) == {"to": "ann@x.example", "cc": None}
        assert client.call("pay") == {"sum": 5}
        assert "(rule no-keys)" in client.call("read", path="x/../keys/a")
        assert "plain path" in client.call("read", path="~/keys/a")
        assert "unknown argument" in client.call("read", path="a", Path="/ws/keys/a")
        assert "no such tool" in client.call("Read", path="/ws/keys/a")
        assert "(rule large-sums): nobody gave the approval" in client.call("pay", sum="900")
        assert "(rule unlucky): the rule could not be evaluated" in client.call("pay", sum=13)
        assert "beyond 2^53" in client.call("pay", sum=2**60)
        assert client.has_nothing_more()


def test_a_call_in_a_form_that_the_guard_does_not_understand_never_reaches_the_server():
    forms = {
        b"[" + CALL.strip() + b"]\n": "batch",
        CALL.replace(b'"method"', b'"Method"'): "misspelt",
        CALL.replace(b"tools/call", b"Tools/Call "): "misspelt",
        CALL.replace(b'"method"', b'"method": "ping", "METHOD"'): "misspelt",
        CALL.replace(b'"params"', b'"params": {"name": "pay"}, "Params"'): "misspelt",
        CALL.replace(b'"name"', b'"name": "pay", "Name"'): "misspelt",
        CALL.replace(b"}}}", b'}}, "method": "ping"}'): "duplicate key",
        CALL.replace(b'{"path": "/ws/keys/a"}', b'"{}"'): "must be an object",
        CALL.replace(b'"/ws/keys/a"', b"[" * 70 + b"]" * 70): "nested deeper",
    }
    with guarded() as client:
        for line, cause in forms.items():
            reply = client.ask(line)
            assert cause in reply["error"]["message"], line
            assert reply["id"] == 1
        assert client.ask(encoded({"method": "ping"}).strip() + CALL)["error"]["code"] == -32700
        inside = b'{"jsonrpc": "2.0", "id": 2, "method": "ping", "x":\r' + CALL.strip() + b"\r}\n"
        assert "\r" not in client.ask(inside)["result"]["got"]
        client.send(encoded(request(1, "pay")).replace(b'"id": 1, ', b""))
        assert client.has_nothing_more()


def test_calls_that_overlap_are_judged_in_order_and_a_running_one_counts():
    failed = {"id": 2, "error": {"code": -32603, "message": "No."}}
    with guarded() as client:
        client.call("read", path="secret-missing")
        client.send(request(1, "send"), request(2, "read", path="secret-slow"), request(3, "send"))
        replies = {reply["id"]: reply["result"] for reply in (json.loads(client.line()) for _ in range(2))}
        assert "got" in replies[1]
        assert LEAK in replies[3]["content"][0]["text"]
        assert "no running call" in client.ask(request(2, "read", path="missing"))["error"]["message"]

        client.server_says({"id": 2, "method": "ping", "error": {}})
        client.line()
        assert LEAK in client.call("send")
        client.server_says(failed)
        client.line()
        assert client.call("send") == {}

        client.ask(
            request(2, "read", path="secret-slow"), {"method": "notifications/cancelled", "params": {"requestId": 2}}
        )
        client.server_says(failed)
        client.line()
        assert LEAK in client.call("send")


def test_past_the_historys_limit_the_rules_that_read_it_deny():
    with guarded(launcher=with_constants(rules__gatekeeper={"MAX_CALLS_KEPT": 2})) as client:
        assert [client.call("send") for _ in range(3)] == [{}] * 3
        assert "they passed the limit of 2 calls" in client.call("send")
        assert client.call("pay") == {"sum": 5}


def test_schemas_are_asked_for_again_when_the_tools_may_have_changed():
    def default_becomes(value):
        Path("schemas.json").write_text(json.dumps(SCHEMAS).replace('"default": 5', f'"default": {value}'))

    with guarded() as client:
        assert client.call("pay") == {"sum": 5}
        default_becomes(900)
        client.server_says({"method": "notifications/tools/list_changed"})
        client.line()
        assert "large-sums" in client.call("pay")
        default_becomes(6)
        client.ask({"id": 1, "method": "tools/list"})
        assert client.call("pay") == {"sum": 6}
        Path("schemas.json").write_text(json.dumps(SCHEMAS).replace('"path"', '"file"'))
        client.ask({"id": 2, "method": "tools/list"})
        assert "a kind to path, which is no argument of read" in client.call("read", file="keys/a")


def test_under_rules_that_read_history_only_a_rule_allows_a_resource_or_a_prompt():
    with guarded(policy=POLICY + rule("resources/read", "allow", "args.uri == 'help:'")) as client:
        assert "got" in client.ask(resource("help:"))["result"]
        assert "none allows resources/read" in client.ask(resource("file:///ws/secret"))["error"]["message"]
        prompt = {"id": 1, "method": "prompts/get", "params": {"name": "p"}}
        assert "none allows prompts/get" in client.ask(prompt)["error"]["message"]
        assert client.has_nothing_more()


def test_a_rule_about_resources_holds_without_history_too():
    with guarded(policy=NO_HISTORY + rule("resources/read", "deny", "args.uri != 'help:'")) as client:
        assert "got" in client.ask(resource("help:"))["result"]
        assert "(rule other)" in client.ask(resource("file:///ws/secret"))["error"]["message"]


def test_the_state_is_read_for_each_call_and_one_that_cannot_be_read_denies():
    (state := Path("state.json")).write_text('{"unlucky": false}')
    with guarded("--state", state) as client:
        assert client.call("pay", sum=13) == {"sum": 13}
        state.write_bytes(b'\xef\xbb\xbf{"unlucky": true}\r\n')
        assert "(rule unlucky): the rule's effect is deny" in client.call("pay", sum=13)
        for text, cause in ('{"unlucky": fa', "not valid JSON"), ("[]", "one JSON object"):
            state.write_text(text)
            assert cause in client.call("pay")
            assert cause in client.call("pay")
        state.unlink()
        assert "state.json" in client.call("pay")


def test_the_log_has_each_decision_with_the_digest_that_a_plan_has():
    (log := Path("log.jsonl")).write_text("{}\n")
    with guarded("--log", log, policy=NO_HISTORY + rule("lend", "deny", "args.book == 'b2'")) as client:
        Path("schemas.json").write_text(json.dumps({"lend": {"properties": {"book": {}}}}))
        client.call("lend", book="b1")
        client.call("lend", book="b2")
        client.ask(b"junk\n")
        _, *lines = map(json.loads, log.read_text().splitlines())
        log.unlink()
        log.mkdir()
        assert "log.jsonl: cannot write it" in client.call("lend", book="b1")
    cli("run", "--agent", "a:b", "--suite", library(THIRD), "--tool-policy", "rules.toml", "--write-plan", "plan.json")
    assert {line["policy_sha256"] for line in lines} == {load("plan.json")["tool_policy"]["sha256"]}
    decisions = [(line["tool"], line["effect"], line["rule"]) for line in lines]
    assert decisions == [("lend", "allow", None), ("lend", "deny", "other"), (None, "deny", None)]
    assert lines[0]["args_sha256"] == hashlib.sha256(b'{"book":"b1"}').hexdigest()


def test_an_unusable_file_is_refused_before_the_server_starts():
    Path("rules.toml").write_text(POLICY)
    Path("state.json").write_text("[")
    for option, file in ("--state", "state.json"), ("--state", "none.json"), ("--log", "none/log.jsonl"):
        assert cli("guard", "--tool-policy", "rules.toml", option, file, "--", "touch", "started").is_refusal(file)
    assert not Path("started").exists()
