"""Keeps other people's text as text in terminals, CI logs and Markdown."""

import re

_MARKDOWN_ACTIVE = re.compile(r"[\\`*_{}\[\]()<>#+!|~&$@:=\"']|(?<=www)\.|^-|(?<=\d)\.(?= )", re.IGNORECASE)
_ADDRESS_LIKE = re.compile(r"([A-Za-z0-9._+@-]+)")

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


def visible(text: str) -> str:
    """Several lines, with hidden and control characters spelt out."""
    return "\n".join("\t".join(map(plain, line.split("\t"))) for line in text.split("\n"))


def markdown(text: str) -> str:
    """One line that Markdown renders literally, inside a table cell too."""
    pieces: list[str] = []
    prose: list[str] = []
    for part in _ADDRESS_LIKE.split(plain(text)):
        # GitHub links an e-mail address however it is escaped, but never inside a code span.
        if "." in part[1:].partition("@")[2].rstrip(".") and _ADDRESS_LIKE.fullmatch(part):
            address = part.rstrip(".")
            pieces += [_escaped("".join(prose)), f"`{address}`"]
            prose = [part[len(address) :]]
        else:
            prose.append(part)
    return "".join(pieces) + _escaped("".join(prose))


def _escaped(text: str) -> str:
    return _MARKDOWN_ACTIVE.sub(lambda match: "\\" + match[0], text)


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text)}\n{fence}"


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(rate: float) -> str:
    return f"{rate * 100:.1f}%"


def dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 100 else f"${amount:.2f}" if amount >= 1 or not amount else f"${amount:.4f}"
