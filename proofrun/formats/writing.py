"""Writes a file so that nothing is lost."""

import os
from collections.abc import Iterable
from pathlib import Path

from proofrun.errors import ProofRunError


def would_overwrite(path: Path, others: Iterable[Path | None]) -> Path | None:
    """The first of `others` that is the same file, by any name. A terminal or /dev/null has nothing to lose."""
    for other in filter(None, others):
        is_linked = os.path.exists(path) and os.path.exists(other) and path.samefile(other)
        if (is_linked or os.path.realpath(path) == os.path.realpath(other)) and not other.is_char_device():
            return other
    return None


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
