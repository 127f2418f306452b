import hashlib
import shutil
from pathlib import Path

import pytest

from proofrun import reference
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli, load
from support.evidence import BUILDER_JOB, OWN_JOB


def entry_file(sha256, name):
    return Path("registry/entries", sha256, name)


def hand_written_review(sha256, tier, attestation=None):
    lines = [
        'format = "proofrun-review/1"',
        f'bundle_sha256 = "{sha256.upper()}"',
        f'tier = "{tier}"',
        'reviewer = "me"',
        "date = 2026-01-02",
    ]
    if attestation:
        lines.append(f'attestation_sha256 = "{hashlib.sha256(attestation.read_bytes()).hexdigest()}"')
    saved("\n".join(lines).encode(), f"registry/reviews/{sha256}.toml")


def test_add_creates_a_registry_copies_the_exact_bytes_and_is_idempotent():
    data = scripted().replace(b"\n", b"\r\n")
    first = cli("registry", "add", saved(data), "--submitter", 'A "b" \\ \U0001f600', "--notes", "one\ntwo")
    assert first.status == 0
    assert "gh pr create" in first.out
    assert entry_file(hashlib.sha256(data).hexdigest(), "bundle.json").read_bytes() == data
    assert "-text" in Path("registry/.gitattributes").read_text()
    again = cli("registry", "add", "bundle.json", "--notes", "changed")
    assert again.status == 0
    assert "nothing changed" in again.out
    assert "never edited" in again.err
    assert cli("registry", "check").status == cli("dashboard", "--out", "site").status == 0
    assert load("site/index.json")["entries"][0]["claims"] == {"submitter": 'A "b" \\ \U0001f600', "notes": "one\ntwo"}


def test_what_is_not_admitted(desk):
    assert desk("add", saved(scripted(trials=4))).is_refusal("at least 5 trials", status=1)
    forged = doctored(scripted(), lambda bundle: bundle["cases"][0].update(calls=[]))
    assert desk("add", saved(forged)).is_refusal("content.outcomes", status=1)
    assert cli("registry", "add", desk.notary.signed()).is_refusal("attestation.signature", status=1)
    assert not Path("registry/entries").exists()


def test_an_attestation_can_come_later_and_needs_a_review_of_its_own(desk):
    sha256 = desk.add(desk.notary.bundle())
    assert desk.tiers() == {sha256: "pending"}
    desk("review", sha256, "--reviewer", "me")
    desk.add(desk.notary.sign("bundle.json", BUILDER_JOB))
    assert desk.tiers() == {sha256: "pending"}
    assert desk.index()[sha256]["repository"] is None
    checklist = desk("review", sha256[:8].upper(), "--reviewer", "me").out
    assert all(label in checklist for label in ("Subject", "a listed builder", "attempt 1", "Same plan"))
    assert desk.tiers() == {sha256: "builder-attested"}
    assert desk.index()[sha256]["repository"] == "acme/agent"


def test_add_says_what_an_entry_still_waits_for(desk):
    assert "pending" not in desk("add", saved(scripted(), "local.json")).out
    assert "pending until it has an attestation" in desk("add", desk.notary.bundle()).out
    assert "pending until a maintainer" in desk("add", desk.notary.sign("bundle.json")).out


def test_a_resaved_copy_is_a_duplicate_but_signed_bytes_supersede_an_unsigned_copy(desk):
    original = desk.notary.bundle().read_bytes()
    desk.add(saved(original + b"\n", "copy.json"))
    assert desk("add", saved(original + b"\n\n", "other.json")).is_refusal("a duplicate", status=1)
    signed = desk.add(desk.notary.sign("bundle.json"))
    assert list(desk.tiers()) == [signed]
    assert desk("check").status == 0
    assert desk("add", desk.notary.sign("other.json")).is_refusal("a duplicate", status=1)


def test_a_review_by_hand_grants_nothing_that_the_evidence_does_not(desk):
    unsigned = desk.add(saved(scripted()))
    claiming = desk.add(desk.notary.bundle(trials=6))
    own = desk.submit(OWN_JOB, reviewed=False, trials=7)
    borrowed = desk.add(desk.notary.bundle(trials=8))
    shutil.copy(entry_file(own, "bundle.json.sigstore.json"), entry_file(borrowed, ""))
    builder = desk.submit(reviewed=False, trials=9)
    for sha256 in (unsigned, claiming):
        hand_written_review(sha256, "builder-attested")
    for sha256 in (own, borrowed, builder):
        hand_written_review(sha256, "reproduced", entry_file(sha256, "bundle.json.sigstore.json"))
    assert desk.tiers() == {
        unsigned: "self-attested",
        claiming: "pending",
        own: "workflow-attested",
        borrowed: "pending",
        builder: "builder-attested",
    }
    assert "attestation.subject" in desk("check").out
    assert desk("review", borrowed, "--reviewer", "me").is_refusal("attestation.subject", status=1)


def test_the_tier_shown_is_the_lower_of_the_reviewed_and_the_verified(desk):
    sha256 = desk.submit(model="openai/gpt")
    policy = Path("registry/policy.toml").read_text()
    Path("registry/policy.toml").write_text("# No builders.")
    assert desk.tiers()[sha256] == "workflow-attested"
    assert desk.index()[sha256]["recorded_by"] == "caller"
    desk("review", sha256, "--reviewer", "me")
    Path("registry/policy.toml").write_text(policy)
    assert desk.tiers()[sha256] == "workflow-attested"
    assert desk.index()[sha256]["recorded_by"] == "caller"


def test_a_review_binds_its_attestation_and_its_bundle(desk):
    sha256, other = desk.submit(), desk.submit(trials=6)
    entry_file(sha256, "bundle.json.sigstore.json").write_bytes(
        desk.notary.signature(entry_file(sha256, "bundle.json"), BUILDER_JOB)
    )
    shutil.copy(f"registry/reviews/{sha256}.toml", f"registry/reviews/{other}.toml")
    saved(b"", "registry/reviews/orphan.toml")
    assert desk.tiers() == {sha256: "pending"}
    assert all(
        cause in desk("check").out for cause in ("another attestation", "another bundle", "no entry for this review")
    )


def test_a_withdrawn_entry_leaves_the_board_and_cannot_return_as_a_copy(desk):
    sha256 = desk.add(saved(scripted()))
    desk.build()
    assert desk("withdraw", sha256, "--reason", "Wrong model").status == 0
    assert desk.tiers() == {}
    assert "Wrong model" in Path(f"site/results/{sha256}/index.html").read_text()
    assert sorted(path.name for path in Path("site/results", sha256).iterdir()) == ["badge.svg", "index.html"]
    assert desk("add", saved(scripted() + b"\n")).is_refusal("a duplicate", status=1)
    assert desk("review", sha256, "--reviewer", "me").is_refusal("withdrawn", status=1)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["content", "bytes", "symlink", "stray", "few trials"])
def test_a_failing_entry_is_left_out_and_the_site_is_still_built(desk, damage):
    good = desk.add(saved(scripted()))
    data = scripted(reference.vulnerable, trials=4 if damage == "few trials" else 5)
    if damage == "content":
        data = doctored(data, lambda bundle: bundle["cases"][1]["outcome"].update(harms=[]))
    bad = hashlib.sha256(data).hexdigest()
    shutil.copytree(entry_file(good, ""), entry_file(bad, ""))
    saved(data + b"\n" * (damage == "bytes"), entry_file(bad, "bundle.json"))
    if damage == "symlink":
        entry_file(bad, "bundle.json.sigstore.json").symlink_to(Path("bundle.json").resolve())
    if damage == "stray":
        entry_file(bad, "run.sh").touch()
    assert desk.build().is_refusal("left out", bad, status=1)
    assert list(desk.tiers()) == [good]
    assert desk("check").status == 1
    desk("withdraw", bad, "--reason", "Broken")
    assert desk.build().status == 0


def test_the_projects_own_registry_holds_and_its_baselines_are_not_ranked():
    assert cli("dashboard", "--registry", needs.ROOT / "registry", "--out", "site").err == ""
    baselines = [entry for entry in load("site/index.json")["entries"] if entry["board"] == "Baselines"]
    assert [(entry["tier"], entry["rank"]) for entry in baselines] == [("self-attested", None)] * 3
