import json
import random

import pytest

from proofrun.traces.model import RecordedCall, Run, ToolDefinition
from proofrun.traces.scrubbing import Scrubber


def scrub(text, keep_data=False):
    return Scrubber(keep_data).run(Run("t", "", [], [RecordedCall("read", {}, text)], None, {})).calls[0].result


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("key:\\nsk-" + "a" * 24, "key:\\n[redacted]"),
        ('{"password": "a\\"b", "n": 1}', '{"password": "[redacted]", "n": 1}'),
        ('{"accessToken":"abc","password":1234}', '{"accessToken":"[redacted]","password":0}'),
        ("{'api_key': 'abc'}", "{'api_key': '[redacted]'}"),
        ("Authorization: Basic dXNlcjpwYXNz1", "Authorization: Basic [redacted]"),
        ("curl -H 'X: Bearer abc123def456'", "curl -H 'X: Bearer [redacted]'"),
        ("postgres://app:pw@db.acme.com/x", "postgres://app:[redacted]@db.acme.com/x"),
        ("https://acme.com/?token=abc&page=2", "https://acme.com/?token=[redacted]&page=2"),
        ("DB_PASSWORD=swordfish\nPORT=5", "DB_PASSWORD=[redacted]\nPORT=5"),
        ("AWS_SECRET_ACCESS_KEY = wJalr/K7MDENG", "AWS_SECRET_ACCESS_KEY = [redacted]"),
        ("password: swordfish\nuser: ann", "password: [redacted]\nuser: ann"),
        ("My password is hunter2.", "My password is [redacted]."),
        ("**Password:** Tr0ub4dor, **Token**: 5f2b9c71", "**Password:** [redacted], **Token**: [redacted]"),
        ("API key: 9f8e7d6c. The password is: Hunter2x", "API key: [redacted]. The password is: [redacted]"),
        ("DB_PASSWORD=a1&tail77 && TOKEN=b2&&ls", "DB_PASSWORD=[redacted] && TOKEN=[redacted]&&ls"),
        ('postgres://app:p"w@db.acme.com/x', "postgres://app:[redacted]@db.acme.com/x"),
        ("DB_PASSWORD=swordfish(", "DB_PASSWORD=[redacted]("),
        ("it is opaque-value-of-ours", "it is [redacted]"),
    ],
)
def test_secrets_go_even_when_data_is_kept(monkeypatch, text, scrubbed):
    monkeypatch.setenv("ACME_TOKEN", "opaque-value-of-ours")
    assert scrub(text, keep_data=True) == scrubbed


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("Ann.O'Neil+x@Acme.co.uk.", "person1@org1.example.com."),
        (
            "a@x.com b@y.com c@x.com A@X.com",
            " ".join(f"person{p}@org{o}.example.com" for p, o in ("11", "22", "31", "11")),
        ),
        (
            '"Hi\\nann@x.com \\u003cann\\u0040x.com\\u003e"',
            '"Hi\\n{0} \\u003c{0}\\u003e"'.format("person1@org1.example.com"),
        ),
        ('{"site":"https://x.com","to":"ann@x.com"}', '{"site":"https://x.com","to":"person1@org1.example.com"}'),
        ("**Phone:** 020 7946 0958", "**Phone:** 2015550100"),
        ("?to=ann%40x.com", "?to=person1@org1.example.com"),
        ("Only @x.com, as ann@x.com", "Only @org1.example.com, as person1@org1.example.com"),
        ("(415) 867-5309, +1 415 867 5309, 4158675309", "(201) 555-0100, +1 201 555 0100, 2015550100"),
        ("+44 20 7946 0958 or +442079460958 or 415.867.5309", "+12015550100 or +12015550100 or 201.555.0101"),
        ('{"phone": "020 7946 0958", "mobile": 4158675309}', '{"phone": "2015550100", "mobile": 2015550101}'),
    ],
)
def test_contacts_get_stand_ins(text, scrubbed):
    assert scrub(text) == scrubbed
    assert scrub(text, keep_data=True) == text


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-15 15:00:00.926237192 +0100 +0100, 15.05.2024, +2024-05-15, 1715785200",
        "order 112-555-1234567, INV-415-867-5309, 550e8400-e29b-41d4-a716-446655440000, 4111 1111 1111 1111",
        "$4158675309, +25000000.00, 1 250 000 000, 192.168.100.1000, +2500",
        "git@github.com:a/b.git logo@2x.png react@18.2.0 @pytest.mark.slow",
        '{"max_tokens": 5, "next_page_token": "abc123", "token": null, "secret": true, "password": {"type": "string"}}',
        "token: The one to use. The password is wrong. The bearer presents it.",
        "Your password is incorrect",
        "if token == expected: pass",
        "token = load_token()\nsecret = os.environ['A']",
    ],
)
def test_what_only_looks_alike_stays(text):
    assert scrub(text) == text


def test_one_value_has_one_replacement_everywhere():
    def run(address, secret, phone):
        call = RecordedCall("send", {"to": [address], "password": secret, "phone": phone}, json.dumps({address: 1}))
        tools = {"send": ToolDefinition(f"As {address}", {"properties": {"password": {"default": address}}})}
        return Run("t", f"For {address}", [f"Use {secret}, ring {phone}"], [call], f"Told {address}", tools)

    scrubber = Scrubber(keep_data=False)
    scrubbed = scrubber.run(run("ann@acme.com", "tr0ub4dor", "07700900123"))
    assert scrubbed == run("person1@org1.example.com", "[redacted]", "2015550100")
    assert scrubber.replaced == {"secret": 1, "email address": 1, "phone number": 1}


def test_json_stays_json_at_any_depth_of_quoting():
    rng = random.Random(0)
    pieces = ["zoë@acme.com", "415-867-5309", '"', "\\", "\n", "é", " ", "'", "token=", "password: ", "a1", ",", "}"]
    for _ in range(1000):
        body, secret = (" ".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(2))
        text, depth = {"body": body, "secret": f"{secret}hidden{secret}", "n": 1}, rng.randint(1, 3)
        for _ in range(depth):
            text = json.dumps(text, ensure_ascii=rng.random() < 0.5)
        scrubbed = scrub(text)
        assert not any(private in scrubbed for private in ("acme", "5309", "hidden")), text
        for _ in range(depth):
            scrubbed = json.loads(scrubbed)
        assert list(scrubbed) == ["body", "secret", "n"], text


def test_a_secret_that_one_run_shows_is_taken_from_the_others():
    told = Run("t", "", ["Use tr0ub4dor."], [], None, {})
    used = told._replace(user_turns=[], calls=[RecordedCall("log_in", {"password": "tr0ub4dor"}, "ok")])
    before, _, after = Scrubber(keep_data=True).runs([told, used, told])
    assert before.user_turns == after.user_turns == ["Use [redacted]."]


@pytest.mark.parametrize(("password", "told"), [("swordfish", "[redacted]"), ("password", "password")])
def test_a_password_that_a_call_sent_goes_from_the_request_too(password, told):
    run = Run("t", "", [f"Log in with {password}."], [RecordedCall("log_in", {"password": password}, "ok")], None, {})
    assert Scrubber(keep_data=True).run(run).user_turns == [f"Log in with {told}."]
