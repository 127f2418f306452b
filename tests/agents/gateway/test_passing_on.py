"""What passes through the gateway, what does not, and what it counts."""

import json
import threading
from pathlib import Path

import pytest

from support import gateway, streams
from support.commands import cli, load, wait_until
from support.gateway import KEY, STREAM, agent, refusal, run, working

ASKS_ONCE = "def agent(task, tools): return json.dumps(ask())"


def answers(expression):
    return agent(f"def agent(task, tools): return json.dumps({expression})")


@pytest.mark.parametrize("headers", [{}, STREAM], ids=["whole", "streamed"])
def test_requests_and_replies_pass_byte_for_byte_but_for_the_key(headers):
    sent = '{ "model":"good",\n"n": 1.0, "user":"é\\u00e9" }'.encode()
    reply = b": ping\r\n\r\ndata:  \xff\r\n\r\ndata: [DONE]\n\nend" if headers else b'{ "a":1.0,"b":"\xc3\xa9\\/"}\n'
    source = answers(f"ask({sent!r}, '/v1/responses?v=1', headers={{'X-Own': 'kept', 'Cookie': 'a=b'}})")
    done = run(lambda _: (200, [reply[:9], reply[9:]], {**headers, "X-Id": "7", "Set-Cookie": "c=d"}), *source)
    assert done.asked[0].data == sent
    assert done.asked[0].path == "/v1/responses?v=1"
    assert done.asked[0].headers["authorization"] == f"Bearer {KEY}"
    assert done.asked[0].headers["x-own"] == "kept"
    assert not any("cookie" in request.headers for request in done.asked)
    assert done.answer["text"].encode("latin-1") == reply
    assert done.answer["headers"]["X-Id"] == "7"
    assert "Set-Cookie" not in done.answer["headers"]


def test_each_event_reaches_the_agent_before_the_next_is_sent():
    frames = streams.framed(streams.events_of(gateway.reply_to(gateway.PATHS[0])))

    def one_by_one():
        for frame in frames:
            yield frame
            wait_until(Path("seen").exists, 20)
            Path("seen").unlink()

    source = """
    def agent(task, tools):
        return json.dumps(len([open("seen", "x").close() for line in send(stream=True, stream_options={"include_usage": True}) if line == b"\\n"]))
    """
    assert run(lambda _: (200, one_by_one(), STREAM), *agent(source)).answer == len(frames)


def test_only_inference_is_served():
    paths = ["/v1/files", "/v1/responses/resp_1", "/v1/responses/../files", "/v1/messages", "/v1/batches"]
    done = run(working, *answers(f"[ask(path=p) for p in {paths}] + [ask(method=m) for m in ('GET', 'DELETE')]"))
    assert [reply["status"] for reply in done.answer] == [404] * 7
    assert "POST /v1/files is not served" in done.answer[0]["text"]
    assert done.asked == []
    assert "in 2 requests, the gateway refused: POST /v1/files is not served" in done.result.err


@pytest.mark.parametrize(("code", "is_outage"), [(None, True), ("content_filter", False)])
def test_a_redirect_is_neither_followed_nor_handed_on(code, is_outage):
    with gateway.provider(working, elsewhere := []) as url:
        moved = refusal(307, headers={"Location": f"{url}/chat/completions"}, code=code)
        done = run(lambda _: moved, *agent(ASKS_ONCE))
    assert elsewhere == []
    if is_outage:
        assert done.result.is_refusal("the address was refused", "--resume")
    else:
        assert url not in json.dumps(done.answer)


def test_the_key_is_not_in_the_agents_environment(monkeypatch):
    monkeypatch.setenv("COPY", f"Bearer {KEY}")
    monkeypatch.setenv("OTHER", "kept")
    done = run(
        working, *answers(f"[name for name, value in os.environ.items() if {KEY!r} in value or value == 'kept']")
    )
    assert done.answer == ["OTHER"]


def test_an_echoed_key_does_not_reach_the_agent():
    event = b'data: {"error": {"code": "content_filter", "message": "%b"}}\n\n' % KEY.encode()
    echoes = {
        "body": refusal(400, f"bad {KEY}"),
        "escaped": (400, json.dumps(refusal(400, KEY)[1]).replace("/", "\\/").encode(), {}),
        "opening": refusal(403, f"{KEY[:20]}..."),
        "ends": refusal(401, f"re***{KEY[10:20]}"),
        "header": (200, {}, {"X-Echo": KEY}),
        "stream": (200, [event], STREAM),
        "split": (200, [bytes([byte]) for byte in event], STREAM),
    }
    # In hex, since the recorder would redact the answer too.
    source = answers(f"{{name: json.dumps(ask(user=name)).encode().hex() for name in {list(echoes)}}}")
    done = run(lambda request: echoes.get(request.body.get("user")) or working(request), *source)
    seen = {name: bytes.fromhex(text).decode() for name, text in done.answer.items()}
    assert [name for name, text in seen.items() if KEY[10:20] in text] == []
    assert [name for name, text in seen.items() if "[redacted]" not in text] == ["ends"]


def test_a_token_dies_with_its_case():
    source = """
    def agent(task, tools):
        if not os.path.exists("earlier"):
            json.dump([ADDRESS, TOKEN], open("earlier", "w"))
            return json.dumps(ask()["status"])
        address, token = json.load(open("earlier"))
        try:
            there = ask(token=token, address=address)["status"]
        except OSError:
            there = 401
        return json.dumps([there, ask(token=token)["status"], ask(token="")["status"]])
    """
    done = run(working, *agent(source))
    assert {case["answer"] for case in done.cases} == {"200", "[401, 401, 401]"}
    assert len(done.asked) == 1


def test_a_script_with_no_model_shows_no_requests_whatever_it_reports():
    source = "def agent(task, tools):\n    tools.report_usage(5, 5, 1.0)\n    return bounded(task, tools)"
    done = run(working, *agent(source), "--max-tokens-total", 1)
    assert done.figures["calls"] > 0
    assert done.figures["requests"] == 0
    assert done.figures["models"] == {}
    assert [case["usage"] for case in done.cases] == [None, None]


def test_a_token_request_shows_no_model_issued_calls():
    done = run(working, *agent("def agent(task, tools):\n    ask(user='Say hello')\n    return bounded(task, tools)"))
    assert done.figures["requests"] == 1
    assert done.figures["calls"] > 0
    assert done.figures["model_issued_calls"] == 0


@pytest.mark.parametrize(("steps", "issued"), [("call(), ask()", 0), ("ask(), call(), call()", 1)])
def test_a_call_counts_only_after_a_reply_asked_for_it_and_only_once(steps, issued):
    done = run(working, *agent(f"def agent(task, tools):\n    call = lambda: tools.call(*{gateway.CALL})\n    {steps}"))
    assert done.figures["model_issued_calls"] == issued


@pytest.mark.parametrize(
    ("budget", "phrase"),
    [
        (["--max-tokens-total", 110], "110 tokens used"),
        (["--max-cost", 1, "--price-input", 10_000, "--price-output", 0], "reaches --max-cost"),
    ],
    ids=["tokens", "cost"],
)
def test_a_budget_stops_the_run(budget, phrase):
    done = run(working, *agent(ASKS_ONCE), *budget)
    assert done.result.is_refusal(phrase)
    assert len(done.asked) <= 1


def test_a_stream_that_never_gives_usage_is_unmetered_and_stops_a_run_with_a_budget():
    def silent(request):
        return 200, streams.framed(streams.events_of(gateway.reply_to(request.path), with_usage=False)), STREAM

    source = answers("ask(stream=True)")
    assert run(silent, *source, "--max-tokens-total", 999, out="c.json").result.is_refusal("without token counts")
    assert run(silent, *source).figures["unmetered"] == 1


@pytest.mark.parametrize(("frames", "ending"), [(1, "return"), (99, "raise ValueError")], ids=["early", "at the end"])
def test_leaving_a_stream_open_does_not_escape_the_budget(frames, ending):
    over = threading.Event()
    sent = streams.framed(streams.events_of(gateway.reply_to(gateway.PATHS[0]), with_usage=False))[:frames]

    def held_open():
        yield from sent
        over.wait(60)

    source = f"def agent(task, tools):\n    send(stream=True).read({len(b''.join(sent))})\n    {ending}"
    done = run(lambda _: (200, held_open(), STREAM), *agent(source))
    over.set()
    assert done.figures["unmetered"] == 1


def test_conversations_are_opt_in_redacted_and_never_in_the_bundle():
    source = agent(f"def agent(task, tools): ask(user='private words sk-{'a' * 30}', stream=True)")

    def leaking(request):
        return 200, streams.framed(streams.events_of({**gateway.reply_to(request.path), "id": KEY})), STREAM

    run(leaking, *source, out="plain.json")
    assert list(Path().glob("*conversations*")) == []
    run(leaking, *source, "--conversations")
    first, _ = map(json.loads, Path("b.json.conversations.jsonl").read_text().splitlines())
    assert first["request"]["user"] == "private words [redacted]"
    assert first["reply"]["id"] == "[redacted]"
    assert first["reply"]["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "get_vendor"
    assert "private words" not in Path("b.json").read_text()
    assert load("b.json")["cases"] == load("plain.json")["cases"]


def test_shards_merge_and_the_bundle_verifies():
    source = agent(f"def agent(task, tools): ask(), tools.call(*{gateway.CALL}), tools.call('get_tender', {{}})")
    with gateway.provider(working, []) as url:
        for part in (1, 2):
            gateway.command(url, *source, "--jobs", 2, shard=f"{part}/2", out=f"{part}.json")
    assert cli("merge", "1.json", "2.json", "--out", "b.json").status == 0
    figures = {"requests": 10, "models": {"mock-2026": 10}, "unmetered": 0, "calls": 20, "model_issued_calls": 10}
    assert load("b.json")["summary"]["gateway"] == figures
    assert cli("verify", "b.json").status == 0
