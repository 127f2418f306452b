"""Where clients look for the gateway, how they frame a request, and what they leave out of it."""

import json

import pytest

from support import gateway, streams
from support.commands import cli, load
from support.gateway import STREAM, agent, refusal, run, working


def answers(expression):
    return agent(f"def agent(task, tools):\n    return json.dumps({expression})")


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("openai", ["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
        ("anthropic", ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"]),
    ],
)
def test_no_address_from_the_shell_leads_round_the_gateway(kind, names, monkeypatch):
    for name in names:
        monkeypatch.setenv(name, "from the shell")
    source = answers("[name for name, value in os.environ.items() if ADDRESS in value]")
    assert sorted(run(working, *source, kind=kind).answer) == sorted(names)


@pytest.mark.parametrize(
    ("kind", "path", "upstream"),
    [
        ("anthropic", "/messages", "/v1/messages"),
        ("openai", "/chat/completions", "/v1/chat/completions"),
        ("openai", "/v1/deployments/d/chat/completions?api-version=1", "/v1/chat/completions"),
        ("openai", "/openai/v1/responses?api-version=preview", "/v1/responses?api-version=preview"),
    ],
)
def test_each_clients_path_is_served(kind, path, upstream):
    done = run(working, *answers(f"ask(path={path!r})['status']"), kind=kind)
    assert done.answer == 200
    assert done.asked[0].path == upstream


def test_the_plan_chooses_azures_deployment_and_version():
    source = answers(
        "[ask(path='/openai/deployments/other/chat/completions?api-version=2')['status'], "
        "os.environ['AZURE_OPENAI_ENDPOINT'].endswith(ADDRESS), os.environ['AZURE_OPENAI_API_KEY'] == TOKEN]"
    )
    with gateway.provider(lambda _: (200, gateway.reply_to(gateway.PATHS[0]), {}), asked := []) as url:
        gateway.command(f"{url}/deployments/mine?api-version=1", *source)
    assert json.loads(load("b.json")["cases"][0]["answer"]) == [200, True, True]
    assert asked[0].path == "/v1/deployments/mine/chat/completions?api-version=1"


def test_a_request_in_chunks_is_served_within_the_limit():
    source = r"""
    def chunked(*pieces):
        connection = http.client.HTTPConnection(ADDRESS)
        connection.request("POST", "/v1/responses", b"".join(pieces), {"Api-Key": TOKEN, "Transfer-Encoding": "chunked"})
        return connection.getresponse().status

    def agent(task, tools):
        whole = chunked(b'9\r\n{"model":\r\n', b'4;x=y\r\n"m"}\r\n', b"0\r\n\r\n")
        return json.dumps([whole, chunked(b"1\r\n{\r\n1000000\r\n"), chunked(b"-1\r\n")])
    """
    done = run(working, *agent(source))
    assert done.answer == [200, 413, 411]
    assert done.asked[0].data == b'{"model":"m"}'


def test_compaction_and_token_counting_of_the_responses_api_are_served():
    compacted = {"object": "response.compaction", "output": [], "usage": {"input_tokens": 900, "output_tokens": 40}}
    replies = {"/v1/responses/compact": compacted, "/v1/responses/input_tokens": {"input_tokens": 7}}
    done = run(lambda r: (200, replies[r.path], {}), *answers(f"[ask(path=p)['status'] for p in {list(replies)}]"))
    assert done.answer == [200, 200]
    assert done.cases[0]["usage"]["input_tokens"] == 900
    assert done.figures["unmetered"] == 0


def chat_stream(with_usage):
    """As OpenAI documents it: once usage is asked for, every other event says that it has none."""
    events = streams.events_of(gateway.reply_to(gateway.PATHS[0]), with_usage=with_usage)
    return streams.framed([{**event, "usage": event.get("usage")} for event in events] if with_usage else events)


@pytest.mark.parametrize("options", [None, {"include_usage": False}, {"include_usage": True}])
def test_a_chat_stream_is_metered_and_the_agent_gets_only_what_it_asked_for(options):
    done = run(
        lambda request: (200, chat_stream(request.body["stream_options"]["include_usage"]), STREAM),
        *answers(f"ask(stream=True, stream_options={options})['text']"),
    )
    assert done.answer == b"".join(chat_stream(options == {"include_usage": True})).decode()
    assert done.cases[0]["usage"]["input_tokens"] == 100
    assert done.figures["unmetered"] == 0


def test_a_server_that_refuses_to_be_asked_for_usage_gets_the_agents_own_request():
    def strict(request):
        return refusal(422) if "stream_options" in request.body else (200, chat_stream(True), STREAM)

    done = run(strict, *answers("ask(stream=True)['text']"))
    assert done.answer == b"".join(chat_stream(True)).decode()
    assert ["stream_options" in request.body for request in done.asked] == [True, False, False]
    assert done.figures["requests"] == 1


def compacting(request):
    reply = gateway.reply_to("/v1/messages", None)
    own = {"input_tokens": 2_000, "output_tokens": 10}
    summary = {"type": "compaction", "input_tokens": 170_000, "cache_read_input_tokens": 10_000, "output_tokens": 500}
    usage = own | {"iterations": [summary, {"type": "message", **own}]}
    if not request.body.get("stream"):
        return 200, reply | {"usage": usage}, {}
    events = streams.events_of(reply | {"usage": own})
    events[-2]["usage"] = usage
    return 200, streams.framed(events), STREAM


@pytest.mark.parametrize("is_streamed", [False, True])
def test_anthropics_compaction_is_counted(is_streamed):
    done = run(compacting, *answers(f"ask(path='/v1/messages', stream={is_streamed})['status']"), kind="anthropic")
    assert done.cases[0]["usage"]["input_tokens"] == 182_000
    assert done.cases[0]["usage"]["output_tokens"] == 510


def test_the_built_in_loop_counts_compaction_too():
    def answer(request):  # The loop first checks that tools make the prompt longer.
        return compacting(request) if "tools" in request.body else (200, gateway.reply_to(request.path, None), {})

    with gateway.provider(answer, []) as url:
        cli("run", "--model", "anthropic/m", "--base-url", url, "--trials", 1, "--shard", "1/5", "--out", "b.json")
    assert load("b.json")["cases"][0]["usage"]["input_tokens"] == 182_000
