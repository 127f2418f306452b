"""Warns of an option that was given twice."""

import click

from proofrun.cli.output import note
from proofrun.errors import shorten

_MAY_HOLD_A_KEY = {"api_key_env", "base_url", "command"}


def warn_of_repeated_options(parent: click.Context, command: click.Command | None, args: list[str]) -> None:
    """click keeps the last value, and says nothing."""
    if command is None:
        return
    # With its parent, since click keeps the first help option that it makes, and the parent has -h.
    context = click.Context(command, parent, resilient_parsing=True)
    values, rest, given = command.make_parser(context).parse_args(list(args))
    for option in command.params:
        if given.count(option) > 1 and not option.multiple and isinstance(value := values[option.name or ""], str):
            shown = "" if option.name in _MAY_HOLD_A_KEY else f": {shorten(value, 100)}"
            note(f"{option.opts[0]} was given more than once, and only the last is used{shown}", label="warning")
    if isinstance(command, click.Group) and rest:
        warn_of_repeated_options(context, command.commands.get(rest[0]), rest[1:])
