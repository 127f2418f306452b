"""Writes a file so that nothing is lost."""

import os
from pathlib import Path

from proofrun.errors import ProofRunError


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    draft = path.parent / f".{path.name}.{os.getpid()}.tmp"
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # Renaming over /dev/stdout or a pipe would replace it.
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ProofRunError(f"{path}: cannot write it: {error.strerror}") from None
