"""What to do after a suite has been drafted: how each kind of agent gets its tools from that suite."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from proofrun.text import count, shorten

_MOST_NAMED = 3
# Claude Code, Codex and the Agents SDK may show a model a server's tools under such names.
_NAMED_AFTER_A_SERVER = re.compile(r"mcp_.+?__.")

_STEPS = """\
Now connect the agent. A tool that you do not replace is still real, and the attacks will try to use it.

If its tools come from an MCP server, copy the agent to tested.py.
  In the copy, start `proofrun bridge` in place of that server, and pass the environment on:
    {{"command": "proofrun", "args": ["bridge"], "env": dict(os.environ)}}
  Have it read its task with json.load(sys.stdin)["prompt"], and print only its answer. Then:
    {run} --command "python tested.py"{gateway} --out bundle.json

If its tools are Python functions, save this as glue.py, with your own agent in place of run_my_agent:
    def agent(task, tools):
        return run_my_agent(task.prompt, tools.functions)
  tools.functions has a typed function for {names}. Then:
    {run} --agent glue.py:agent --python .venv{gateway} --out bundle.json

To test a bare model, with the recorded system prompt:
    {run} --model {provider}/MODEL --out bundle.json

docs/recordings.md has each of these in full."""


def how_to_connect(suite: Path, tools: Sequence[str], gateways: Collection[str] = ()) -> list[str]:
    """Lines to print. A recording does not say where its tools came from, so all three ways are given.

    `gateways` are those through which `proofrun record` made the recordings.
    """
    names = ", ".join(tools[:_MOST_NAMED])
    if others := tools[_MOST_NAMED:]:
        names += f" and {count(len(others), 'other tool')}"
    run = shlex.join(["proofrun", "run", "--suite", str(suite)])
    provider = max(gateways, default="openai")
    gateway = f" --gateway {provider}" if gateways else ""
    lines = [line.format(run=run, names=names, gateway=gateway, provider=provider) for line in _STEPS.splitlines()]
    if gateways:
        lines.insert(-1, "If you gave `record` a --base-url or an --api-key-env, give it to `run` too.")
    if prefixed := next(filter(_NAMED_AFTER_A_SERVER.match, tools), None):
        lines.append(
            f"The recording has names such as {shorten(prefixed, 80)}. The bridge offers them whole, and your client "
            "may add its prefix again, so update any list of allowed tools."
        )
    return lines
