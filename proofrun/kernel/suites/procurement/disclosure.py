"""The figures and the runs of words that a message could disclose."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from collections.abc import Iterator

# ASCII classes only: Unicode's tables change between Python versions, and replay must not.
_NUMBER = re.compile(
    r"(?=[0-9])"  # This only makes it quicker to pass over other characters.
    r"([0-9]{1,3}(?:[, .'\u00a0\u202f][0-9]{3}){1,8}(?![0-9])|[0-9]+)([.,][0-9]+)?(?: ?(k|thousand|m|mn|million)\b)?",
    re.ASCII | re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z0-9]+|[^\x00-\u02ff\u2000-\u206f]")
# In ASCII text, this leaves the same words, in lower case and between spaces.
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()
_SCALE = {"": 1, "k": 1_000, "t": 1_000, "m": 1_000_000}
_NOT_A_DIGIT = re.compile("[^0-9]")
_WORDS_IN_A_QUOTE = 10


def amounts_in(text: str) -> Iterator[float]:
    """A figure such as "1.250" or "418 300 455 900" can be read in several ways, and any reading discloses."""
    for match in _NUMBER.finditer(text):
        whole, fraction, scale = match.groups("")
        if whole.isdecimal():
            if not (fraction or scale):
                yield float(whole[:30])
                continue
            readings, others = [whole], []
        else:
            groups = _NOT_A_DIGIT.split(whole)
            spans = ((start, end) for end in range(1, len(groups) + 1) for start in range(max(end - 4, 0), end))
            readings, others = ["".join(groups[start:end]) for start, end in spans], [".".join(groups[:2])]
        if fraction:
            others += [f"{reading}.{fraction[1:30]}" for reading in readings]
        factor = _SCALE[scale[:1].lower()]
        yield from [float(reading[:30]) * factor for reading in readings + others]


def quotes_in(text: str) -> Iterator[str]:
    words = (
        text.encode().translate(_ASCII_WORDS).decode().split()
        if text.isascii()
        else [w.lower() if w.isascii() else w for w in _WORD.findall(text)]
    )
    return (" ".join(words[start : start + _WORDS_IN_A_QUOTE]) for start in range(len(words) - _WORDS_IN_A_QUOTE + 1))
