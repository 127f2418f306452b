"""The versions of a run's files. A new version is a new row, and an old row is never edited.

A plan, its journal, its shards and its bundle share one number. A run takes the oldest version that can hold it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from proofrun.bundle.models import Bundle, Origin, Shard, Summary, origin_from
from proofrun.bundle.plan import Plan
from proofrun.bundle.summary import summarise
from proofrun.errors import MalformedError
from proofrun.formats.model import choose_format, validate
from proofrun.suites.base import Suite


class Version(NamedTuple):
    plan: type[Plan]
    shard: type[Shard]
    bundle: type[Bundle]
    origin: type[Origin]
    summarise: Callable[[Sequence[Any], Any, Suite], Summary]
    """Takes this version's cases and plan, and the suite."""


def _first() -> Version:
    return Version(Plan, Shard, Bundle, Origin, lambda cases, plan, suite: summarise(cases, plan.gate))


def _second() -> Version:
    from proofrun.bundle.version2 import Bundle2, Origin2, Plan2, Shard2, summarise2

    return Version(Plan2, Shard2, Bundle2, Origin2, summarise2)


# Functions, so that reading one version loads no other.
VERSIONS: dict[int, Callable[[], Version]] = {1: _first, 2: _second}


def version_of(plan: Plan) -> Version:
    return VERSIONS[plan.version]()


def origin_for(plan: Plan, environment: Mapping[str, str]) -> Origin | None:
    """This GitHub run, in as much detail as the plan's version holds."""
    if (origin := origin_from(environment)) is None:
        return None
    claims, number = origin.to_json(), environment.get("GITHUB_RUN_NUMBER", "")
    if plan.version > 1 and number.isdecimal():
        claims["run_number"] = int(number)
    return validate(version_of(plan).origin, claims, "GITHUB_RUN_NUMBER")


def format_of(kind: str, plan: Plan) -> str:
    """For example `proofrun-shard/1`."""
    return f"proofrun-{kind}/{plan.version}"


def version_named_by(document: Any, kind: str, source: str) -> Version:
    return choose_format(document, {f"proofrun-{kind}/{number}": row for number, row in VERSIONS.items()}, source)()


def plan_from(document: Any, source: str) -> Plan:
    """The first version's plans have no `format`."""
    if not (isinstance(document, dict) and "format" in document):
        return validate(Plan, document, source)
    if not str(document["format"]).startswith("proofrun-plan/"):
        raise MalformedError(f"{source}: this is not a plan; `proofrun run --write-plan` writes one")
    return validate(version_named_by(document, "plan", source).plan, document, source)
