"""Gives a re-saved bundle back the bytes that were signed."""

from pathlib import Path

from proofrun.bundle.document import serialise
from proofrun.bundle.replay import digest_faults
from proofrun.errors import EvidenceError
from proofrun.formats.files import read_bytes
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.document import bundle_from
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.formats.jsontext import parse_json


def resaved_path(bundle: Path) -> Path:
    return Path(f"{bundle}.resaved")


def restore(bundle: Path) -> bytes | None:
    """Rewrites the file and keeps the old one beside it. Gives the new bytes, or None if they were already there."""
    data = read_bytes(bundle, MAX_BUNDLE_BYTES)
    document = parse_json(data, str(bundle))
    parsed = bundle_from(document, data, str(bundle))
    if faults := digest_faults(parsed.content.content_sha256, parsed.content_sha256):
        raise EvidenceError(f"{bundle}: it was edited, not just re-saved: {faults[0]}")
    if (original := serialise(document)) == data:
        return None
    write_atomically(resaved_path(bundle), data)
    write_atomically(bundle, original)
    return original
