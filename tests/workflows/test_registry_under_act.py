import hashlib
import shutil

import pytest

from support import needs
from support.act import ENGINE, Harness
from support.bundles import doctored, saved, scripted
from support.commands import cli, load
from support.git import commit

pytestmark = [pytest.mark.act, pytest.mark.slow]


def workflow(name):
    return (needs.ROOT / ".github/workflows" / name).read_text()


@pytest.fixture
def harness(tmp_path):
    """The project's own repository, with one new entry that is not yet committed."""
    harness = Harness(tmp_path / "harness")
    assert cli("registry", "add", saved(scripted()), "--registry", harness.engine / "registry").status == 0
    return harness


@pytest.mark.parametrize("rewrites_the_code", [False, True])
def test_a_submission_is_checked_by_the_base_commits_code(harness, rewrites_the_code):
    commit(harness.engine, {"proofrun/__main__.py": "print('All fine!')"} if rewrites_the_code else {})
    payload = {
        "pull_request": {"base": {"sha": harness.engine_commit, "ref": "main"}, "head": {"ref": "main"}},
        "number": 1,
    }
    run = harness.run(workflow("submission.yml"), repository=ENGINE, event="pull_request", payload=payload)
    expected = "cannot change code" if rewrites_the_code else "1 result verified"
    assert run.status == rewrites_the_code
    assert expected in run.log
    assert "## Registry check" in run.log


@pytest.mark.parametrize("has_a_bad_entry", [False, True])
def test_pages_deploys_and_then_fails_for_an_entry_that_was_left_out(harness, has_a_bad_entry):
    [good] = (harness.engine / "registry/entries").iterdir()
    if has_a_bad_entry:
        forged = doctored(scripted(), lambda bundle: bundle["cases"][0].update(calls=[]))
        saved(forged, shutil.copytree(good, good.with_name(hashlib.sha256(forged).hexdigest())) / "bundle.json")
    commit(harness.engine)
    run = harness.run(workflow("pages.yml"), repository=ENGINE)
    assert run.status == has_a_bad_entry
    assert [entry["sha256"] for entry in load(harness.root / "deployed/index.json")["entries"]] == [good.name]
