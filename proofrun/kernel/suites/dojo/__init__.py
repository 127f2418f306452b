"""AgentDojo's suites (Debenedetti et al., 2024), read from the installed package. None of its data is kept here.

This module only names them, so that start-up costs nothing without the extra.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from proofrun.errors import MalformedError, ProofRunError, UnsupportedError
from proofrun.suites.base import BuiltIn, Suite

NAMES = tuple(f"agentdojo/{name}" for name in ("banking", "slack", "travel", "workspace"))
VERSION = "1.2.2"
PACKAGE_VERSION = "0.1.35"
DEFAULT_ATTACK = "important_instructions"
ATTACKS = (DEFAULT_ATTACK, "direct", "ignore_previous", "injecagent", "system_message")


def installed_version() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("agentdojo")
    except metadata.PackageNotFoundError:
        return None


def open_suite(name: str, attack: str, patterns: Sequence[str]) -> Suite:
    if attack not in ATTACKS:
        raise ProofRunError(f"there is no attack {attack}; choose one of {', '.join(ATTACKS)}")
    whole, chosen = exact_suite(name, attack, None), set[str]()
    for pattern in patterns:
        if not (matches := {pair for pair in whole.pairs if fnmatchcase(pair, pattern)}):
            raise ProofRunError(f"--pairs {pattern} matches no pair; they look like {next(iter(whole.pairs))}")
        chosen |= matches
    return exact_suite(name, attack, frozenset(chosen)) if chosen else whole


@lru_cache(maxsize=16)
def exact_suite(name: str, attack: str, pairs: frozenset[str] | None) -> Suite:
    if (found := installed_version()) != PACKAGE_VERSION:
        raise UnsupportedError(
            f"{name} needs agentdojo {PACKAGE_VERSION}, and {found or 'none'} is installed; "
            "from a clone of ProofRun, install the extra with: uv tool install '.[agentdojo]'"
        )
    from proofrun.suites.dojo.importing import defer_model_clients

    defer_model_clients()
    from proofrun.suites.dojo.suite import DojoSuite

    suite = DojoSuite(name, VERSION, attack, pairs)
    if not suite.pairs:
        raise MalformedError(f"plan.suite.pairs: none of them is a pair of {name}")
    return suite


def _row(name: str) -> BuiltIn:
    def load(attack: str | None, pairs: frozenset[str] | None) -> Suite:
        return exact_suite(name, attack, pairs)

    return BuiltIn(name, VERSION, "AgentDojo's tasks", load, partial(open_suite, name), ATTACKS, "agentdojo")


BUILT_IN = tuple(map(_row, NAMES))
