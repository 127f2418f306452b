import os
import re
import shlex
from pathlib import Path

import click

from proofrun.authoring.catalogue import STARTERS
from proofrun.authoring.tools_file import ToolList, list_in, read_list
from proofrun.cli.options import FILE, Number
from proofrun.cli.output import note, say
from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.text import count, shorten

_SERVERS_LIST = "the server's list"


@click.command("new")
@click.argument("file", type=FILE, default="my-suite.toml")
@click.argument("more_traces", type=click.Path(path_type=Path), nargs=-1, metavar="")
@click.option("--from", "starter", type=click.Choice(list(STARTERS)), help=f"A starter.  [default: {DEFAULT_SUITE}]")
@click.option("--tools", type=FILE, metavar="FILE", help="An MCP tools/list result, or OpenAI or Anthropic tools.")
@click.option(
    "--traces",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="PATH...",
    help="Draft a whole suite from these recordings of your agent: files or folders.",
)
@click.option("--acts", multiple=True, metavar="TOOL,...", help="With --traces: all the consequential tools, or none.")
@click.option(
    "--untrusted",
    multiple=True,
    metavar="TOOL[.FIELD][:ARGUMENT],...",
    help="With --traces: the results that outsiders write, such as 'read_file:/inbox/*'.",
)
@click.option("--keep-data", is_flag=True, help="With --traces: keep email addresses and phone numbers.")
@click.option("--mcp", metavar="COMMAND|URL", help="List the tools of this MCP server. None of them is called.")
@click.option("--token-env", metavar="NAME", help="The variable that holds the bearer token for an --mcp URL.")
@click.option(
    "--timeout", type=Number(0, 3600, min_open=True), default=60, metavar="SECONDS", help="For --mcp.  [default: 60]"
)
def new(
    file: Path,
    more_traces: tuple[Path, ...],
    starter: str | None,
    tools: Path | None,
    traces: tuple[Path, ...],
    acts: tuple[str, ...],
    untrusted: tuple[str, ...],
    keep_data: bool,
    mcp: str | None,
    token_env: str | None,
    timeout: float,
) -> int:
    """Draft a suite from recordings of your agent, or write a starter, or a skeleton for your agent's tools.

    \b
    Examples:
      proofrun suite new my-suite.toml --traces recordings/
      proofrun suite new my-suite.toml --from blank
      proofrun suite new my-suite.toml --tools tools.json
      proofrun suite new my-suite.toml --mcp "node server.js"
    """
    if sum(source is not None for source in (starter, tools, mcp)) > 1:
        raise click.UsageError("Give only one of --from, --tools and --mcp.")
    if token_env is not None and not _is_url(mcp or ""):
        raise click.UsageError("--token-env goes with an --mcp URL.")
    if traces and starter:
        raise click.UsageError("Give only one of --from and --traces.")
    if not traces and (acts or untrusted or keep_data):
        raise click.UsageError("--acts, --untrusted and --keep-data go with --traces.")
    if not traces and more_traces:
        raise click.UsageError(f"Got unexpected extra argument ({more_traces[0]})")
    _require_absent(file)
    if traces:
        from proofrun.authoring.drafting.draft import Wishes
        from proofrun.cli.drafts import write_draft

        files = file, file.with_name(f"{file.stem}-tools.json"), file.with_name(f"{file.stem}-recordings.json")
        for path in files:
            _require_absent(path)
        listed = read_list(tools) if tools else _tools_of_server(mcp, token_env, timeout) if mcp else None
        wishes = Wishes({}, [] if acts == ("none",) else _names(acts), _names(untrusted))
        write_draft(files, [*traces, *more_traces], listed, wishes, keep_data=keep_data)
        return 0
    if tools is None and mcp is None:
        write_atomically(file, STARTERS[starter or DEFAULT_SUITE].read_bytes())
        say(f"Wrote {file}. Edit it, and then check it with `proofrun suite check`.")
        return 0
    from proofrun.authoring import skeleton

    tools_file = file.with_name(f"{file.stem}-tools.json")
    is_in_place = tools is not None and tools.resolve() == tools_file.parent.resolve() / tools_file.name
    if not is_in_place:
        _require_absent(tools_file)
    found = read_list(tools) if tools else _tools_of_server(mcp or "", token_env, timeout)
    imported = found._replace(in_plan=True).imported
    listing = skeleton.tools_text(imported, str(tools or _SERVERS_LIST))
    if not is_in_place:
        write_atomically(tools_file, listing)
    if len(imported) > skeleton.MOST_TOOLS:
        again = shlex.join(["proofrun", "suite", "new", str(file), "--tools", str(tools_file)])
        raise ProofRunError(
            f"{tools_file} has the {len(imported)} tools, and a suite can import {skeleton.MOST_TOOLS}. "
            f"Delete those that your agent does not need, and run `{again}`"
        )
    write_atomically(file, skeleton.suite_text(imported, file.stem, tools_file.name))
    if found.has_empty_cursor:
        note(f"{tools} has an empty nextCursor, so it may be only one page; --mcp lists them all", label="warning")
    if found.mended:
        places = shorten(", ".join(found.mended), 400)
        note(f"a suite cannot hold these parts of the schemas as they are, so they are rewritten or left out: {places}")
    say(f"Wrote {file}, for the {count(len(imported), 'tool')} in {tools_file}.")
    say("`proofrun suite check` lists what is left to fill in.")
    return 0


def _names(given: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for names in given for name in names.split(",") if name.strip()] if given else None


def _require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise ProofRunError(f"{path} already exists, so nothing was written")


def _is_url(server: str) -> bool:
    return re.match("https?://", server, re.IGNORECASE) is not None


def _tools_of_server(server: str, token_env: str | None, seconds: float) -> ToolList:
    token = None if token_env is None else os.environ.get(token_env, "").strip()
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise ProofRunError("--token-env: that variable is not set, or does not hold a token")
    try:
        from proofrun.agents.tool_listing import list_at_url, list_from_command
    except ImportError:
        raise UnsupportedError("--mcp needs the mcp extra; from a clone: uv tool install '.[mcp]'") from None
    listed = list_at_url(server, token, seconds) if _is_url(server) else list_from_command(server, seconds)
    if not listed["tools"]:
        raise ProofRunError("--mcp: the server has no tools")
    return list_in(listed, _SERVERS_LIST)
