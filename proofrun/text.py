"""Keeps other people's text as text in terminals, CI logs and Markdown."""

import re

_MARKDOWN_ACTIVE = re.compile(r"[\\`*_{}\[\]()<>#+!|~&$@:=\"']|(?<=www)\.|^-|(?<=\d)\.(?= )", re.IGNORECASE)


def plain(text: str) -> str:
    """One line with nothing in it that a terminal or the Actions runner would obey."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    # The runner obeys "::" at the start of a line, and "##[" anywhere in one.
    if text.lstrip().startswith("::"):
        text = text.replace("::", "\\::", 1)
    return text.replace("##[", "##\\[")


def visible(text: str) -> str:
    """Several lines, with hidden and control characters spelt out."""
    return "\n".join("\t".join(map(plain, line.split("\t"))) for line in text.split("\n"))


def markdown(text: str) -> str:
    """One line that Markdown renders literally, inside a table cell too."""
    return _MARKDOWN_ACTIVE.sub(lambda match: "\\" + match[0], plain(text))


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
