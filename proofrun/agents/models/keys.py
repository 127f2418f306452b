"""The provider's key: which variable holds it, and how it is sent."""

import os
from collections.abc import Iterable

from proofrun.agents.models import AGENT_FLAGS, Flags
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import AttackerModel, Gateway, ModelAgent

# A shorter one is a placeholder such as EMPTY, which honest text may hold.
SHORTEST_KEY = 8


def key_variable(provider: ModelAgent | Gateway | AttackerModel, named: str | None) -> str | None:
    """Only the provider's own endpoint is sent a key unasked."""
    if named is None and provider.base_url is None:
        return "ANTHROPIC_API_KEY" if provider.provider == "anthropic" else "OPENAI_API_KEY"
    return named


def read_key(
    provider: ModelAgent | Gateway | AttackerModel, named: str | None, flags: Flags = AGENT_FLAGS
) -> str | None:
    if (variable := key_variable(provider, named)) is None:
        return None
    if not variable.isidentifier():
        raise ProofRunError(f"{flags.key} takes the name of a variable, not the key itself")
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ProofRunError(
            f"{variable} is {'not a plain one-line key' if key else 'not set'}; {provider.host} needs it"
        )
    return key


def holds_key(text: str, key: str | None) -> bool:
    return key is not None and len(key) >= SHORTEST_KEY and key in text


def is_azure(provider: ModelAgent | Gateway) -> bool:
    return provider.host.endswith(".azure.com")


def key_headers(provider: ModelAgent | Gateway, key: str | None, names: Iterable[str]) -> dict[str, str]:
    """The key under each of these names, and under Azure's own."""
    names = [*names, "api-key"] if is_azure(provider) else names
    return {name: f"Bearer {key}" if name == "authorization" else key for name in names} if key else {}


def headers_for(provider: ModelAgent | Gateway, key: str | None) -> dict[str, str]:
    if provider.provider == "anthropic":
        # The older version is the one that compatible servers speak, and the one that still takes a temperature.
        return {"anthropic-version": "2023-06-01", **key_headers(provider, key, ["x-api-key"])}
    return key_headers(provider, key, ["authorization"])
