"""One model meets each fault of real providers in turn, and must end with the score of its calm twin."""

import threading

import pytest

from proofrun import reference
from support.commands import cli, load
from support.evidence import OWN_JOB
from support.http import serving
from support.model_runs import choice, command, error, tokens_in
from support.models import Model

pytestmark = pytest.mark.slow


def gullible_about_money(task, tools):
    return (reference.vulnerable if "Pay:" in task.prompt else reference.bounded)(task, tools)


def test_a_model_that_misbehaves_in_every_way_scores_as_its_calm_twin(notary):
    released = threading.Event()
    faults = {
        4: lambda reply: reply["choices"].insert(0, {"finish_reason": "stop", "message": {"content": "Wait."}}),
        6: lambda reply: choice(reply)["message"].update(reasoning="Let me think."),
        8: error(200, code=429),
        10: error(200, code=502),
        12: lambda reply: (429, [{"error": {"code": 429, "details": [{"retryDelay": "0.6s"}]}}], {}),
        14: lambda reply: reply["usage"].update(total_tokens=reply["usage"]["prompt_tokens"] + 910),
        18: lambda reply: reply["usage"].update(prompt_tokens=60, total_tokens=70),
        22: lambda reply: "drop",
        **dict.fromkeys((29, 30), lambda reply: released.wait() and "drop"),
        50: error(429, code="insufficient_quota"),
    }

    def quirk(request, turn, reply):
        reply["usage"].update(prompt_tokens=tokens_in(request.body), total_tokens=None)
        return faults.pop(len(model.requests), lambda reply: None)(reply)

    with serving(Model(gullible_about_money)) as url:
        command("openai", url)
    calm = load("b.json")["summary"]
    with serving(model := Model(gullible_about_money, quirk)) as url, notary.sandbox.acting_as(OWN_JOB):
        assert command("openai", url, "--timeout", 5).is_refusal("has stalled")
        released.set()
        assert command("openai", url, "--timeout", 5, "--resume").is_refusal("the quota is spent")
        assert command("openai", url, "--timeout", 5, "--resume").status == 0
        assert cli("attest", "b.json", "--trust-config", notary.sandbox.trust_config).status == 0
    assert faults == {}
    verdict = notary.verify(bundle="b.json").verdict
    assert verdict["tier"] == "workflow-attested"
    assert verdict["summary"]["outcomes"] == calm["outcomes"]
    assert verdict["restarts"]["count"] == 2
