"""The builder's untrusted job: sets the caller's code up, in an environment of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from proofrun.bundle.plan import Checkout
from proofrun.errors import ProofRunError
from proofrun.trials.redaction import SECRET_NAMES_VARIABLE, SHORTEST_NAMED_SECRET
from proofrun.workflows.inputs import inside


def parse_agent_env(text: str) -> dict[str, str]:
    variables = {}
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = re.fullmatch(r"\s*(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=\s*([\"']?)([^\0]*?)\2\s*", line)
        if not match:
            raise ProofRunError(f"the secret AGENT_ENV: line {number} is not NAME=value")
        variables[match[1]] = match[3]
    return variables


def mask_commands(variables: dict[str, str]) -> list[str]:
    """GitHub drops any job output that holds a masked value, and a value such as 1 occurs in most digests."""
    could_be_in_a_digest = re.compile(f"[0-9a-f]{{0,{SHORTEST_NAMED_SECRET - 1}}}")
    values = (value for value in variables.values() if not could_be_in_a_digest.fullmatch(value))
    return ["::add-mask::" + value.replace("%", "%25") for value in values]


def enter_agent_environment(checkout: Checkout, source: Path, venv: Path) -> Path:
    """Makes this process's directory and variables the agent's, and gives its interpreter.

    The engine is already running, in isolated mode, so nothing in that directory can be imported into it.
    """
    variables = parse_agent_env(os.environ.pop("AGENT_ENV", ""))
    sys.stderr.write("".join(f"{command}\n" for command in mask_commands(variables)))
    sys.stderr.flush()
    directory = inside(source, checkout.working_directory, "working-directory")
    uv = shutil.which("uv") or "uv"
    _run([uv, "venv", "--no-config", "--quiet", "--seed", f"--python={checkout.python_version}", str(venv)], "uv venv")
    os.environ.update(
        {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), SECRET_NAMES_VARIABLE: ",".join(variables)},
        PATH=f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
    )
    os.environ.update(variables)
    os.chdir(directory)
    if checkout.setup:
        _run(["bash", "-eo", "pipefail", "-c", checkout.setup], "the set-up command")
    return venv / "bin" / "python"


def _run(argv: list[str], what: str) -> None:
    if status := subprocess.run(argv, stdin=subprocess.DEVNULL, check=False).returncode:
        raise ProofRunError(f"{what} failed with status {status}")
