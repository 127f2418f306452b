"""The `proofrun` command. Each subcommand is a module here, loaded only when it runs."""

import contextlib
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

import click

from proofrun import __version__
from proofrun.cli import heartbeat, streams
from proofrun.cli.output import emit_json, note
from proofrun.errors import ProofRunError

# These wait on another program, whose streams they share.
_NEVER_BUSY = {"bridge", "guard", "record", "sandbox"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from proofrun.cli.usage import SUMMARIES

        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"{__name__}.{cmd_name}"
        return getattr(import_module(module), "command", None) if cmd_name.isalpha() and find_spec(module) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        flags = [word.partition("=")[0] for word in rest if word.startswith("--")]
        if len(set(flags)) < len(flags) and not ctx.resilient_parsing:
            from proofrun.cli.usage import warn_of_repeated_options

            warn_of_repeated_options(ctx, command, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from proofrun.cli.usage import SUMMARIES

        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="proofrun", message="%(prog)s %(version)s")
def proofrun() -> None:
    """Make an agent's resistance to prompt injection checkable.

    Exit status: 0 it holds, 1 judged and failed, 2 could not judge, 130 interrupted.
    """


def run_command(arguments: Sequence[str]) -> int:
    try:
        return int(proofrun.main(arguments, prog_name="proofrun", standalone_mode=False) or 0)
    except (click.ClickException, ProofRunError, click.Abort, KeyboardInterrupt, OSError) as error:
        from proofrun.cli.usage import status_after

        return status_after(error, as_json="--json" in arguments)


def main() -> NoReturn:
    stdout = streams.make_unfailing()
    # Imports and parsed JSON make many objects and few cycles, so frequent collections would find nothing.
    gc.set_threshold(500_000)
    if sys.argv[1:2] in (["verify"], ["report"]):
        os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # No other package has a say in a verdict.
    try:
        with contextlib.nullcontext() if _NEVER_BUSY.intersection(sys.argv[1:2]) else heartbeat.beating():
            status = run_command(sys.argv[1:])
    except Exception:
        # Python's own status for a crash is 1, which here would mean "judged and failed".
        sys.excepthook(*sys.exc_info())
        if "--json" in sys.argv:
            emit_json({"ok": False, "error": "an internal error; please report it", "results": []})
        status = 2
    if cause := stdout.why_output_was_lost():
        note(f"the result could not be written to stdout: {cause}", label="error")
        status = max(status, 2)
    gc.freeze()  # Spares the last collection, at exit.
    sys.exit(status)
