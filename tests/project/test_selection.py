"""Which tests a command runs, and which skip."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs

SAMPLE = """
import os, pytest

def test_quick(): pass

@pytest.mark.slow
def test_quick_no_more(): pass

def test_with_an_extra():
    if not os.path.exists(os.path.dirname(__file__) + "/extra"):
        pytest.skip("no extra")
"""


def test_a_folder_of_tests_does_not_pass_for_a_package(monkeypatch):
    monkeypatch.delenv("PROOFRUN_REQUIRE_ALL", raising=False)
    assert (needs.ROOT / "tests/compatibility").is_dir()
    with pytest.raises(pytest.skip.Exception, match="compatibility is not installed"):
        needs.installed("compatibility")


@pytest.mark.slow
def test_the_three_runs_of_ci_take_each_test_once_and_the_first_takes_no_slow_one():
    def passing(*arguments):
        environment = {**os.environ, "PROOFRUN_PASSED": "passed", "PYTHONPATH": str(needs.ROOT / "tests")}
        command = [sys.executable, "-m", "pytest", "-n1", "-rp", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return re.findall(r"^PASSED .*::(\w+)", done.stdout, re.MULTILINE)

    Path("tests").mkdir()
    Path("tests/test_sample.py").write_text(SAMPLE)
    Path("passed").touch()
    for file in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(needs.ROOT / file, file)
    assert passing() == ["test_quick"]
    assert passing("tests") == ["test_quick_no_more"]
    Path("tests/extra").touch()
    assert passing("tests") == ["test_with_an_extra"]
