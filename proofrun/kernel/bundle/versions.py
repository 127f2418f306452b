"""The versions of a run's files. A new version is a new row, and an old row is never edited.

A plan, its journal, its shards and its bundle share one number. A run takes the oldest version that can hold it.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from proofrun.errors import MalformedError
from proofrun.kernel.bundle.models import Case, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.formats.model import M, Place, choose_format, spell, validate
from proofrun.kernel.suites.base import Suite


class Version(NamedTuple):
    scoring: str
    """The function that gives its summary from the cases, the plan and the suite."""
    adds: tuple[str, ...] = ()
    """The members that no earlier version may hold. An `event` is a line of a journal."""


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
}


def scoring_of(plan: Plan) -> Callable[[Sequence[Case], Plan, Suite], Summary]:
    return resolve_name(f"{__package__}.{VERSIONS[plan.version].scoring}")  # type: ignore[no-any-return]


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
    for path in (path for number, row in VERSIONS.items() if number > version for path in row.adds):
        yield from _members_at(document, path.split("."), ())


def _members_at(value: Any, path: list[str], place: Place) -> Iterator[tuple[Any, Place]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _members_at(item, path, (*place, index))
    elif isinstance(value, dict) and path[0] in value:
        place = (*place, path[0])
        yield from _members_at(value[path[0]], path[1:], place) if path[1:] else [(value, place)]
