"""Adds a result to a registry."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from proofrun.errors import EvidenceError
from proofrun.formats.files import read_bytes
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.checks.attestations import MAX_ATTESTATION_BYTES
from proofrun.kernel.formats.model import validate
from proofrun.provenance import attestation_path
from proofrun_registry.entries import explain_failure, require_admissible
from proofrun_registry.lightness import require_light
from proofrun_registry.records import ENTRY_FORMAT, Claims
from proofrun_registry.store import ATTESTATION, BUNDLE, CLAIMS, Registry
from proofrun_registry.survey import survey
from proofrun_verifier import Attestations, Verdict

_GITATTRIBUTES = (
    b"# Signatures and digests cover exact bytes, so git must never rewrite line endings here.\nentries/** -text\n"
)
_NEW_POLICY = b"# List the builders that this registry trusts, as [[builders]] tables with `workflow` and `commits`.\n"


@dataclass(frozen=True)
class Added:
    sha256: str
    verdict: Verdict
    written: list[Path]
    """Empty when the registry already held all of it."""
    kept: list[Path]
    """Files that differ from what was given, and stay as they are."""


def add(registry: Registry, bundle: Path, submitter: str | None = None, notes: str = "") -> Added:
    claims = validate(Claims, {"format": ENTRY_FORMAT, "submitter": submitter, "notes": notes}, "the entry")
    data, beside = read_bytes(bundle, MAX_BUNDLE_BYTES), attestation_path(bundle)
    signature = read_bytes(beside, MAX_ATTESTATION_BYTES) if beside.exists() else None
    attestations = Attestations(str(beside)) if signature is None else Attestations.parse(signature, str(beside))
    if not registry.verifier.no_work_limit:
        require_light(data, str(bundle))
    verdict = registry.verifier.verify_bytes(data, attestations, str(bundle))
    if not verdict.ok:
        check = verdict.failures[0]
        raise EvidenceError(f"{explain_failure(str(bundle), check)}; {check.advice}")
    require_admissible(verdict)
    sha256 = hashlib.sha256(data).hexdigest()
    folder = registry.entries / sha256
    is_new = registry.directory.is_dir() and not folder.exists()
    if is_new and (original := survey(registry).duplicate_of(sha256, verdict.content_sha256, signature is not None)):
        raise EvidenceError(f"{bundle}: a duplicate: entry {original} has the same content, saved as other bytes")
    files = {
        registry.directory / ".gitattributes": _GITATTRIBUTES,
        registry.policy_path: _NEW_POLICY,
        folder / BUNDLE: data,
        folder / CLAIMS: claims.to_toml(),
        **({} if signature is None else {folder / ATTESTATION: signature}),
    }
    written = [path for path in files if not path.exists()]
    for path in written:
        write_atomically(path, files[path])
    registry.reviews.mkdir(exist_ok=True)
    given = [path for path in files if path.parent == folder and (path.name != CLAIMS or submitter or notes)]
    return Added(sha256, verdict, written, [path for path in given if path.read_bytes() != files[path]])
