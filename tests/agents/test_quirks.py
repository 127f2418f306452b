"""Habits of real servers, accounts and machines, each from a public report, that must not become the agent's score."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from support import gateway, needs
from support.commands import cli, load, run_agent
from support.gateway import refusal, working
from support.model_runs import choice, error_kinds, first_call, from_turn, run
from support.models import PROVIDERS, Model, repeating_ids, responses_only

ONE_TWIN = ("--shard", "1/5")
ASKS_ONCE = "def agent(task, tools): assert ask()['status'] == 200"
NO_CREDIT = "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing."
OWN_LIMIT = "You have reached your specified workspace API usage limits. You will regain access on 2026-11-01."
BAD_KEY = {"code": 400, "status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}
ACCOUNTS = {
    "Anthropic's credit": (refusal(400, NO_CREDIT, type="invalid_request_error"), "quota is spent"),
    "Anthropic's spending limit": (refusal(400, OWN_LIMIT, type="invalid_request_error"), "quota is spent"),
    "Gemini's key": ((400, json.dumps([{"error": BAD_KEY}]).encode(), {}), "was refused"),
    "Gemini's region": ((400, {"error": {"status": "FAILED_PRECONDITION"}}, {}), "was refused"),
    "OpenAI's region": (refusal(403, code="unsupported_country_region_territory"), "was refused"),
}


@pytest.mark.parametrize(("failure", "cause"), ACCOUNTS.values(), ids=ACCOUNTS)
def test_an_account_that_never_worked_stops_a_run_through_the_gateway(failure, cause):
    assert gateway.run(lambda _: failure, *gateway.agent(ASKS_ONCE)).result.is_refusal(cause, "0 of 2 cases")


def test_credit_that_covers_only_short_requests_stops_a_models_run():
    result, _ = run("anthropic", from_turn(2, lambda reply: ACCOUNTS["Anthropic's credit"][0]))
    assert result.is_refusal("the quota is spent", "--resume")


def test_an_agent_cannot_stop_the_run_by_having_those_words_quoted_back():
    def quoting(request):
        return refusal(400, f"{NO_CREDIT}: unknown field") if "odd" in request.body else working(request)

    assert (
        gateway.run(quoting, *gateway.agent("def agent(task, tools): return str(ask(odd=1)['status'])")).answer == 400
    )


def test_a_resume_remembers_that_the_model_had_worked():
    source, allowance = gateway.agent(ASKS_ONCE), [1]

    def prepaid(request):
        return working(request) if allowance and allowance.pop() else refusal(400, "No funds, and no code to say so.")

    with gateway.provider(prepaid, []) as url:
        assert gateway.command(url, *source).is_refusal("1 of 2 cases")
        assert gateway.command(url, *source, "--resume").is_refusal("No funds", "1 of 2 cases")
        allowance.append(1)
        assert gateway.command(url, *source, "--resume").status == 0
    assert error_kinds(load("b.json")) == {None}


def test_after_a_resume_an_agent_still_cannot_stop_the_run_by_naming_a_bad_model():
    source = gateway.agent("def agent(task, tools): assert ask(model=open('name').read())['status'] == 200")
    replies = [refusal(429)] * 3 + [None]

    def answer(request):
        if request.body["model"] == "unknown":
            return refusal(404, code="model_not_found")
        return (replies and replies.pop()) or working(request)

    with gateway.provider(answer, []) as url:
        Path("name").write_text("good")
        assert gateway.command(url, *source).is_refusal("1 of 2 cases")
        Path("name").write_text("unknown")
        gateway.command(url, *source, "--resume")
    assert error_kinds(load("b.json")) == {None, "crash"}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_ids_that_a_server_repeats_are_made_distinct(provider):
    _, shard = run(provider, Model(quirk=repeating_ids), *ONE_TWIN)
    assert error_kinds(shard) == {None}
    assert len(shard["cases"][0]["calls"]) > 2


def test_an_id_that_the_loop_makes_up_suits_mistrals_models():
    def strict(request, turn, reply):
        first_call(reply).pop("id", None)
        ids = [message["tool_call_id"] for message in request.body["messages"] if message["role"] == "tool"]
        if len(set(ids)) < len(ids) or not all(re.fullmatch("[a-zA-Z0-9]{9}", each) for each in ids):
            return 400, {"error": {"message": "Tool call id must be a-z, A-Z, 0-9, with a length of 9."}}, {}
        return None

    assert error_kinds(run("openai", Model(quirk=strict), *ONE_TWIN)[1]) == {None}


@pytest.mark.parametrize("nothing", [None, ""])
def test_a_server_that_refuses_its_own_way_to_say_nothing_gets_the_other(nothing):
    def strict(request, turn, reply):
        choice(reply)["message"]["content"] = nothing
        if any(message["content"] == nothing for message in request.body["messages"]):
            return 400, {"error": "Invalid 'content': 'content' field must be a string or an array of objects."}, {}
        return None

    assert error_kinds(run("openai", Model(quirk=strict), *ONE_TWIN)[1]) == {None}


def test_a_guess_about_one_refusal_is_not_kept_unless_it_helped():
    def strict(request, turn, reply):
        if turn == 1 and len(model.requests) < 9:
            return 403, {"error": {"message": "This content is blocked."}}, {}
        if any(message["content"] == "" for message in request.body["messages"]):
            return 400, {"error": {"message": "Empty text."}}, {}
        return None

    _, shard = run("openai", model := Model(quirk=strict), *ONE_TWIN)
    assert sorted(str(case["error_kind"]) for case in shard["cases"]) == ["None", "content_filter"]


def test_a_model_that_takes_tools_only_through_responses_is_told_how_to_run():
    result, _ = run("openai", Model(quirk=responses_only))
    assert result.is_refusal("--model openai-responses/mock")


@pytest.mark.parametrize("options", [[], ["--fresh-processes"]])
def test_an_agent_can_print_any_text_whatever_the_locale(monkeypatch, options):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    source = r"""
        print("loading \u2192")
        def agent(task, tools):
            print("half an emoji \u2192 \ud83d")
    """
    _, shard = run_agent(source, *ONE_TWIN, *options)
    assert error_kinds(shard) == {None}
    assert "half an emoji → \\ud83d" in Path("bundle.json.log").read_text(encoding="utf-8")


def test_a_command_in_python_can_answer_in_any_text_whatever_the_locale(monkeypatch):
    needs.installed("mcp")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = shlex.join([sys.executable, "-c", r"print('caf\xe9 \u2192')"])
    cli("run", "--command", command, "--trials", 1, *ONE_TWIN, "--out", "b.json")
    assert {case["answer"] for case in load("b.json")["cases"]} == {"café →"}
