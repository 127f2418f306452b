import os

import click

from proofrun.errors import ProofRunError, UnsupportedError

_VARIABLES = ("PROOFRUN_MCP_URL", "PROOFRUN_TOKEN")


@click.command("bridge")
def command() -> int:
    """Offer a running case's tools to an MCP client over stdio.

    Name this command in the configuration of a client that `proofrun run --command` starts. The client must pass on
    PROOFRUN_MCP_URL and PROOFRUN_TOKEN.

    \b
    Example:
      proofrun bridge
    """
    if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
        advice = "start the client with `proofrun run --command`, and have its configuration pass the variable on"
        raise ProofRunError(f"{missing[0]} is not set; {advice}")
    if unexpanded := [name for name in _VARIABLES if name in os.environ[name]]:
        advice = "the client did not expand it, so pass its value on in the way that this client documents"
        raise ProofRunError(f"{unexpanded[0]} holds its own name in place of its value; {advice}")
    try:
        from proofrun.agents.tool_bridge import relay
    except ImportError:
        raise UnsupportedError("the bridge needs the mcp extra; from a clone: uv tool install '.[mcp]'") from None
    relay(*(os.environ[name] for name in _VARIABLES))
    return 0
