"""Everything that a command prints passes through here, so nobody's text can steer a terminal or a CI log."""

import json
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

import click

from proofrun import left_behind
from proofrun.text import plain

LABEL_WIDTH = 15
TONES = {"good": "green", "doubtful": "yellow", "bad": "red"}
_LABEL_COLOURS = {"error": "red", "warning": "yellow"}

last_printed = 0.0


def _print(line: str, *, err: bool = False) -> None:
    global last_printed
    last_printed = time.monotonic()
    click.echo(line, err=err)


def _styled(text: str, colour: str | None, bold: bool) -> str:
    return click.style(text, fg=colour, bold=bold) if (colour or bold) and not os.environ.get("NO_COLOR") else text


def width() -> int:
    import shutil  # Only a terminal needs this, or textwrap.

    return max(60, min(shutil.get_terminal_size((120, 24)).columns, 120))


def say(line: str = "", *, colour: str | None = None, bold: bool = False) -> None:
    _print(_styled(plain(line), colour, bold))


def paragraph(text: str, *, first: str = "", hanging: str = "", colour: str | None = None) -> None:
    """Wraps only for a terminal, so that a log can be searched for a whole sentence."""
    if not sys.stdout.isatty():
        say(first + text, colour=colour)
        return
    import textwrap

    lines = textwrap.wrap(plain(text), width() - len(first), break_long_words=False, break_on_hyphens=False)
    for index, line in enumerate(lines or [""]):
        say((hanging.ljust(len(first)) if index else first) + line, colour=colour)


def field(label: str, value: str, *, colour: str | None = None) -> None:
    paragraph(value, first=f"  {label:<{LABEL_WIDTH}}", colour=colour)


def show_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, value in facts:
        field(label, value, colour="red" if value.startswith(("MISSED", "BROKEN", "UNSEARCHED")) else None)


def note(message: str, *, label: str = "note") -> None:
    _print(f"{_styled(label + ':', _LABEL_COLOURS.get(label), True)} {plain(message)}", err=True)


def emit_json(document: Any) -> None:
    _print(json.dumps(document, indent=2).replace("##[", "#\\u0023["))


__getattr__ = left_behind(__name__)
