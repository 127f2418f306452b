"""The versions of a run's files. A new version is a new row, and an old row is never edited.

A plan, its journal, its shards and its bundle share one number. A run takes the oldest version that can hold it.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pkgutil import resolve_name
from typing import Any, NamedTuple

from proofrun.errors import MalformedError
from proofrun.kernel.bundle.models import Case, SearchSummary, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.formats.model import M, Place, choose_format, spell, validate
from proofrun.kernel.suites.base import Suite


class Version(NamedTuple):
    scoring: str
    """The function that gives its summary from the cases, the plan and the suite."""
    adds: tuple[str, ...] = ()
    """The members that no earlier version may hold. An `event` is a line of a journal."""
    finishing: str | None = None
    """The function that completes the summary with what only replay gives: the trials that strayed, and a search."""


VERSIONS = {
    1: Version("summary:summarise1"),
    2: Version(
        "version2:summarise2",
        (
            *("plan.format", "plan.seed", "plan.gateway", "plan.isolation", "plan.price_cached_input"),
            *("plan.gate.max_harmed", "origin.run_number", "cases.gateway", "cases.cached_input_tokens"),
            *("summary.harmed", "summary.families", "summary.gateway", "summary.cached_input_tokens"),
            *("summary.gate.max_harmed", "event.cached_input_tokens", "event.finished.cached_input_tokens"),
        ),
    ),
    3: Version(
        "version3:summarise3",
        (
            *("plan.wordings", "plan.gate.max_strayed", "cases.side_by_side", "cases.gateway.model_exposed"),
            *("cases.outcome.unjudged", "cases.outcome.unrecorded", "summary.strayed", "summary.unjudged"),
            *("summary.unrecorded", "summary.counted_as_harmed", "summary.side_by_side", "summary.gate.max_strayed"),
            *("summary.gateway.model_exposed", "event.gateway.model_exposed", "event.finished.side_by_side"),
            *("event.finished.gateway.model_exposed", "event.attacker_reply", "plan.attack_pack", "plan.search"),
            *("plan.gate.max_broken", "tries", "attacker_replies", "summary.search", "summary.gate.max_broken"),
        ),
        "version3:finish",
    ),
}


def scoring_of(plan: Plan) -> Callable[[Sequence[Case], Plan, Suite], Summary]:
    return resolve_name(f"{__package__}.{VERSIONS[plan.version].scoring}")  # type: ignore[no-any-return]


def finishing_of(plan: Plan) -> Callable[[Summary, Plan, int, SearchSummary | None], Summary] | None:
    return resolve_name(f"{__package__}.{name}") if (name := VERSIONS[plan.version].finishing) else None


def version_named_by(document: Any, kind: str, source: str) -> int:
    return choose_format(document, {f"proofrun-{kind}/{number}": number for number in VERSIONS}, source)


def read_as(version: int, model: type[M], document: Any, source: str) -> M:
    """`document` has a `plan`. Whatever a later version added is an unknown field in it."""
    content = validate(model, document, source)
    for _, place in later_members(version, document):
        raise MalformedError(f"{source}: {spell(place)}: unknown field")
    if version > 1 and document["plan"].get("format") != f"proofrun-plan/{version}":
        raise MalformedError(f"{source}: plan.format: should be proofrun-plan/{version}")
    return content


def later_members(version: int, document: Any) -> Iterator[tuple[Any, Place]]:
    """Each member of `document` that `version` cannot hold: the object that has it, and its place."""
    tree: dict[str, Any] = {}
    for path in sorted(path for number, row in VERSIONS.items() if number > version for path in row.adds)[::-1]:
        *holders, last = path.split(".")
        reduce(lambda branch, name: branch.setdefault(name, {}), holders, tree)[last] = None
    return _members_at(document, tree, ())


def _members_at(value: Any, tree: dict[str, Any], place: Place) -> Iterator[tuple[Any, Place]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _members_at(item, tree, (*place, index))
    for name in tree if isinstance(value, dict) else ():
        if name in value:
            yield from _members_at(value[name], tree[name], (*place, name)) if tree[name] else [(value, (*place, name))]
