import os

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
