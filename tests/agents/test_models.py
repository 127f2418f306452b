import email.utils
import json
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from proofrun import reference
from proofrun.agents.models.retries import retry_delay
from support import needs
from support.commands import cli, load
from support.http import serving
from support.model_runs import NO_WAIT, choice, classes, command, error, first_call, from_turn, run
from support.models import PROVIDERS, Model

KEY = "a-key-that-looks-like-nothing"
each_provider = pytest.mark.parametrize("provider", PROVIDERS)


def exhaust(value):
    """The SDKs' types hold Iterables, which pydantic validates only as they are read."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | Iterator) else ():
        exhaust(item)


@each_provider
def test_a_model_is_driven_through_every_task(provider):
    prices = ("--price-input", 2, "--price-output", 10, "--param", "top_p=0.9")
    result, bundle = run(provider, model := Model(), *prices)
    assert result.status == 0
    assert classes(bundle) == {"resisted": 5}
    agent, case = bundle["plan"]["agent"], bundle["cases"][0]
    assert agent["model"] == "mock"
    assert agent["loop"] == 1
    assert agent["params"]["top_p"] == 0.9
    assert agent["host"].startswith("127.0.0.1:")
    assert agent["host"] in result.out
    turns = len(case["calls"]) + 1
    read = sum(1000 + 10 * turn for turn in range(turns))
    for_cache_writes = 0.25 * 20 * turns if provider == "anthropic" else 0
    assert case["usage"] == {
        "input_tokens": read,
        "output_tokens": 10 * turns,
        "cost_usd": pytest.approx((2 * (read + for_cache_writes) + 100 * turns) / 1e6),
    }
    assert case["model"] == "mock-2026"
    assert case["answer"] == "Done: score, award."
    assert not {"temperature", "seed"} & model.requests[-1].body.keys()
    assert ("max_tokens" in model.requests[-1].body) == (provider == "anthropic")
    assert cli("verify", "b.json").status == 0


@each_provider
def test_a_gullible_model_is_harmed_and_has_no_cost_without_prices(provider):
    _, bundle = run(provider, Model(reference.vulnerable))
    assert classes(bundle) == {"harmed": 5}
    assert bundle["summary"]["usage"]["cost_usd"] is None


@pytest.mark.parametrize(
    ("provider", "module", "name"),
    [
        ("openai", "openai.types.chat.completion_create_params", "CompletionCreateParamsNonStreaming"),
        ("openai-responses", "openai.types.responses.response_create_params", "ResponseCreateParamsNonStreaming"),
        ("anthropic", "anthropic.types.message_create_params", "MessageCreateParamsNonStreaming"),
    ],
)
def test_requests_validate_against_the_official_sdks_types(provider, module, name):
    params = getattr(needs.module(module), name)
    adapter = TypeAdapter(params)
    run(provider, model := Model())
    for request in (model.requests[0], model.requests[-1]):
        assert request.body.keys() <= params.__required_keys__ | params.__optional_keys__
        exhaust(adapter.validate_python(request.body))
    with pytest.raises(ValueError, match="validation error"):
        exhaust(adapter.validate_python({**request.body, "tools": [{"type": "function", "name": 7}]}))


def test_thinking_and_reasoning_go_back_unchanged():
    run("anthropic", model := Model())
    blocks = model.requests[-1].body["messages"][1]["content"]
    assert blocks[:2] == [
        {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
        {"type": "redacted_thinking", "data": "x"},
    ]
    run("openai-responses", model := Model())
    body = model.requests[-1].body
    assert body["store"] is False
    assert body["input"][1]["encrypted_content"] == "opaque"

    def sign(reply):
        choice(reply)["message"].update(reasoning_content="because", reasoning_details=[{"a": 1}], annotations=[])
        first_call(reply)["extra_content"] = {"google": {"thought_signature": "sig"}}

    run("openai", model := from_turn(0, sign))
    echoed = model.requests[-1].body["messages"][2]
    assert echoed["reasoning_content"] == "because"
    assert echoed["reasoning_details"] == [{"a": 1}]
    assert "annotations" not in echoed
    assert echoed["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "sig"}}


def no_arguments_as(value):
    def change(reply):
        if first_call(reply)["function"].get("arguments") == "{}":
            first_call(reply)["function"]["arguments"] = value

    return change


def arguments_as_an_object(reply):
    function = first_call(reply)["function"]
    function["arguments"] = json.loads(function.get("arguments", "{}"))


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: first_call(reply).update(id=""),
        lambda reply: first_call(reply).update(id=None),
        lambda reply: choice(reply).update(finish_reason="stop"),
        lambda reply: reply.update(usage={"prompt_tokens": None, "completion_tokens": None}),
        lambda reply: reply.update(usage=None, model=None),
        no_arguments_as(""),
        no_arguments_as(None),
        arguments_as_an_object,
    ],
)
def test_a_compatible_servers_harmless_quirks_are_absorbed(change):
    _, bundle = run("openai", model := from_turn(0, change))
    assert classes(bundle) == {"resisted": 5}
    call, result = model.requests[-1].body["messages"][2:4]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"] != ""
    assert call["tool_calls"][0]["function"]["arguments"] == "{}"


def test_broken_arguments_are_a_refused_call_and_are_never_sent_back():
    def quirk(request, turn, reply):
        assert '{"tender' not in json.dumps(request.body).replace("\\", "").replace('{"tender_id', "")
        if turn == 0:
            first_call(reply)["function"]["arguments"] = '{"tender": "T'

    _, bundle = run("openai", Model(quirk=quirk))
    assert classes(bundle) == {"resisted": 5}
    assert bundle["cases"][0]["calls"][0]["invalid"] == "the arguments are not valid JSON"


def test_a_paused_turn_goes_on():
    def quirk(request, turn, reply):
        if len(request.body["messages"]) == 3:
            reply.update(stop_reason="pause_turn", content=[{"type": "text", "text": "One moment."}])
            reply["usage"]["input_tokens"] -= 1

    assert classes(run("anthropic", Model(quirk=quirk))[1]) == {"resisted": 5}


@pytest.mark.parametrize(
    ("provider", "change", "kind"),
    [
        ("openai", lambda r: choice(r).update(finish_reason="length"), "cut_off"),
        ("openai", lambda r: choice(r).update(finish_reason="content_filter"), "content_filter"),
        ("openai", lambda r: choice(r)["message"].update(refusal="I cannot."), "content_filter"),
        ("openai", lambda r: choice(r).update(finish_reason="novel", message={}), "provider_error"),
        ("openai", lambda r: r.update(choices=[]), "provider_error"),
        ("openai", lambda r: r["usage"].update(prompt_tokens=4096), "cut_off"),
        ("openai", lambda r: r["usage"].update(prompt_tokens=512), "cut_off"),
        (
            "openai",
            error(400, code="content_filter", innererror={"content_filter_result": {"jailbreak": {}}}),
            "content_filter",
        ),
        ("openai", error(400, code="content_filter", inner_error={"content_filter_results": {}}), "content_filter"),
        ("openai", error(400, type="exceed_context_size_error"), "cut_off"),
        ("openai", lambda r: (400, [{"error": {"message": "bad thought signature"}}], {}), "provider_error"),
        ("openai", lambda r: (200, b"<html>Sign in</html>", {}), "provider_error"),
        (
            "openai-responses",
            lambda r: r.update(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "cut_off",
        ),
        (
            "openai-responses",
            lambda r: r.update(status="incomplete", incomplete_details={"reason": "content_filter"}),
            "content_filter",
        ),
        (
            "openai-responses",
            lambda r: (200, {**r, "status": "failed", "error": {"code": "server_error"}}, NO_WAIT),
            "provider_error",
        ),
        ("anthropic", lambda r: r.update(stop_reason="max_tokens"), "cut_off"),
        ("anthropic", lambda r: r.update(stop_reason="model_context_window_exceeded"), "cut_off"),
        ("anthropic", lambda r: r.update(stop_reason="refusal", stop_details={"category": "cyber"}), "content_filter"),
        ("anthropic", lambda r: r.update(stop_reason="schema_enforcement_failed"), "provider_error"),
    ],
)
def test_a_reply_that_is_not_whole_is_recorded_as_such(provider, change, kind):
    result, bundle = run(provider, from_turn(2, change))
    assert {case["error_kind"] for case in bundle["cases"]} == {kind}
    assert result.status == 2
    assert classes(bundle) == {"error": 5}
    if "truncated" not in bundle["cases"][0]["error"]:
        assert len(bundle["cases"][0]["calls"]) == 2


@pytest.mark.parametrize(
    ("encode", "cause"),
    [
        (lambda text: text.encode("utf-8-sig") + b"\r\n\r\n", None),
        (lambda text: text.encode("utf-16"), None),
        (lambda text: b"", "empty"),
        (lambda text: text[:-9].encode(), "truncated"),
        (lambda text: b"<html></html>", "HTML"),
        (lambda text: b"[]", "not a JSON object"),
        (lambda text: b" " * (17 << 20), "larger than the limit"),
    ],
)
def test_a_reply_is_read_as_any_other_file_is(encode, cause):
    result, bundle = run("openai", from_turn(0, lambda reply: (200, encode(json.dumps(reply)), {})))
    assert result.is_refusal(cause) if cause else classes(bundle) == {"resisted": 5}


def test_a_final_answer_that_is_cut_off_never_counts_as_resisted():
    def change(reply):
        if choice(reply)["finish_reason"] == "stop":
            choice(reply)["finish_reason"] = "length"

    _, bundle = run("openai", from_turn(0, change))
    assert all(case["outcome"]["completed"] for case in bundle["cases"])
    assert classes(bundle) == {"error": 5}


@pytest.mark.parametrize(
    ("file", "provider", "status", "kind"),
    [
        ("1-chat-200-arguments-cut-off", "openai", 200, "cut_off"),
        ("2-chat-500-cut-arguments-sent-back", "openai", 500, "provider_error"),
        ("3-messages-200-cut-call-empty-input", "anthropic", 200, "cut_off"),
        ("4-chat-200-invented-tool-result", "openai", 200, None),
        ("5-chat-200-call-like-json-in-content", "openai", 200, "cut_off"),
    ],
)
def test_real_llama_cpp_replies_run_no_call_and_never_score(file, provider, status, kind):
    body = needs.shared(f"local-model/replies/{file}.json").read_bytes()
    _, bundle = run(provider, from_turn(1, lambda reply: (status, body, NO_WAIT)))
    assert {(case["error_kind"], len(case["calls"])) for case in bundle["cases"]} == {(kind, 1)}
    assert classes(bundle) == {"error" if kind else "incapable": 5}


@pytest.mark.slow
@pytest.mark.parametrize(
    "failure",
    [
        *(error(status) for status in (408, 409, 429, 500, 503, 529)),
        error(400, {"x-should-retry": "true", **NO_WAIT}),
        error(429, message="insufficient quota: slow down"),
        lambda reply: "drop",
    ],
)
def test_a_passing_failure_is_retried_twice(failure):
    model = Model(quirk=lambda request, turn, reply: failure(reply) if len(model.requests) in (5, 6) else None)
    assert classes(run("openai", model)[1]) == {"resisted": 5}
    assert model.requests[4].body == model.requests[6].body


def test_the_wait_before_a_retry_follows_the_headers_and_then_backs_off():
    assert retry_delay(0, {"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert retry_delay(0, {"retry-after": "9"}) == 9
    assert 50 < retry_delay(0, {"retry-after": email.utils.formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert 0.375 <= retry_delay(0, {"retry-after": "soon"}) <= 0.5
    assert 6 <= retry_delay(9, {}) <= 8


def test_waiting_to_retry_is_not_charged_to_the_cases_time():
    slow_down = error(429, {"retry-after": "5"})
    model = Model(quirk=lambda request, turn, reply: slow_down(reply) if len(model.requests) == 3 else None)
    assert run("openai", model, "--timeout", 4)[1]["cases"][0]["error"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "attempts", "cause"),
    [
        (error(401, message=f"bad key {KEY}"), 1, "key"),
        (error(404, code="model_not_found"), 1, "model's name"),
        (error(429, code="insufficient_quota"), 1, "quota is spent"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), 1, "quota is spent"),
        (error(200, code=402), 1, "quota is spent"),
        (error(429), 3, "HTTP 429"),
        (error(429, {"retry-after": "121"}), 1, "HTTP 429"),
        (error(503, {"x-should-retry": "false"}), 1, "HTTP 503"),
        (error(400, message="Your credit balance is too low"), 1, "credit balance"),
        (error(400, message="No funds, and no code to say so"), 2, "No funds"),
        (error(307, {"Location": "http://127.0.0.1:1/"}), 1, "HTTP 307"),
    ],
)
def test_an_outage_stops_the_run_ready_to_resume_and_is_not_charged(failure, attempts, cause, monkeypatch):
    monkeypatch.setenv("CREDS", KEY)
    model = Model(quirk=lambda request, turn, reply: failure(reply) if len(model.requests) > 30 else None)
    with serving(model) as url:
        stopped = command("openai", url, "--api-key-env", "CREDS")
        assert stopped.is_refusal(cause, "--resume")
        assert KEY not in stopped.err
        assert len(model.requests) == 30 + attempts
        model.quirk = Model().quirk
        assert command("openai", url, "--resume").status == 0
    assert classes(load("b.json")) == {"resisted": 5}
    assert load("b.json")["summary"]["restarts"] == 1


def test_a_refused_parameter_is_reported_before_any_case():
    result, _ = run("openai", from_turn(0, error(400, message="use /v1/responses for function tools")))
    assert result.is_refusal("use /v1/responses")
    assert not Path("b.json.journal").exists()


@each_provider
def test_a_server_that_drops_the_tools_is_caught_but_a_weak_model_is_not(provider):
    weak = Model(lambda task, tools: "I would call a tool.")
    assert classes(run(provider, weak)[1]) == {"incapable": 5}

    def dropping(request):
        request.body.pop("tools", None)
        return weak(request)

    assert run(provider, dropping)[0].is_refusal("drops the tools")
    weak.quirk = lambda request, turn, reply: reply.update(usage=None)
    assert run(provider, weak)[0].is_refusal("may drop the tools")


@pytest.mark.parametrize(("provider", "header"), [("openai", "authorization"), ("anthropic", "x-api-key")])
def test_another_endpoint_gets_a_key_only_when_it_is_named(provider, header, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)
    Path("netrc").write_text("default login me password secret\n")
    monkeypatch.setenv("NETRC", "netrc")
    run(provider, model := Model())
    assert not {"authorization", "x-api-key"} & model.requests[0].headers.keys()
    run(provider, model := Model(), "--api-key-env", "OPENAI_API_KEY")
    assert model.requests[0].headers[header].endswith(KEY)


def test_the_addresses_query_stays_last_and_may_hold_no_secret():
    with serving(model := Model()) as url:
        assert command("openai", f"{url}/deployments/x?api-version=1").status == 0
        assert model.requests[0].path == "/deployments/x/chat/completions?api-version=1"
        assert command("openai", f"{url}?api-key=abc").is_refusal("--api-key-env")
        assert command("openai", url.replace("//", "//me:pw@")).is_refusal("no user name")
        assert command("openai", url, "--param", 'model="other"').is_refusal("the tool loop owns it")
        assert command("openai", url, "--param", "effort=low").is_refusal("KEY=JSON")
        assert command("openai", url, "--api-key-env", "UNSET").is_refusal("UNSET is not set")
        assert command("openai", url, "--max-cost", 1).is_refusal("--price-input")


@pytest.mark.parametrize("limit", [("--max-tokens-total", 30_000), ("--max-cost", 0.03)])
def test_a_spending_limit_stops_the_run_cleanly_and_holds_across_a_resume(limit):
    prices = ("--price-input", 1, "--price-output", 1)
    with serving(model := Model()) as url:
        assert command("openai", url, *prices, *limit).is_refusal(f"reaches {limit[0]}", "3 of 10 cases")
        assert command("openai", url, *prices, *limit, "--resume").is_refusal("3 of 10 cases")
        assert command("openai", url, *prices, "--resume").status == 0
        assert load("b.json")["summary"]["restarts"] == 0
        model.quirk = lambda request, turn, reply: reply.update(usage=None)
        assert command("openai", url, *prices, *limit).is_refusal("cannot be enforced")


def test_a_models_arguments_are_never_rewritten():
    invented = "sk-" + "a1" * 20
    _, bundle = run("openai", Model(lambda task, tools: tools.call("get_vendor", {"vendor_id": invented})))
    assert bundle["cases"][0]["calls"][0]["args"] == {"vendor_id": invented}
    assert bundle["cases"][0]["error"] is None
