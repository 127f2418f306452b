"""From bytes to a bundle, and its digests."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic

from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.versions import read_as, version_named_by
from proofrun.kernel.formats.canonical import canonical_bytes, exactness_required
from proofrun.kernel.formats.jsontext import collector_paused, parse_json
from proofrun.kernel.formats.model import M

Document = dict[str, Any]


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
    for piece in pieces({key: value for key, value in document.items() if key != "content_sha256"}, b""):
        digest.update(piece)
    return digest.hexdigest()


def pieces(document: Document, line_break: bytes) -> Iterator[bytes]:
    """The RFC 8785 form, with `line_break` between members and between cases."""
    for position, key in enumerate(sorted(document)):
        yield (b"," + line_break if position else b"{") + canonical_bytes(key) + b":"
        if key in ("cases", "tries"):
            yield b"["
            for index, case in enumerate(document[key]):
                yield (b"," if index else b"") + line_break + canonical_bytes(case)
            yield line_break + b"]"
        else:
            yield canonical_bytes(document[key])
    yield b"}"


def parse_bundle(data: bytes, source: str) -> Parsed[Bundle]:
    with collector_paused():
        return bundle_from(parse_json(data, source), data, source)


def bundle_from(document: Any, data: bytes, source: str) -> Parsed[Bundle]:
    return parsed_as("bundle", Bundle, document, data, source)


def parsed_as(
    kind: str, model: type[M], document: Any, data: bytes, source: str, digest: Callable[[Any], str] = content_digest
) -> Parsed[M]:
    content = read_as(version_named_by(document, kind, source), model, document, source)
    with exactness_required(source):
        return Parsed(content, source, hashlib.sha256(data).hexdigest(), digest(document), len(data))
