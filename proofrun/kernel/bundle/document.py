"""Bundles and shards as bytes: canonical JSON, one case a line."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from proofrun.bundle.models import MAX_BUNDLE_BYTES, Bundle, Shard
from proofrun.bundle.plan import MAX_PLAN_BYTES, Plan
from proofrun.bundle.versions import plan_from, version_named_by
from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.formats.canonical import canonical_bytes, exactness_required
from proofrun.formats.files import MIB, read_bytes
from proofrun.formats.jsontext import collector_paused, parse_json
from proofrun.formats.model import M, validate
from proofrun.parallel import in_workers, usable_cores

Document = dict[str, Any]

_SMALLEST_FOR_TWO_CORES = 4 * MIB


@dataclass(frozen=True)
class Parsed(Generic[M]):
    content: M
    source: str
    sha256: str
    """Of the exact bytes: the attestation's subject and the registry's key."""
    content_sha256: str
    """Recomputed, whatever the file says."""
    size: int


def content_digest(document: Document) -> str:
    digest = hashlib.sha256()
    for piece in _pieces({key: value for key, value in document.items() if key != "content_sha256"}, b""):
        digest.update(piece)
    return digest.hexdigest()


def serialise(document: Document) -> bytes:
    return b"".join(_pieces(document, b"\n")) + b"\n"


def seal(document: Document) -> bytes:
    return serialise({**document, "content_sha256": content_digest(document)})


def _pieces(document: Document, line_break: bytes) -> Iterator[bytes]:
    """The RFC 8785 form, with `line_break` between members and between cases."""
    for position, key in enumerate(sorted(document)):
        yield (b"," + line_break if position else b"{") + canonical_bytes(key) + b":"
        if key == "cases":
            yield b"["
            for index, case in enumerate(document[key]):
                yield (b"," if index else b"") + line_break + canonical_bytes(case)
            yield line_break + b"]"
        else:
            yield canonical_bytes(document[key])
    yield b"}"


def foreign_trials(document: Any) -> list[Any] | None:
    """The ImpactTwin reports in a file from dspy-security-bench; None for any other file."""
    if not isinstance(document, dict) or "format" in document:
        return None
    if "schema_version" in document and "pairs" in document:
        return [document]
    holder = document["report"] if isinstance(document.get("report"), dict) else document
    trials = holder.get("trials")
    return trials if isinstance(trials, list) and trials and isinstance(trials[0], dict) else None


def parse_bundle(data: bytes, source: str) -> Parsed[Bundle]:
    with collector_paused():
        return bundle_from(parse_json(data, source), data, source)


def bundle_from(document: Any, data: bytes, source: str) -> Parsed[Bundle]:
    if foreign_trials(document) is not None:
        raise UnsupportedError(
            f"{source}: this is a dspy-security-bench report, which cannot be replayed or verified here; "
            "`proofrun explain` can read it"
        )
    if isinstance(document, dict) and str(document.get("format")).startswith("proofrun-shard/"):
        raise ProofRunError(f"{source}: this is one shard of a run, not a result; join them with `proofrun merge`")
    return _parsed(version_named_by(document, "bundle", source).bundle, document, data, source)


def read_bundle(path: Path) -> Parsed[Bundle]:
    return parse_bundle(read_bytes(path, MAX_BUNDLE_BYTES), str(path))


def read_shard(path: Path) -> Parsed[Shard]:
    data = read_bytes(path, MAX_BUNDLE_BYTES)
    document = parse_json(data, str(path))
    return _parsed(version_named_by(document, "shard", str(path)).shard, document, data, str(path))


def read_plan(path: Path) -> Plan:
    return plan_from(parse_json(read_bytes(path, 2 * MAX_PLAN_BYTES), str(path)), str(path))


def _parsed(model: type[M], document: Document, data: bytes, source: str) -> Parsed[M]:
    helpers = 1 if len(data) >= _SMALLEST_FOR_TWO_CORES and usable_cores() > 1 else 0
    with in_workers(content_digest, [document], helpers) as digests:
        content, sha256 = validate(model, document, source), hashlib.sha256(data).hexdigest()
        with exactness_required(source):
            return Parsed(content, source, sha256, next(digests), len(data))
