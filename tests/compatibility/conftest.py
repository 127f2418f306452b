import contextlib
import functools
import sys
from types import SimpleNamespace

import pytest

from support.installation import started
from support.release import install


@pytest.fixture(scope="session")
def released(request, tmp_path_factory):
    """Gives the release of a version. Each test module names its own in a fixture `release`."""
    base = tmp_path_factory.getbasetemp()

    @functools.cache
    def release(version):
        home = install(version, base.parent if hasattr(request.config, "workerinput") else base)
        return stack.enter_context(started(home / "venv/bin/python"))

    with contextlib.ExitStack() as stack:
        yield release


@pytest.fixture(scope="session")
def today():
    with started(sys.executable) as installation:
        yield installation


@pytest.fixture(params=["today reads the release's", "the release reads today's"])
def exchange(request, release, today, tmp_path):
    """Puts one side's files, which the module's fixtures `old` and `new` hold, in the working directory."""
    is_upgrade = request.param.startswith("today")
    request.getfixturevalue("old" if is_upgrade else "new").copy_to(tmp_path)
    return SimpleNamespace(writer=release if is_upgrade else today, reader=today if is_upgrade else release)
