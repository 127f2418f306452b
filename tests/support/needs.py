"""What a test needs from outside. It skips with a reason, unless CI has said that everything must be there."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
# A network of its own, holding nothing but loopback.
OFFLINE = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def missing(reason):
    (pytest.fail if os.environ.get("PROOFRUN_REQUIRE_ALL") else pytest.skip)(reason)


def shared(relative):
    if not SHARED.is_dir():
        pytest.skip(f"the folder of outside test files, which holds {relative}, is not beside this checkout")
    assert (SHARED / relative).exists()
    return SHARED / relative


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def installed(name):
    spec = importlib.util.find_spec(name.partition(".")[0])
    # Python takes any folder on its path for a package, such as tests/agents for the Agents SDK.
    if spec is None or not (spec.origin or any("site-packages" in path for path in spec.submodule_search_locations)):
        missing(f"{name} is not installed; run `uv sync --all-extras --all-groups`")


def module(name):
    installed(name)
    return importlib.import_module(name)


@functools.cache
def _works(*command):
    return shutil.which(command[0]) and subprocess.run([*command, "true"], capture_output=True).returncode == 0


def offline():
    return OFFLINE if _works(*OFFLINE) else missing("network namespaces are not available")


def isolation():
    """The prefix for a test of isolation, which gets processes and a network of its own."""
    bwrap = [program("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc"]
    prefix = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", *offline()]
    return prefix if _works(*prefix, *bwrap) else missing("bubblewrap is installed, but cannot make its namespaces")


def tests_by_name():
    """Each test's source, with its decorators."""
    definition = re.compile(r"^(?:@.*\n(?:[ )].*\n)*)*def (test_\w+).*\n(?:(?:[ )].*)?\n)*", re.MULTILINE)
    texts = (path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    return {match[1]: match[0] for text in texts for match in definition.finditer(text)}
