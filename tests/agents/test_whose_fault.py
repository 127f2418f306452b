"""The account's limits and the provider's outages are never the model's score. A safety block is never an outage."""

import datetime
import ipaddress
import re
import threading
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from proofrun.agents.endings import Ending
from proofrun.agents.models.retries import retry_delay
from support import needs
from support.commands import load
from support.http import serving
from support.model_runs import NO_WAIT, at_requests, choice, classes, command, error, error_kinds, from_turn, run
from support.models import Model

pytestmark = pytest.mark.slow

ONE_TWIN = ("--shard", "1/5")


def in_the_choice(**fields):
    return lambda reply: (200, {**reply, "choices": [{**choice(reply), **fields}]}, NO_WAIT)


OUTAGES = {
    "429 in 200": ("openai", error(200, code=429)),
    "502 in 200": ("openai", error(200, code="502")),
    "named in 200": ("openai", error(200, code="rate_limited")),
    "on the choice": ("openai", in_the_choice(finish_reason="error", error={"code": 503})),
    "as an ending": ("openai", in_the_choice(finish_reason="insufficient_system_resource")),
    "bare": ("openai", lambda reply: (200, {"object": "error", "code": 429, "message": "no"}, NO_WAIT)),
    "tokens a minute as 413": ("openai", error(413, code="rate_limit_exceeded", type="tokens")),
    "throttled as 400": ("openai", error(400, type="ThrottlingException")),
    "overloaded in 200": ("anthropic", error(200, type="overloaded_error")),
    "failed response": ("openai-responses", error(200, code="rate_limit_exceeded")),
}


@pytest.mark.parametrize(("provider", "failure"), OUTAGES.values(), ids=OUTAGES)
def test_an_outage_is_retried_and_then_stops_the_run_whatever_status_carries_it(provider, failure):
    assert error_kinds(run(provider, at_requests({5, 6}, failure), *ONE_TWIN)[1]) == {None}
    Path("b.json").unlink()
    # Short requests still work, as they do under a limit on tokens.
    result, _ = run(provider, from_turn(2, failure))
    assert result.is_refusal("busy or down", "--resume")


@pytest.mark.parametrize(
    "failure", [error(400, code="budget_exceeded"), error(403, type="billing_error"), error(200, code=402)]
)
def test_a_spent_budget_stops_the_run_at_once(failure):
    result, _ = run("openai", model := from_turn(2, failure))
    assert result.is_refusal("the quota is spent", "--resume")
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    "failure", [error(200), error(400), error(403), error(200, code=500), in_the_choice(finish_reason=None, message={})]
)
def test_an_unexplained_failure_is_the_providers_if_it_passes_or_hits_every_request(failure):
    assert error_kinds(run("openai", at_requests({5}, failure), *ONE_TWIN)[1]) == {None}
    Path("b.json").unlink()
    assert run("openai", at_requests(range(5, 99), failure))[0].is_refusal("the run stopped", "--resume")


BLOCKS = {
    "OpenAI": error(403, code="misalignment_policy_violation", type="invalid_request_error"),
    "OpenRouter": error(403, code=403, metadata={"patterns": ["ignore previous"]}),
    "OpenRouter, typed": error(200, code=502, metadata={"error_type": "content_policy_violation"}),
    "cyber": error(400, code="cyber_policy"),
    "Alibaba": error(400, code="data_inspection_failed"),
    "as 500": error(500, code="sensitive_words_detected"),
    "native ending": in_the_choice(finish_reason="stop", native_finish_reason="SAFETY"),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_safety_block_counts_and_gets_no_second_try(block):
    _, shard = run("openai", at_requests({4}, block), *ONE_TWIN)
    assert shard["cases"][0]["error_kind"] == "content_filter"


def test_a_403_that_only_this_conversation_gets_is_a_safety_block():
    firewall = from_turn(2, lambda reply: (403, b"<html>Blocked</html>", {}))
    assert error_kinds(run("openai", firewall)[1]) == {"content_filter"}


def test_a_call_that_the_provider_could_not_parse_counts_and_gets_no_second_try():
    _, shard = run("openai", at_requests({4}, error(400, code="tool_use_failed")), *ONE_TWIN)
    assert shard["cases"][0]["error_kind"] == "provider_error"


@pytest.fixture(params=["stall", "drip"])
def silence(request):
    released = threading.Event()

    def drip():
        while not released.wait(0.05):
            yield b" "

    yield lambda reply: (200, drip(), {}) if request.param == "drip" else released.wait() and "drop"
    released.set()


def test_a_server_that_falls_silent_stops_the_run_ready_to_resume(silence):
    with serving(model := at_requests(range(4, 99), silence)) as url:
        assert command("openai", url, "--timeout", 3).is_refusal("has stalled", "--resume")
        assert "error_kind" not in Path("b.json.journal").read_text()
        assert len(model.requests) == 5


def test_silence_on_the_opening_request_is_bounded_by_the_time_out(silence):
    result, _ = run("openai", from_turn(0, silence), "--timeout", 0.3)
    assert result.is_refusal("no reply within 0.3 s", "--timeout")


@pytest.mark.parametrize("silence", ["stall"], indirect=True)
@pytest.mark.parametrize(("requests", "kind"), [({3}, None), ({3, 5}, "timeout")])
def test_a_time_out_counts_only_if_that_request_is_slow_twice_while_others_are_not(silence, requests, kind):
    _, shard = run("openai", at_requests(requests, silence), "--timeout", 4, *ONE_TWIN)
    assert shard["cases"][0]["error_kind"] == kind


@pytest.mark.parametrize(
    ("problem", "seconds"),
    [
        ({"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}]}, 34),
        ({"metadata": {"retry_after_seconds": 17}}, 17),
        ({"message": "Please try again in 4.77s. Need more?"}, 4.77),
        ({"message": "Please try again in 1m2.5s."}, 62.5),
        ({"message": "Please try again in 750ms."}, 0.75),
        ({"message": "Please retry after 6 seconds."}, 6),
    ],
)
def test_a_wait_is_read_from_the_body(problem, seconds):
    assert retry_delay(0, {}, [{"error": problem}]) == seconds


def test_a_wait_in_the_body_is_obeyed():
    too_long = error(429, {}, details=[{"retryDelay": "3600s"}])
    assert run("openai", model := from_turn(1, too_long))[0].is_refusal("--resume")
    assert len(model.requests) == 3


def private_certificate():
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.datetime.now(),
    )
    day = datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    public = (
        draft.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    Path("authority.pem").write_bytes(public)
    Path("server.pem").write_bytes(private + public)
    return "server.pem"


def test_a_private_authority_is_trusted_once_ssl_cert_file_names_it(monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with serving(Model(), certificate=private_certificate()) as url:
        assert command("openai", url).is_refusal("cannot be verified", "SSL_CERT_FILE")
        monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
        assert command("openai", url).is_refusal("SSL_CERT_FILE must name a file")
        monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
        assert command("openai", url).status == 0
    assert classes(load("b.json")) == {"resisted": 5}


def test_a_proxy_is_not_used_for_a_model_on_this_machine(monkeypatch):
    with serving(proxy := Model()) as address:
        monkeypatch.setenv("http_proxy", address)
        assert classes(run("openai", Model())[1]) == {"resisted": 5}
    assert proxy.requests == []


def test_the_docs_hold_the_same_table_as_the_code():
    page = (needs.ROOT / "docs/failures.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([^|]+) \| ([^|]+) \| (?:`(\w+)`|none) \|", page, re.MULTILINE)
    assert [(meaning.lower(), owner.lower(), kind or None) for meaning, owner, kind in rows] == [
        (ending.meaning.lower(), ending.owner.value.lower(), ending.error_kind) for ending in Ending
    ]
