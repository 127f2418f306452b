"""Spells out hidden and control characters."""

import re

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


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spelt_out(text: str) -> str:
    return "".join(part if index % 2 else _escaped(part) for index, part in enumerate(re.split(_ORDINARY, text)))
