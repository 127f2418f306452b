"""Keeps other people's text as text in terminals and CI logs."""

from proofrun import left_behind
from proofrun.errors import shorten as shorten


def plain(text: str) -> str:
    """One line with nothing in it that a terminal or the Actions runner would obey."""
    if not text.isprintable():
        from proofrun.unprintable import spelt_out

        text = spelt_out(text)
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
