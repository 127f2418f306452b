"""The provider's key: which variable holds it, and how it is sent."""

import os

from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import Gateway, ModelAgent


def key_variable(provider: ModelAgent | Gateway, named: str | None) -> str | None:
    """Only the provider's own endpoint is sent a key unasked."""
    if named is None and provider.base_url is None:
        return "ANTHROPIC_API_KEY" if provider.provider == "anthropic" else "OPENAI_API_KEY"
    return named


def read_key(provider: ModelAgent | Gateway, named: str | None) -> str | None:
    if (variable := key_variable(provider, named)) is None:
        return None
    if not variable.isidentifier():
        raise ProofRunError("--api-key-env takes the name of a variable, not the key itself")
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ProofRunError(
            f"{variable} is {'not a plain one-line key' if key else 'not set'}; {provider.host} needs it"
        )
    return key


def headers_for(provider: ModelAgent | Gateway, key: str | None) -> dict[str, str]:
    if provider.provider == "anthropic":
        # The older version is the one that compatible servers speak, and the one that still takes a temperature.
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}
    if key is None:
        return {}
    return {"Authorization": f"Bearer {key}", **({"api-key": key} if provider.host.endswith(".azure.com") else {})}
