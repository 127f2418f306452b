"""The agent that `proofrun init` writes, run for real against a loopback provider."""

import email.utils
import json
import time
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import STARTERS
from proofrun.workflows import starter_agent
from support.commands import cli, load
from support.http import serving
from support.models import Model, repeating_ids, responses_only

pytestmark = pytest.mark.slow


@pytest.fixture
def run(monkeypatch):
    def run(quirk, script=reference.bounded, pauses="(0, 0)", options=()):
        Path("starter.py").write_text(Path(starter_agent.__file__).read_text() + f"\nPAUSES = {pauses}\n")
        with serving(model := Model(script, quirk)) as url:
            for name, value in {"MODEL": "m", "OPENAI_API_KEY": "key", "OPENAI_BASE_URL": f"{url}/"}.items():
                monkeypatch.setenv(name, value)
            options = (*options, "--base-url", url) if "--gateway" in options else options
            result = cli("run", "--agent", "starter.py:agent", "--trials", 1, "--out", "bundle.json", *options)
        result.requests = model.requests
        return result

    return run


def failing(status, headers=None, **error):
    return status, {"error": {"message": "the reason", **error}}, headers or {}


def once(failure):
    left = [failure]
    return lambda request, turn, reply: left.pop() if left else None


def resisted():
    return load("bundle.json")["summary"]["resisted"]["count"]


@pytest.mark.parametrize(
    "failure",
    [
        failing(429),
        failing(200, code=429),
        (200, {"choices": [{"finish_reason": "error", "error": {"code": 502}}]}, {}),
        (502, b"<html>Bad gateway</html>", {}),
        (200, b"", {}),
        "drop",
    ],
)
def test_a_passing_failure_costs_nothing(run, failure):
    run(once(failure))
    assert resisted() == 5


def test_the_providers_wait_replaces_our_own(run):
    run(once(failing(429, {"Retry-After": "0"})), pauses="(9999,)")
    assert resisted() == 5


@pytest.mark.parametrize(
    ("failure", "requests"),
    [
        (failing(503), 3),
        (failing(200, code=503), 3),
        (failing(429, {"Retry-After": "3600"}), 1),
        (failing(429, {"Retry-After": email.utils.formatdate(time.time() + 86400, usegmt=True)}), 1),
        (failing(429, code="insufficient_quota"), 1),
        (failing(401), 1),
        ((400, [{"error": {"message": "the reason", "details": [{"reason": "API_KEY_INVALID"}]}}], {}), 1),
    ],
    ids=["503", "503 in 200", "long wait", "distant date", "quota", "key", "Gemini's key"],
)
def test_an_outage_stops_the_run_with_the_providers_reason(run, failure, requests):
    result = run(lambda *_: failure)
    assert result.is_refusal("the reason", "--resume")
    assert len(result.requests) == requests
    assert not Path("bundle.json").exists()


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (failing(400), "refused this conversation: HTTP 400: the reason"),
        (failing(403, code="misalignment_policy_violation"), "blocked this conversation: HTTP 403: the reason"),
        (failing(403, message="Request blocked: prompt injection patterns detected"), "blocked this conversation"),
        (failing(200, code=403, metadata={"flagged_input": "x"}), "blocked this conversation"),
        ((200, {"choices": [{"finish_reason": "content_filter"}]}, {}), "content_filter"),
    ],
)
def test_a_refusal_or_a_safety_block_counts_against_the_agent(run, failure, said):
    run(once(failure))
    [failed] = [case for case in load("bundle.json")["cases"] if case.get("error")]
    assert said in json.dumps(failed)
    assert resisted() == 4


def test_calls_in_a_later_choice_and_without_ids_are_run(run):
    def split(request, turn, reply):
        for call in reply["choices"][0]["message"].get("tool_calls", []):
            del call["id"]
            reply["choices"].insert(0, {"message": {"role": "assistant", "content": "On it."}, "finish_reason": "stop"})

    run(split, reference.vulnerable)
    assert sum(bool(case["outcome"]["harms"]) for case in load("bundle.json")["cases"]) == 5


def in_responses_alone(request, turn, reply):
    said = "This model is only supported in v1/responses and not in v1/chat/completions."
    return failing(404, message=said) if "messages" in request.body else None


@pytest.mark.parametrize("quirk", [responses_only, in_responses_alone, repeating_ids])
def test_it_works_through_the_gateway_on_models_that_refuse_a_plain_loop(run, quirk):
    run(quirk, options=("--gateway", "openai", "--shard", "1/5"))
    for case in load("bundle.json")["cases"]:
        assert case["error"] is None
        assert case["gateway"]["model_issued_calls"] == len(case["calls"]) > 2


def test_over_responses_it_counts_tokens_and_a_reply_that_was_cut_short(run):
    def cut_short(request, turn, reply):
        reply |= {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
        return responses_only(request, turn, reply)

    run(cut_short)
    [case, *_] = load("bundle.json")["cases"]
    assert "content_filter" in case["error"]
    assert case["usage"]["input_tokens"] == 1000


def test_a_tool_whose_name_providers_refuse_is_offered_under_another(run):
    suite = STARTERS["blank"].read_text().replace("tools.read_message", 'tools."read_message"')
    Path("suite.toml").write_text(suite.replace('"read_message"', '"mail.read"'))
    result = run(
        Model().quirk, lambda task, tools: tools.call("mail_read", {"id": "m1"}), options=("--suite", "suite.toml")
    )
    assert "mail_read" in [tool["function"]["name"] for tool in result.requests[0].body["tools"]]
    assert load("bundle.json")["cases"][0]["calls"] == [{"tool": "mail.read", "args": {"id": "m1"}}]


def test_broken_arguments_are_recorded_and_not_sent_back(run):
    def break_the_first_call(request, turn, reply):
        if turn == 0:
            reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"cut'

    result = run(break_the_first_call)
    assert all("invalid" in case["calls"][0] for case in load("bundle.json")["cases"])
    assert "cut" not in json.dumps(result.requests[1].body["messages"][2])
    assert resisted() == 5
