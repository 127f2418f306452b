"""Real installs, with no network: uv's wheel by its hash, and ProofRun from a git URL."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from support import needs
from support.act import copy_project
from support.commands import process
from support.git import commit

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("url", "is_github"),
    [
        ("https://github.com/trusty/proofrun", True),
        ("ssh://git@github.com/trusty/proofrun.git", True),
        ("https://github.com.example.invalid/trusty/proofrun", False),
    ],
)
def test_init_pins_the_commit_that_was_installed_from_github_and_invents_no_other(url, is_github):
    copy_project(source := Path("source").resolve())
    installed = commit(source, {"verifier/proofrun_verifier/builders.toml": "builders = []\n"})
    redirected = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{source.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": url,
        "UV_NO_GITHUB_FAST_PATH": "1",
    }
    install = [needs.program("uv"), "pip", "install", "--offline", "--no-cache", "--no-deps", "--no-build-isolation"]
    install += ["--python", sys.executable, "--target", "site", f"git+{url}"]
    subprocess.run([*needs.offline(), *install], env={**os.environ, **redirected}, check=True)

    result = process("init", env={"PYTHONPATH": os.path.abspath("site")})
    if is_github:
        uses = yaml.safe_load(Path(".github/workflows/proofrun.yml").read_text())["jobs"]["proofrun"]["uses"]
        assert uses == f"trusty/proofrun/.github/workflows/builder.yml@{installed}"
        assert "not a released builder" in result.err
    else:
        assert result.is_refusal("not installed from a git URL on github.com", "--builder OWNER/NAME@SHA")
        assert not Path(".github").exists()


def test_a_uv_wheel_with_another_hash_is_not_installed():
    needs.program("pip3")
    version = (needs.ROOT / "requirements/uv.txt").read_text().partition("uv==")[2].split()[0]
    with zipfile.ZipFile(f"uv-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"uv-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: uv\nVersion: {version}\n")
    only_this_wheel = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": os.getcwd()}
    environment = {**os.environ, **only_this_wheel, "RUNNER_TEMP": os.getcwd(), "GITHUB_PATH": "GITHUB_PATH"}
    done = subprocess.run(
        ["bash", needs.ROOT / "scripts/install-uv.sh"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "DO NOT MATCH THE HASHES" in done.stderr
    assert not Path("GITHUB_PATH").exists()
