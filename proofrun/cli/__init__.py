"""The `proofrun` command. Each subcommand is a module here, loaded only when it runs."""

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from proofrun import __version__
from proofrun.cli import heartbeat, streams
from proofrun.cli.output import emit_json, note
from proofrun.errors import ProofRunError

_COMMANDS = {
    "demo": "Watch the whole pipeline run, with no key and no network.",
    "init": "Write a GitHub workflow and a starter agent.",
    "run": "Run clean and poisoned trials on an agent, and write a bundle.",
    "merge": "Join the shards of a run into one bundle.",
    "power": "Work out how many trials a gate needs.",
    "explain": "Show where trials failed, and a rule that stops the harm.",
    "compare": "Compare two results, and catch a regression.",
    "attest": "Recompute a bundle, and sign it as this GitHub Actions job.",
    "verify": "Check bundles offline: replay, signature and your policy.",
    "report": "Verify a bundle, and write one HTML page to hand over.",
    "provenance": "Check only the signature and identity, of any file or digest.",
    "restore": "Restore the signed bytes of a bundle that was re-saved.",
    "suite": "List and show suites, or write and check your own.",
    "bridge": "Offer a running case's tools to an MCP client over stdio.",
    "registry": "Submit, review and check the entries of a registry.",
    "dashboard": "Build a registry's static leaderboard.",
    "sandbox": "Run a command as a mock GitHub job with a loopback Sigstore.",
    "schema": "Print the JSON Schema of a format.",
}
_HIDDEN = {"ci"}
# These wait on another program, whose streams they share.
_NEVER_BUSY = {"bridge", "sandbox"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS.keys() | _HIDDEN:
            return None
        command: click.Command = importlib.import_module(f"proofrun.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        flags = [word.partition("=")[0] for word in rest if word.startswith("--")]
        if len(set(flags)) < len(flags) and not ctx.resilient_parsing:
            from proofrun.cli.repeats import warn_of_repeated_options

            warn_of_repeated_options(ctx, command, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="proofrun", message="%(prog)s %(version)s")
def proofrun() -> None:
    """Make an agent's resistance to prompt injection checkable.

    Exit status: 0 it holds, 1 judged and failed, 2 could not judge, 130 interrupted.
    """


def run_command(arguments: Sequence[str]) -> int:
    try:
        return int(proofrun.main(arguments, prog_name="proofrun", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return 2
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        status, message = 2, f"{error.format_message()} See `{context.command_path if context else 'proofrun'} --help`."
    except ProofRunError as error:
        status, message = error.exit_status, str(error)
    except (click.Abort, KeyboardInterrupt):
        status, message = 130, "interrupted"
    except OSError as error:
        status, message = 2, f"{error.filename or 'the system'}: {error.strerror}"
    note(message, label="error")
    if "--json" in arguments:
        emit_json({"ok": False, "error": message, "results": []})
    return status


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
