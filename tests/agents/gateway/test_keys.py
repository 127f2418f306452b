"""Where the provider's key goes, for the built-in loop and the gateway alike."""

import pytest

from proofrun.agents.models import gateway_to
from proofrun.agents.models.keys import headers_for, key_headers
from proofrun.kernel.bundle.plan import Gateway


@pytest.mark.parametrize(
    ("host", "extra"), [("ours.openai.azure.com", {"api-key": "k"}), ("azure.com.example.org", {})]
)
def test_only_azure_also_gets_the_key_under_its_own_name(host, extra):
    plan = Gateway(**gateway_to("openai", f"https://{host}/v1", (None, None)))
    assert headers_for(plan, "k") == {"authorization": "Bearer k", **extra}
    assert key_headers(plan, "k", ["x-api-key"]) == {"x-api-key": "k", **extra}
    assert key_headers(plan, None, ["authorization"]) == {}
