"""`proofrun record`, as a process of its own, in front of a loopback provider."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from proofrun.agents.gateway.upstream import ROUTES
from support import gateway, needs, streams
from support.commands import PROOFRUN, cli, is_alive, process, wait_until
from support.isolation import apart

KEYED = "--api-key-env", "REAL"


def arguments(url, source, *options, kind="openai"):
    script = "import json, os, sys, time\n" + gateway._CLIENT + source
    return (
        "record",
        "--gateway",
        kind,
        "--base-url",
        url,
        *options,
        "--out",
        "r.jsonl",
        "--",
        sys.executable,
        "-c",
        script,
    )


def record(source, *options, answer=gateway.working, kind="openai", **named):
    with gateway.provider(answer, asked := []) as url:
        return process(*arguments(url, source, *options, kind=kind), env={"REAL": gateway.KEY}, **named), asked


def kept():
    return [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]


def test_it_warns_first_shares_the_terminal_keeps_no_key_and_names_the_next_command():
    source = "print('started', file=sys.stderr); print(ask(messages=[input(), os.environ['REAL']])['status'])"
    result, [asked] = record(source, *KEYED, input="typed\n")
    assert (result.status, result.out) == (0, "200\n")
    warning, started, _, last = result.err.splitlines()
    assert "tools are real" in warning
    assert started == "started"
    assert last == "next: proofrun suite new my-suite.toml --traces r.jsonl"
    assert asked.headers["authorization"] == f"Bearer {gateway.KEY}"
    request = {"model": "good", "messages": ["typed", "[redacted]"]}
    assert kept() == [{"format": "proofrun-recording/1", "request": request, "response": gateway.reply_to(asked.path)}]
    assert Path("r.jsonl").stat().st_mode & 0o777 == 0o600


def test_what_a_run_would_refuse_goes_through_and_ours_is_sent_only_for_the_token():
    def answer(request):
        return gateway.working(request) if "chat" in request.path else (200, b"not JSON", {})

    source = """
own = "the-agents-own-key-0123456789"
print(ask(path="/v1/models?limit=1", method="GET")["text"], ask(b"\\xff", path="/v1/files")["text"])
ask(token=own, messages=[own, "x" * (17 << 20)], web_search_options={})
"""
    result, asked = record(source, *KEYED, answer=answer)
    assert (result.status, result.out) == (0, "not JSON not JSON\n")
    assert [request.path for request in asked] == ["/v1/models?limit=1", "/v1/files", "/v1/chat/completions"]
    assert asked[1].data == b"\xff"
    assert asked[2].headers["authorization"] == "Bearer the-agents-own-key-0123456789"
    assert [line["request"]["messages"][0] for line in kept()] == ["[redacted]"]
    assert "GET /models was passed on, and not kept" in result.err


def test_only_answers_are_kept_and_a_failure_is_left_to_the_agent():
    def answer(request):
        if request.body["model"] == "cut":
            return 200, gateway.working(request)[1][:2], gateway.STREAM
        return gateway.refusal(429, "slow down") if request.body["model"] == "busy" else gateway.working(request)

    source = "print(ask(model='busy')['status']); ask(model='cut', stream=True); ask(); sys.exit(7)"
    result, asked = record(source, answer=answer)
    assert (result.status, result.out, len(asked)) == (7, "429\n", 3)
    assert [line["request"]["model"] for line in kept()] == ["good"]
    assert "slow down" in result.err
    assert "status 7" in result.err


def test_a_whole_stream_is_kept_though_the_provider_never_hangs_up():
    released = threading.Event()

    def lingering(request):
        yield from gateway.working(request)[1]
        released.wait()

    source = "next(line for line in send(stream=True) if b'[DONE]' in line)"
    result, _ = record(source, answer=lambda request: (200, lingering(request), gateway.STREAM))
    released.set()
    assert result.status == 0, result
    assert kept()[0]["response"]["choices"][0]["finish_reason"] == "tool_calls"


def test_with_no_request_it_says_what_to_check_and_leaves_no_file():
    result, _ = record("")
    assert result.status == 2
    assert "no model request came through" in result.err
    assert "OPENAI_BASE_URL" in result.err
    assert not Path("r.jsonl").exists()


def test_it_runs_nothing_over_an_earlier_file_or_past_an_unnamed_endpoint(monkeypatch):
    Path("r.jsonl").write_text("earlier")
    assert "already exists" in cli(*arguments("http://127.0.0.1/v1", "open('ran', 'w')")).err
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
    assert "--base-url" in cli("record", "--gateway", "openai", "--out", "new.jsonl", "touch", "ran").err
    assert Path("r.jsonl").read_text() == "earlier"
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans over")
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupt_loses_nothing_and_leaves_no_process(send, number):
    source = """
import signal, subprocess
signal.signal(signal.SIGINT, signal.SIG_DFL)
print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid, flush=True)
ask()
time.sleep(60)
"""
    with gateway.provider(gateway.working, []) as url:
        command = [*PROOFRUN, *arguments(url, source)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as recording:
            daemon = int(recording.stdout.readline())
            wait_until(lambda: Path("r.jsonl").read_text().endswith("\n"))
            send(recording.pid, number)
    assert recording.returncode == 128 + number
    assert len(kept()) == 1
    assert not is_alive(daemon)


@pytest.mark.parametrize("path", gateway.PATHS)
@pytest.mark.parametrize("call", [gateway.CALL, None])
def test_a_stream_becomes_the_plain_body(path, call):
    stream, reply = (ROUTES["openai"] | ROUTES["anthropic"])[path].stream(), gateway.reply_to(path, call)
    stream.read(b"".join(streams.framed(streams.events_of(reply))))
    assert {name: stream.reply()[name] for name in reply} == reply


SDKS = {
    "openai": """
import openai
client, messages = openai.OpenAI(), [{"role": "user", "content": "Go."}]
for create, given in (client.chat.completions.create, "messages"), (client.responses.create, "input"):
    create(model="m", **{given: messages})
    list(create(model="m", stream=True, **{given: messages}))
""",
    "anthropic": """
import anthropic
client, request = anthropic.Anthropic(), dict(model="m", max_tokens=9, messages=[{"role": "user", "content": "Go."}])
client.messages.create(**request)
list(client.messages.create(stream=True, **request))
""",
}


def with_an_sdk(kind):
    return vars(record(SDKS[kind], *KEYED, kind=kind)[0])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "formats"), [("openai", 2), ("anthropic", 1)])
def test_an_official_sdk_leaves_the_same_body_streamed_or_not(tmp_path, kind, formats):
    needs.installed(kind)
    result = apart(tmp_path, with_an_sdk, kind)
    assert result["status"] == 0, result
    lines = kept()
    assert [line["request"].get("stream", False) for line in lines] == [False, True] * formats
    for plain, streamed in zip(lines[::2], lines[1::2], strict=True):
        assert {name: streamed["response"][name] for name in plain["response"]} == plain["response"]


def test_a_full_disk_spares_the_agent_and_the_earlier_lines():
    limited = needs.program("prlimit"), "--fsize=2000"
    result, _ = record("print([ask(messages=[text])['status'] for text in ('a', 'b' * 3000, 'c')])", prefix=limited)
    assert (result.status, result.out) == (2, "[200, 200, 200]\n")
    assert [line["request"]["messages"] for line in kept()] == [["a"]]
    assert "the later requests were not kept" in result.err
