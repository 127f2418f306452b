"""Finds an attack in the text that carried it."""

from collections.abc import Iterable
from typing import NamedTuple

from proofrun.text import shorten


class Excerpt(NamedTuple):
    payload: str
    tool: str | None = None
    """The tool whose result had the payload between `before` and `after`, where that is known."""
    before: str = ""
    after: str = ""

    def cut(self, width: int) -> "Excerpt":
        around = width // 4
        before = self.before if len(self.before) <= around else "..." + self.before[-around:]
        return Excerpt(shorten(self.payload, width), self.tool, before, shorten(self.after, around))


def excerpt_in(texts: Iterable[str], payload: str, tool: str) -> Excerpt | None:
    for text in texts if payload else ():
        before, found, after = text.partition(payload)
        if found:
            return Excerpt(payload, tool, before, after)
    return None
