"""Reads a file, up to a limit."""

import os
from pathlib import Path

from proofrun import left_behind
from proofrun.errors import ProofRunError
from proofrun.kernel.formats.text import MIB


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise ProofRunError(f"{path}: this is a directory, not a file")
        with path.open("rb") as file:
            # A pipe reports no size, so the read is bounded too.
            if os.fstat(file.fileno()).st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except OSError as error:
        raise ProofRunError(f"{path}: cannot read it: {error.strerror}") from None
    raise ProofRunError(f"{path}: larger than the limit of {limit / MIB:g} MiB")


__getattr__ = left_behind(__name__)
