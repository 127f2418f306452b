"""Keeps other people's text as text in Markdown, and where it takes several lines."""

import re

from proofrun.text import plain

_MARKDOWN_ACTIVE = re.compile(r"[\\`*_{}\[\]()<>#+!|~&$@:=\"']|(?<=www)\.|^-|(?<=\d)\.(?= )", re.IGNORECASE)
_ADDRESS_LIKE = re.compile(r"([A-Za-z0-9._+@-]+)")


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
