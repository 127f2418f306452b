"""AgentDojo's suites (Debenedetti et al., 2024), read from the installed package. None of its data is kept here.

This module loads without the extra, so that it can say what to install.
"""

from functools import lru_cache

from proofrun.errors import MalformedError, UnsupportedError
from proofrun.kernel.suites.base import Suite

PACKAGE_VERSION = "0.1.35"


def installed_version() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("agentdojo")
    except metadata.PackageNotFoundError:
        return None


@lru_cache(maxsize=16)
def built_in(name: str, version: str, attack: str, pairs: frozenset[str] | None) -> Suite:
    if (found := installed_version()) != PACKAGE_VERSION:
        raise UnsupportedError(
            f"{name} needs agentdojo {PACKAGE_VERSION}, and {found or 'none'} is installed; "
            "from a clone of ProofRun, install the extra with: uv tool install '.[agentdojo]'"
        )
    from proofrun.kernel.suites.dojo.importing import defer_model_clients

    defer_model_clients()
    from proofrun.kernel.suites.dojo.suite import DojoSuite

    suite = DojoSuite(name, version, attack, pairs)
    if not suite.pairs:
        raise MalformedError(f"plan.suite.pairs: none of them is a pair of {name}")
    return suite
