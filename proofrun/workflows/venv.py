"""The agent's virtual environment in the builder, isolated or not."""

import os
from collections.abc import Mapping
from pathlib import Path

from proofrun.agents.processes import run_to_end
from proofrun.agents.surroundings import Surroundings
from proofrun.errors import ProofRunError

SHELL = ("bash", "-eo", "pipefail", "-c")


def create_venv(venv: Path, python_version: str, variables: Mapping[str, str]) -> None:
    # By default the files would be hard links, through which the caller could write uv's cache.
    create = ["uv", "venv", "--no-config", "--quiet", "--seed", "--link-mode=copy", f"--python={python_version}"]
    require_success(run_to_end([*create, str(venv)], Surroundings(variables=variables)), "uv venv")


def activating(venv: Path, path: str) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{path}"}


def require_success(status: int | None, what: str) -> None:
    if status != 0:
        raise ProofRunError(f"{what} failed with status {status}")
