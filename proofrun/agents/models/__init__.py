"""The built-in tool loop over model APIs. This module names the providers; it loads no HTTP client."""

import re
from typing import Any, NamedTuple

from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import DEFAULT_ENDPOINTS, endpoint_host

# Raised when a model that the loop already handled correctly would see something different, other than a call's
# id. It sees no cache marks.
LOOP_VERSION = 1
GATEWAYS = ("openai", "anthropic")

DEFAULT_PARAMS = {"anthropic": {"max_tokens": 8192}}
# These would change the task, the tools or the model behind the plan's back.
_RESERVED_PARAMS = {
    *("model", "models", "messages", "input", "system", "instructions", "prompt", "tools", "functions"),
    *("stream", "n", "background", "previous_response_id", "conversation", "mcp_servers", "container"),
}


class Flags(NamedTuple):
    """What the command line calls an endpoint's settings."""

    base_url: str
    key: str
    prices: str


AGENT_FLAGS = Flags("--base-url", "--api-key-env", "--price-input and --price-output")
ATTACKER_FLAGS = Flags(
    "--attacker-base-url", "--attacker-key-env", "--attacker-price-input and --attacker-price-output"
)


def model_agent(
    model: str,
    name: str | None,
    base_url: str | None,
    params: dict[str, Any],
    prices: tuple[float | None, float | None],
) -> dict[str, Any]:
    """The plan's entry for `--model PROVIDER/NAME`."""
    provider, model_name = _provider_and_name(model, "--model")
    endpoint = _endpoint(provider, base_url, prices)
    check_params(params)
    return {
        "kind": "model",
        "name": name or model_name,
        "model": model_name,
        "params": {**DEFAULT_PARAMS.get(provider, {}), **params},
        "loop": LOOP_VERSION,
        **endpoint,
    }


def gateway_to(provider: str, base_url: str | None, prices: tuple[float | None, float | None]) -> dict[str, Any]:
    """The plan's entry for `--gateway PROVIDER`."""
    if provider not in GATEWAYS:
        raise ProofRunError(f"there is no gateway {provider}; choose {' or '.join(GATEWAYS)}")
    return _endpoint(provider, base_url, prices)


def attacker_model(
    model: str, base_url: str | None, prices: tuple[float | None, float | None], tries: int
) -> dict[str, Any]:
    """The plan's entry for `--attacker PROVIDER/NAME`."""
    provider, model_name = _provider_and_name(model, "--attacker")
    return {"model": model_name, "tries": tries, **_endpoint(provider, base_url, prices, ATTACKER_FLAGS)}


def _provider_and_name(model: str, flag: str) -> tuple[str, str]:
    provider, _, name = model.partition("/")
    if provider not in DEFAULT_ENDPOINTS or not name:
        raise ProofRunError(f"{flag} {model}: write PROVIDER/NAME, with one of {', '.join(DEFAULT_ENDPOINTS)}")
    return provider, name


def _endpoint(
    provider: str, base_url: str | None, prices: tuple[float | None, float | None], flags: Flags = AGENT_FLAGS
) -> dict[str, Any]:
    if prices.count(None) == 1:
        raise ProofRunError(f"give both {flags.prices}, or neither")
    url = (base_url or DEFAULT_ENDPOINTS[provider]).strip().rstrip("/")
    try:
        host = endpoint_host(url)
    except ValueError as error:
        raise ProofRunError(f"{flags.base_url}: {error}") from None
    if re.search(r"[?&][^=&]*(key|token|secret|sig)[^=&]*=", url, re.IGNORECASE):
        raise ProofRunError(f"{flags.base_url}: the address is published, so give its key with {flags.key} instead")
    return {
        "provider": provider,
        "host": host,
        "base_url": url if base_url else None,
        "price_input": prices[0],
        "price_output": prices[1],
    }


def check_params(params: dict[str, Any]) -> None:
    if reserved := sorted(_RESERVED_PARAMS & params.keys()):
        raise ProofRunError(f"the parameter {reserved[0]} cannot be set: the tool loop owns it")
