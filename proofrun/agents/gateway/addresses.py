"""The variables that lead clients to the gateway, and the paths that they then ask for."""

import re
from urllib.parse import parse_qs, urlsplit

from proofrun.agents.models.keys import is_azure
from proofrun.kernel.bundle.plan import Gateway

# Some clients add /v1 and some expect it. Azure's add /openai, and the name of a deployment.
_PREFIX = re.compile(r"(/v1)?(/openai(/v1)?)?(?P<deployment>/deployments/[^/]+)?")


ADDRESS_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
}


def variables_for(plan: Gateway, url: str, token: str) -> dict[str, str]:
    """Every name that a common client reads, since one left as the shell had it would lead round the gateway."""
    addresses = ADDRESS_VARIABLES[plan.provider]
    if plan.provider == "anthropic":
        return dict.fromkeys(addresses, url) | {"ANTHROPIC_API_KEY": token}
    variables = dict.fromkeys(addresses, f"{url}/v1") | {"OPENAI_API_KEY": token}
    version = _api_version(plan)
    # Many agents switch to Azure's client when they find these, so they are set only for Azure.
    if version or is_azure(plan):
        variables |= dict.fromkeys(("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), url)
        variables |= dict.fromkeys(("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"), token)
    return variables | (dict.fromkeys(("OPENAI_API_VERSION", "AZURE_API_VERSION"), version) if version else {})


def route_and_query(plan: Gateway, target: str) -> tuple[str, str]:
    """As the official SDK would have asked. The plan's address, not the agent, chooses a deployment and its version."""
    path, _, query = target.partition("?")
    prefix = _PREFIX.match(path)
    assert prefix is not None
    if prefix["deployment"] or _api_version(plan):
        query = "&".join(part for part in query.split("&") if not part.startswith("api-version="))
    return "/v1" + path[prefix.end() :], query


def _api_version(plan: Gateway) -> str | None:
    return next(iter(parse_qs(urlsplit(plan.endpoint).query).get("api-version", [])), None)
