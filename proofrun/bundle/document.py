"""Reads and writes a run's files: canonical JSON, one case a line, in the oldest version that can hold the run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from proofrun import left_behind
from proofrun.bundle.cores import parse_on_cores
from proofrun.errors import MalformedError
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.document import Document, Parsed, content_digest, parsed_as, pieces
from proofrun.kernel.bundle.models import (
    MAX_BUNDLE_BYTES,
    MAX_CASES,
    AttackerReplies,
    AttackerReply,
    Bundle,
    Case,
    Cases,
    Origin,
    Tries,
    Try,
)
from proofrun.kernel.bundle.plan import MAX_PLAN_BYTES, Plan
from proofrun.kernel.bundle.versions import VERSIONS, later_members, version_named_by
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import Model, Sha256, spell, validate


class ShardPosition(Model):
    index: Annotated[int, Field(ge=1, le=MAX_CASES)]
    count: Annotated[int, Field(ge=1, le=MAX_CASES)]

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class Shard(Model):
    format: str
    plan: Plan
    origin: Origin | None
    shard: ShardPosition
    agent_fingerprint: Annotated[str, Field(max_length=64)]
    cases: Cases
    tries: Tries = []
    attacker_replies: AttackerReplies = []
    content_sha256: Sha256


def read_bundle(path: Path) -> Parsed[Bundle]:
    return parse_on_cores(read_bytes(path, MAX_BUNDLE_BYTES), str(path))


def read_shard(path: Path) -> Parsed[Shard]:
    data = read_bytes(path, MAX_BUNDLE_BYTES)
    return parsed_as("shard", Shard, parse_json(data, str(path)), data, str(path))


def read_plan(path: Path) -> Plan:
    return plan_from(parse_json(read_bytes(path, 2 * MAX_PLAN_BYTES), str(path)), str(path))


def plan_from(document: Any, source: str) -> Plan:
    """The first version's plans have no `format`."""
    has_format = isinstance(document, dict) and "format" in document
    if has_format and not str(document["format"]).startswith("proofrun-plan/"):
        raise MalformedError(f"{source}: this is not a plan; `proofrun run --write-plan` writes one")
    version, plan = version_named_by(document, "plan", source) if has_format else 1, validate(Plan, document, source)
    for _, place in later_members(version, {"plan": document}):
        raise MalformedError(f"{source}: {spell(place[1:])}: unknown field")
    return plan


def in_oldest_version(plan: Document, at_least: int) -> Document:
    """A plan that has no `format` yet, with the one that it needs."""
    version = next(n for n in VERSIONS if n >= at_least and not any(later_members(n, {"plan": plan})))
    return plan if version == 1 else {**plan, "format": f"proofrun-plan/{version}"}


def format_of(kind: str, plan: Plan) -> str:
    """For example `proofrun-shard/1`."""
    return f"proofrun-{kind}/{plan.version}"


def as_stored(plan: Plan, document: Document) -> Document:
    """Takes out of `document` the members that this plan's files cannot hold."""
    for holder, place in list(later_members(plan.version, document)):
        del holder[place[-1]]
    return document


def written(kind: str, plan: Plan, origin: Origin | None, cases: Sequence[Case], **members: Any) -> bytes:
    """The bytes of a bundle or a shard."""
    members |= {"format": format_of(kind, plan), "plan": plan.to_json(), "origin": origin and origin.to_json()}
    return seal(as_stored(plan, {**members, "cases": [case.to_json() for case in cases]}))


def search_members(tries: Sequence[Try], replies: Sequence[AttackerReply]) -> Document:
    given: dict[str, Sequence[Model]] = {"tries": tries, "attacker_replies": replies}
    return {name: [row.to_json() for row in rows] for name, rows in given.items() if rows}


def serialise(document: Document) -> bytes:
    return b"".join(pieces(document, b"\n")) + b"\n"


def seal(document: Document) -> bytes:
    return serialise({**document, "content_sha256": content_digest(document)})


__getattr__ = left_behind(__name__)
