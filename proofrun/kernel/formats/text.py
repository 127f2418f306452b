"""Text as people really save it."""

import json

from proofrun.errors import ProofRunError

MIB = 1024 * 1024

_ARCHIVES = ((b"PK\x03\x04", "zip"), (b"\x1f\x8b", "gzip"))


def is_blank(data: bytes) -> bool:
    return not data.strip(b" \t\r\n\x00\xef\xbb\xbf\xff\xfe")


def decode(data: bytes, source: str) -> str:
    """The text of a file, or the reason why this is not the file that the user meant."""
    for magic, kind in _ARCHIVES:
        if data.startswith(magic):
            raise ProofRunError(f"{source}: this is a {kind} archive; unpack it first")
    try:
        text = data.decode(json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"not valid {error.encoding.upper()}; save the file as UTF-8"
        raise ProofRunError(f"{source}: line {line}: {cause}") from None
    if not text or text.isspace():
        raise ProofRunError(f"{source}: the file is empty")
    opening = text[:4096].lstrip().lower()
    if opening.startswith("version https://git-lfs"):
        raise ProofRunError(f"{source}: this is a Git LFS pointer; run `git lfs pull` to get the file")
    if opening.startswith("<"):
        raise ProofRunError(f"{source}: this is an HTML or XML page; download the raw file instead")
    return text
