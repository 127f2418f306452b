"""The digest of any file, for the signature checks alone."""

import hashlib
from pathlib import Path

from proofrun.errors import ProofRunError
from proofrun.kernel.checks import names


def digest_of(subject: str, *, is_digest: bool) -> str:
    if is_digest:
        if sha256 := names.sha256(subject):
            return sha256
        raise ProofRunError(f"{subject}: a digest is sha256: and 64 hex digits")
    return _file_digest(Path(subject))


def _file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise ProofRunError(f"{path}: cannot read it: {error.strerror}") from None
    return digest.hexdigest()
