"""Tables and quotations in a terminal."""

import sys
from collections.abc import Iterable, Sequence

from proofrun.cli.output import LABEL_WIDTH, paragraph, say, width
from proofrun.text import plain


def quotation(label: str, text: str) -> None:
    """Several lines of someone else's text, each behind a bar."""
    margin = " " * (2 + LABEL_WIDTH) + "| "
    for index, line in enumerate(text.strip("\n").splitlines()):
        paragraph(line.expandtabs(4), first=margin if index else f"  {label:<{LABEL_WIDTH}}| ", hanging=margin)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the others right."""
    cells = [list(map(plain, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for part, columns in enumerate(_fitting_columns(widths, text_columns)):
        if part:
            say()
        for index, row in enumerate(cells):
            padded = ((str.ljust if n < text_columns else str.rjust)(row[n], widths[n]) for n in columns)
            say(f"  {'  '.join(padded)}".rstrip(), bold=index == 0)


def _fitting_columns(widths: list[int], text_columns: int) -> list[list[int]]:
    """Figures that would run past a terminal's edge continue in another table, beside the same labels."""
    parts = [list(range(text_columns))]
    for column in range(text_columns, len(widths)):
        is_full = sys.stdout.isatty() and sum(2 + widths[n] for n in (*parts[-1], column)) > width()
        if is_full and len(parts[-1]) > text_columns:
            parts.append(list(range(text_columns)))
        parts[-1].append(column)
    return parts
