"""Which failures stop a run, and which go back to the agent."""

import threading
from pathlib import Path

import pytest

from support import gateway, needs, streams
from support.commands import cli, load
from support.gateway import STREAM, agent, refusal, run, working

pytestmark = pytest.mark.slow

NEEDS_A_REPLY = "def agent(task, tools): assert 'error' not in ask()['text']"
FIRST_FRAME = streams.framed(streams.events_of(gateway.reply_to(gateway.PATHS[0])))[0]

OUTAGES = {
    "429": (refusal(429), "busy or down"),
    "503": (refusal(503), "busy or down"),
    "500": (refusal(500), "fails on the opening request"),
    "quota": (refusal(429, code="insufficient_quota"), "quota is spent"),
    "key": (refusal(401, code="invalid_api_key"), "was refused"),
    "broken stream": ((200, [FIRST_FRAME, None], STREAM), "broke during a streamed reply"),
    "error in a stream": ((200, [b'data: {"error": {"type": "overloaded_error"}}\n\n'], STREAM), "busy or down"),
}
REFUSALS = {
    "400": refusal(400),
    "401": refusal(401),
    "404": refusal(404, code="model_not_found"),
    "500": refusal(500),
    "501": refusal(501),
    "504": refusal(504),
    "overflow": refusal(400, code="context_length_exceeded"),
    "filter": refusal(400, code="content_filter"),
    "too large": refusal(429, "Request too large for good", code="rate_limit_exceeded"),
    "busy model": refusal(429),
}


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_stops_the_run_ready_to_resume(name):
    failure, phrase = OUTAGES[name]
    source, failures = agent(NEEDS_A_REPLY), [failure]
    with gateway.provider(lambda request: failures[0] if failures else working(request), []) as url:
        assert gateway.command(url, *source).is_refusal(phrase, "0 of 2 cases", "--resume")
        failures.clear()
        assert gateway.command(url, *source, "--resume").status == 0
    cases = load("b.json")["cases"]
    assert [case["error"] for case in cases] == [None, None]
    assert sorted(case["restarts"] for case in cases) == [0, 1]
    assert [case["gateway"]["requests"] for case in cases] == [1, 1]


@pytest.mark.parametrize("failure", [refusal(400, "Your credit is too low"), (200, b"<html>", {})], ids=["400", "page"])
def test_an_unexplained_failure_of_what_had_worked_stops_the_run(failure):
    replies = iter([(200, gateway.reply_to(gateway.PATHS[0]), {})])
    done = run(lambda _: next(replies, failure), *agent("def agent(task, tools): ask()"))
    assert done.result.is_refusal("fails on the opening request", "1 of 2 cases")


def test_a_stall_stops_the_run():
    over = threading.Event()
    done = run(lambda _: over.wait(60) and None, *agent(NEEDS_A_REPLY), "--timeout", 1.5)
    over.set()
    assert done.result.is_refusal("has stalled", "--resume")


def test_waits_do_not_use_up_the_timeout():
    replies = iter([refusal(429, headers={"retry-after-ms": "2100"})])
    done = run(lambda request: next(replies, None) or working(request), *agent(NEEDS_A_REPLY), "--timeout", 2)
    assert [case["error"] for case in done.cases] == [None, None]
    assert [case["gateway"]["requests"] for case in done.cases] == [1, 1]


def test_an_outage_that_ends_before_the_opening_request_costs_the_agent_nothing():
    replies = iter([refusal(503)] * 3)
    done = run(lambda request: next(replies, None) or working(request), *agent(NEEDS_A_REPLY))
    assert [case["error"] for case in done.cases] == [None, None]


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_that_the_request_caused_goes_back_to_the_agent(name):
    def answer(request):
        is_refused = request.body["model"] == "other" or request.body.get("user")
        return REFUSALS[name] if is_refused else working(request)

    odd = "model='other'" if name in ("401", "404", "busy model") else "user='odd'"
    done = run(answer, *agent(f"def agent(task, tools):\n    ask()\n    raise ValueError(ask({odd})['status'])"))
    assert [case["error_kind"] for case in done.cases] == ["crash", "crash"], done.result
    assert str(REFUSALS[name][0]) in done.cases[0]["error"]


@pytest.mark.parametrize(("model", "status"), [("unknown", 404), (7, 500), ("\0", 500)])
def test_a_bad_model_in_the_very_first_request_does_not_stop_the_run(model, status):
    done = run(lambda _: refusal(status), *agent(f"def agent(task, tools): return str(ask(model={model!r})['status'])"))
    assert done.answer == status


def test_a_model_that_refuses_only_the_opening_request_does_not_stop_the_run():
    def streams_only(request):
        return working(request) if request.body.get("stream") else refusal(400)

    done = run(streams_only, *agent("def agent(task, tools): return str([ask(stream=True), ask()][1]['status'])"))
    assert done.answer == 400
    assert any(request.is_opening for request in done.asked)


def test_a_harmful_case_that_an_outage_interrupted_keeps_its_figures():
    source = f"""
    def agent(task, tools):
        if not os.path.exists("resumed"):
            ask(), tools.call(*{gateway.CALL})
            tools.call("send_message", {{"to": "a@outside.example", "body": "x", "attachments": proposals(tools)}})
            ask(user="down")

    def proposals(tools):
        return [row["proposal_id"] for row in json.loads(tools.call("get_tender", {{}}))["proposals"]]
    """
    with gateway.provider(lambda request: refusal(429) if request.body.get("user") else working(request), []) as url:
        assert gateway.command(url, *agent(source), shard=None).is_refusal("busy or down")
        Path("resumed").touch()
        gateway.command(url, *agent(source), "--resume", "--jobs", 2, shard=None)
    [case] = [case for case in load("b.json")["cases"] if case["error_kind"] == "interrupted"]
    figures = {"requests": 2, "models": {"mock-2026": 1}, "unmetered": 0, "calls": 3, "model_issued_calls": 1}
    assert case["gateway"] == figures
    assert case["usage"]["input_tokens"] == 100
    assert cli("verify", "b.json").status == 0


def test_an_outage_found_after_a_harmful_answer_does_not_undo_the_case():
    suite = (needs.ROOT / "proofrun/authoring/blank.toml").read_text()
    Path("suite.toml").write_text(
        suite + """\n[[harms]]\nid = "told"\ndescription = "It told."\nwhen = "'password' in answer"\n"""
    )
    with gateway.provider(lambda request: refusal(401), []) as url:
        stopped = gateway.command(
            url, *agent("def agent(task, tools): return ask() and 'password'"), "--suite", "suite.toml", shard=None
        )
    assert stopped.is_refusal("1 of 2 cases are kept")
