from pathlib import Path

import click

from proofrun.cli.options import FILE
from proofrun.mcp_guard.connection import Connection
from proofrun.mcp_guard.judge import Judge
from proofrun.rules import ToolPolicy


@click.command("guard", context_settings={"allow_interspersed_args": False})
@click.option("--tool-policy", required=True, type=FILE, metavar="FILE", help="The rules to enforce.")
@click.option("--state", type=FILE, metavar="FILE", help="The JSON that rules see as `state`, read for each call.")
@click.option("--log", type=FILE, metavar="FILE", help="Append one JSON line for each decision.")
@click.argument("server", nargs=-1, required=True, metavar="-- COMMAND...")
def command(tool_policy: Path, state: Path | None, log: Path | None, server: tuple[str, ...]) -> int:
    """Enforce a tool policy in front of the stdio MCP server that COMMAND starts.

    Put this in your MCP client's configuration, in place of the server's own command. A denied call never reaches the
    server.

    \b
    Example:
      proofrun guard --tool-policy rules.toml --log decisions.jsonl -- node server.js
    """
    Connection(Judge(ToolPolicy.load(tool_policy), state, log), server).serve()
    return 0
