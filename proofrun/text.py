"""Keeps other people's text as text in terminals and CI logs."""

import re

from proofrun import left_behind
from proofrun.errors import shorten as shorten

_ARABIC = "[\u0620-\u06d5\u06fa-\u06ff\u0750-\u077f]"
_EMOJI = "[\u2190-\u2bff\U0001f000-\U0001faff]"
# Python calls these unprintable, but people write with them. A joiner is ordinary only where it shapes what is seen.
_ORDINARY = (
    "([\u00a0\u2002-\u2009\u202f\u3000]"
    "|\U0001f3f4\U000e0067\U000e0062"  # The flags of England, Scotland and Wales.
    "(?:\U000e0065\U000e006e\U000e0067|\U000e0073\U000e0063\U000e0074|\U000e0077\U000e006c\U000e0073)\U000e007f"
    "|[\U0001f300-\U0001faff]"  # An older Python does not know the newest emoji.
    f"|(?<={_ARABIC})[\u200c\u200d](?={_ARABIC})"
    "|(?<=[\u0900-\u0dff])[\u200c\u200d]"  # Indic scripts, where one may end a word.
    f"|(?:(?<={_EMOJI})|(?<={_EMOJI}\ufe0f))\u200d(?={_EMOJI}))"
)


def _spelt_out(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plain(text: str) -> str:
    """One line with nothing in it that a terminal or the Actions runner would obey."""
    if not text.isprintable():
        text = "".join(part if index % 2 else _spelt_out(part) for index, part in enumerate(re.split(_ORDINARY, text)))
    # The runner obeys "::" at the start of a line, and "##[" anywhere in one.
    if text.lstrip().startswith("::"):
        text = text.replace("::", "\\::", 1)
    return text.replace("##[", "##\\[")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(rate: float) -> str:
    return f"{rate * 100:.1f}%"


def dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 100 else f"${amount:.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


__getattr__ = left_behind(__name__)
