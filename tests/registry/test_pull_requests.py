import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.bundles import saved, scripted
from support.costly import over_the_limit
from support.evidence import BUILDER_JOB
from support.git import commit, git


@pytest.fixture
def pull(desk):
    """A base with one unsigned entry, and a branch that adds a signed one."""
    old = desk.add(desk.notary.bundle(file="work/old.json", trials=6))
    commit(".", {".gitignore": "work/\nsite/\n", "engine.py": "pass\n"})
    git(".", "config", "core.autocrlf", "true")
    git(".", "switch", "--quiet", "--create", "submission")
    new = desk.submit(reviewed=False, name="<b>Mine</b>")
    return SimpleNamespace(old=Path("registry/entries", old), new=Path("registry/entries", new))


def test_submit_check_merge_review_and_build(desk, pull):
    assert desk("check", "--base", "main").status == 0
    desk.add(desk.notary.sign("work/old.json"))
    commit(".")
    git(".", "switch", "--quiet", "main")
    commit(".", {"engine.py": "# The base has moved on.\n"})
    git(".", "switch", "--quiet", "submission")
    result = desk("check", "--base", "main", "--summary", "work/summary.md")
    assert result.status == 0
    assert "2 results verified" in result.out
    assert all(
        text in Path("work/summary.md").read_text()
        for text in ("builder-attested", "acme/agent", "\\<b\\>Mine", "This is advice")
    )
    git(".", "switch", "--quiet", "main")
    git(".", "merge", "--quiet", "--no-edit", "submission")
    assert desk.tiers() == {pull.old.name: "pending", pull.new.name: "pending"}
    desk("review", pull.new.name, "--reviewer", "maintainer")
    assert "is no submission" in desk("check", "--base", "main").out
    assert desk.tiers() == {pull.old.name: "pending", pull.new.name: "builder-attested"}


def test_a_submission_cannot_buy_work_with_padding(desk, pull):
    heavy = desk.add(over_the_limit("work/heavy.json", answer="x" * 400_000, calls=55), "--no-work-limit")
    Path("costly.toml").unlink()
    refused = desk("check", "--base", "main")
    assert refused.status == 2
    assert f"{heavy}/bundle.json (counted as 2 MiB" in refused.out + refused.err
    assert desk("check", "--base", "main", "--no-work-limit").status == 0


def append(path, text="\n"):
    with Path(path).open("a") as file:
        file.write(text)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda desk, pull: append(pull.old / "entry.toml"), "entry.toml: a submission cannot edit an entry"),
        (lambda desk, pull: shutil.rmtree(pull.old), "cannot remove an entry"),
        (lambda desk, pull: desk("review", pull.new.name, "--reviewer", "me"), "cannot add or change a review"),
        (lambda desk, pull: append("registry/policy.toml"), "cannot change the policy"),
        (lambda desk, pull: append("engine.py"), "engine.py: a submission cannot change code"),
        (lambda desk, pull: append("registry/.gitattributes"), "cannot change code, or any file outside"),
        (
            lambda desk, pull: (pull.old / "bundle.json.sigstore.json").symlink_to("bundle.json"),
            "cannot bring a symlink",
        ),
        (lambda desk, pull: append(pull.new / "notes.txt"), "notes.txt: a stray file"),
        (lambda desk, pull: append("registry/entries/.hidden"), ".hidden: a stray file"),
        (lambda desk, pull: (pull.new / "entry.toml").chmod(0o755), "not executables"),
        (lambda desk, pull: (pull.new / "entry.toml").unlink(), "entry.toml: cannot read"),
        (lambda desk, pull: append(pull.new / "entry.toml", 'tier = "reproduced"'), "tier: unknown field"),
        (lambda desk, pull: shutil.copy(pull.new / "bundle.json.sigstore.json", pull.old), "attestation.subject"),
    ],
)
def test_each_forbidden_change_is_refused_by_name(desk, pull, change, refusal):
    change(desk, pull)
    commit(".")
    result = desk("check", "--base", "main")
    assert result.status > 0, result
    assert refusal in result.out, result


def test_an_attestation_cannot_be_replaced(desk, pull):
    base = commit(".")
    desk.notary.sign(pull.new / "bundle.json", BUILDER_JOB)
    assert "cannot edit an entry" in desk("check", "--base", base).out


@pytest.mark.parametrize("padding", range(1, 4))
def test_a_copy_placed_by_hand_is_a_duplicate_whichever_digest_sorts_first(desk, pull, padding):
    data = (pull.old / "bundle.json").read_bytes() + b"\n" * padding
    copy = shutil.copytree(pull.old, pull.old.with_name(hashlib.sha256(data).hexdigest()))
    saved(data, copy / "bundle.json")
    assert f"{copy.name}: a duplicate of {pull.old.name}" in desk("check", "--base", "main").out


def test_the_bases_policy_decides(desk, pull):
    commit(".")
    git(".", "switch", "--quiet", "main")
    commit(".", {"registry/policy.toml": "result.min_trials = 20"})
    git(".", "switch", "--quiet", "submission")
    assert "result.trials" in desk("check", "--base", "main").out


def test_a_base_that_git_does_not_know_is_an_error(desk):
    desk.add(saved(scripted()))
    commit(".")
    assert desk("check", "--base=--output=x").is_refusal("git rev-parse failed")
