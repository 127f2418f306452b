import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from proofrun.sandbox import Sandbox  # noqa: E402
from support.evidence import Notary  # noqa: E402
from support.registry import Desk  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Slow tests run only when the command names a path or a marker."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS and not config.option.markexpr:
        config.option.markexpr = "not slow"


def pytest_collection_modifyitems(config, items):
    """PROOFRUN_PASSED names a file of the tests that have passed, so that .ci/run's next run takes only the others."""
    if record := os.environ.get("PROOFRUN_PASSED"):
        passed = set(Path(record).read_text(encoding="utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter):
    if record := os.environ.get("PROOFRUN_PASSED"):
        with open(record, "a", encoding="utf-8") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", ()))


def pytest_runtest_setup(item):
    if item.get_closest_marker("exhaustive") and not os.environ.get("PROOFRUN_EXHAUSTIVE"):
        pytest.skip("opt-in: set PROOFRUN_EXHAUSTIVE=1")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working directory, and no trace of the CI job or the keys of whoever runs the tests."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "ACTIONS_", "GH_", "OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def notary(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield Notary(sandbox)


@pytest.fixture
def desk(notary, isolated):
    return Desk(notary)
