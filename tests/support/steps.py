"""Runs one of the workflows' commands directly, with the variables that its job would have."""

import json
import os
import sys
from pathlib import Path

from support import needs
from support.act import wheels
from support.commands import process
from support.evidence import OWN_JOB

_BESIDE_A_MODEL = (
    f"import sys; sys.path.append({str(needs.ROOT / 'tests')!r}); import support.step_servers as s; s.main()"
)


def step(name, inputs=None, job=OWN_JOB, prefix=(), **variables):
    places = {place: os.path.abspath(place) for place in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "RUNNER_TEMP")}
    defaults = {"INPUTS": json.dumps(inputs or {}), "REPOSITORY_IS_PRIVATE": "false", "GITHUB_WORKSPACE": os.getcwd()}
    return process("ci", name, env={**job.variables, **places, **defaults, **variables}, prefix=prefix)


def step_apart(name, inputs, **variables):
    """With processes, a network and a uv cache of its own, beside the model of step_servers.py."""
    folders = [os.path.abspath("programs"), Path(sys._base_executable).parent, Path(needs.program("uv")).parent]
    offline = {
        "PATH": os.pathsep.join(map(str, [*folders, "/usr/sbin:/usr/bin:/bin"])),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(wheels()),
        "UV_CACHE_DIR": os.path.abspath("uv-cache"),
    }
    return step(name, inputs, prefix=[*needs.isolation(), sys.executable, "-c", _BESIDE_A_MODEL], **offline | variables)


def outputs():
    return dict(line.split("=", 1) for line in Path("GITHUB_OUTPUT").read_text().splitlines())
