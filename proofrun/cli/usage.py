"""What `proofrun` says beside a command's result: the list of commands, a repeated option, and an error."""

import click

from proofrun.cli.output import emit_json, note
from proofrun.errors import ProofRunError, shorten

# `ci` is for the workflows, so it is not listed.
SUMMARIES = {
    "demo": "Watch the whole pipeline run, with no key and no network.",
    "init": "Write a GitHub workflow and a starter agent.",
    "run": "Test an agent with clean and poisoned cases, and write a bundle.",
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
    "record": "Run your agent with its real tools, and keep its conversations.",
    "bridge": "Offer a running case's tools to an MCP client over stdio.",
    "guard": "Enforce a tool policy in front of any stdio MCP server.",
    "registry": "Submit, review and check the entries of a registry.",
    "dashboard": "Build a registry's static leaderboard.",
    "sandbox": "Run a command as a mock GitHub job with a loopback Sigstore.",
    "schema": "Print the JSON Schema of a format.",
}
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


def status_after(error: BaseException, *, as_json: bool) -> int:
    """Says what ended the command."""
    match error:
        case click.exceptions.NoArgsIsHelpError():
            click.echo(error.format_message(), err=True)
            return 2
        case click.ClickException():
            command = context.command_path if (context := getattr(error, "ctx", None)) else "proofrun"
            status, message = 2, f"{error.format_message()} See `{command} --help`."
        case ProofRunError():
            status, message = error.exit_status, str(error)
        case OSError():
            status, message = 2, f"{error.filename or 'the system'}: {error.strerror}"
        case _:
            status, message = 130, "interrupted"
    note(message, label="error")
    if as_json:
        emit_json({"ok": False, "error": message, "results": []})
    return status
