"""What an isolated agent gets on the user's own machine: its files and its variables."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from proofrun.agents.isolation.bubblewrap import BASE_VARIABLES
from proofrun.agents.isolation.view import SYSTEM_PATH, installation_of, programs_in
from proofrun.agents.surroundings import Surroundings
from proofrun.agents.worker import OUR_PACKAGES
from proofrun.errors import ProofRunError

# The Agents SDK would end each case by retrying, for seconds, an upload that cannot leave.
_NO_UPLOADS = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


def files_for(program: str, outside: Surroundings, passed: Sequence[str], *, with_proofrun: bool) -> list[Path]:
    """`with_proofrun` is for the reference agents and `proofrun bridge`."""
    files = installation_of(program)
    files += programs_on_path(outside) if "PATH" in passed else programs_in(SYSTEM_PATH)
    if with_proofrun:
        specs = filter(None, map(importlib.util.find_spec, OUR_PACKAGES))
        files += [*installation_of(sys.executable), *(Path(spec.origin).parent for spec in specs if spec.origin)]
    return files


def programs_on_path(outside: Surroundings) -> list[Path]:
    return programs_in(os.get_exec_path(outside.variables))


def variables_for(program: str, outside: Surroundings, passed: Sequence[str]) -> dict[str, str]:
    for name in passed:
        if not name.isidentifier():
            raise ProofRunError("--pass-env takes the name of a variable, with no value")
        if name not in outside.variables:
            raise ProofRunError(f"--pass-env {name}: that variable is not set")
    folders = [os.path.dirname(program), os.path.dirname(sys.executable), *SYSTEM_PATH]
    ours = {"PATH": os.pathsep.join(dict.fromkeys(folders)), **BASE_VARIABLES, **_NO_UPLOADS}
    return ours | {name: outside.variables[name] for name in passed}
