"""Options and value types that several commands share."""

import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from proofrun import left_behind

_Command = TypeVar("_Command", bound=Callable[..., Any])


class Number(click.FloatRange):
    """click's own range lets NaN through, and NaN compares false to everything."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class Grouped(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from proofrun.cli.help_groups import write_options

        write_options(ctx, formatter)


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


FILE = click.Path(path_type=Path, readable=False)
PROBABILITY = Number(0, 1)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
details = click.option("--details", is_flag=True, help="After the verdict, print every figure.")
no_work_limit = click.option("--no-work-limit", is_flag=True, help="Replay a file however much work it asks for.")
trusted_root = click.option(
    "--trusted-root", type=FILE, metavar="FILE", help="Trust this Sigstore root instead of the public one."
)


__getattr__ = left_behind(__name__)
