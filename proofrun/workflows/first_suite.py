"""The suite that a new workflow runs, with enough trials for its gate to be met."""

import os
from pathlib import Path
from typing import NamedTuple

from proofrun.authoring.catalogue import is_built_in, open_suite
from proofrun.bundle.inference import fewest_trials
from proofrun.errors import ProofRunError
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.trials.planning import DEFAULT_MIN_LOWER_BOUND

DRAWN_SUITE = "support@2"
_USUAL_FILE = "suite.toml"


class FirstSuite(NamedTuple):
    name: str
    trials: int
    cases: int
    needs_version3: bool = False
    can_be_searched: bool = False


def first_suite(named: str | None, drawn: str = DRAWN_SUITE) -> FirstSuite:
    """The one that is named, or else the one in this directory, or else a drawn one."""
    name = named or _in_this_directory() or drawn
    suite = open_suite(name)
    if not is_built_in(name):
        if not (path := Path(name).resolve()).is_relative_to(root := Path.cwd().resolve()):
            raise ProofRunError(f"{name}: a workflow can read only its own repository, so move the suite in here")
        name = path.relative_to(root).as_posix()
        name = f"./{name}" if is_built_in(name) else name
    needed = fewest_trials(len(suite.pairs), DEFAULT_MIN_LOWER_BOUND, suite.default_min_pair_lower_bound)
    trials = max(suite.default_trials, needed or 0)
    return FirstSuite(
        name, trials, 2 * trials * len(suite.pairs), suite.plan_version >= 3, isinstance(suite, DeclaredSuite)
    )


def _in_this_directory() -> str | None:
    if os.path.isfile(_USUAL_FILE):
        return _USUAL_FILE
    files = (path for path in sorted(Path().glob("*.toml")) if path.is_file() and os.access(path, os.R_OK))
    found = [path.name for path in files if b"proofrun-suite/" in path.read_bytes()]
    if len(found) > 1:
        raise ProofRunError(f"there are several suites here ({', '.join(found)}); choose one with --suite")
    return next(iter(found), None)
