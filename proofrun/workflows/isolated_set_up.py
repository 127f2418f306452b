"""Sets the caller's code up under isolation. From then on, all that it could write is treated as its code."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from proofrun.agents.isolation.agent_view import programs_on_path
from proofrun.agents.isolation.bubblewrap import BASE_VARIABLES, Isolator
from proofrun.agents.isolation.probe import require_isolation
from proofrun.agents.isolation.view import View, installation_of
from proofrun.agents.processes import in_background
from proofrun.agents.surroundings import Surroundings
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import Checkout, Isolation
from proofrun.trials.runner import RunOptions
from proofrun.workflows.inputs import Inputs, inside
from proofrun.workflows.venv import SHELL, activating, create_venv, require_success

_NAME_SERVERS = Path("/etc/resolv.conf")
_LONGEST_LINE = 1 << 16


def set_up_isolated(
    environment: Mapping[str, str],
    secrets: dict[str, str],
    checkout: Checkout,
    limits: Isolation,
    source: Path,
    own: Path,
    options: RunOptions,
    show: Callable[[str], None],
) -> RunOptions:
    """`own` becomes the one folder that the set-up command can write, and holds all that a case can read of it."""
    own.mkdir()
    own = own.resolve()
    # Out of the workspace, where the checkout action would later run git with whatever was left in .git.
    code, venv = Path(shutil.move(source, own / "source")), own / "env"
    directory = inside(code, checkout.working_directory, "working-directory")
    create_venv(venv, checkout.python_version, environment)
    # Found now: afterwards the environment's links could lead anywhere.
    found = *installation_of(str(venv / "bin" / "python")), *programs_on_path(Surroundings(own, environment))
    programs = tuple(path for path in found if not path.is_relative_to(own))
    variables = BASE_VARIABLES | activating(venv, environment["PATH"])
    surroundings = Surroundings(directory, variables | secrets)
    require_isolation(Isolator(View((own, *programs)), directory, limits))
    if checkout.setup:
        view = View(readable=(*programs, _NAME_SERVERS), writable=(own,))
        _run(Isolator(view, directory, None), checkout.setup, _for_installing(own) | variables | secrets, show)
        if os.path.realpath(directory) != str(directory) or not directory.is_dir():
            raise ProofRunError("the set-up command removed the working directory, or put a link in its place")
    return replace(
        options,
        python=str(venv / "bin" / "python"),
        surroundings=surroundings,
        pass_env=tuple(surroundings.variables),
        hidden=Inputs(environment).exam_files(code),
        visible=(own, *programs),
    )


def _for_installing(own: Path) -> dict[str, str]:
    # A case cannot write bytecode, so without this it would compile every library anew.
    return {"CI": "true", "UV_COMPILE_BYTECODE": "1", "UV_CACHE_DIR": str(own / "uv-cache")}


def _run(isolator: Isolator, command: str, variables: Mapping[str, str], show: Callable[[str], None]) -> None:
    def copy_lines(stream: IO[bytes]) -> None:
        with stream:
            for line in iter(partial(stream.readline, _LONGEST_LINE), b""):
                show(line.decode(errors="replace").rstrip("\r\n"))

    if (shell := shutil.which(SHELL[0])) is None:
        raise ProofRunError(f"the set-up command needs {SHELL[0]}")
    with closing(isolator.cell()) as cell:
        child = cell.start([shell, *SHELL[1:], command], variables, lambda cause: None)
        child.close_stdin()
        readers = [in_background(copy_lines, stream) for stream in (child.stdout, child.stderr)]
        status = child.wait()
    for reader in readers:
        reader.join()
    require_success(status, "the set-up command")
