"""A bug of ours in reading one bundle fails that bundle alone."""

from pathlib import Path

import pytest

from proofrun.kernel.suites.procurement.office import Office
from proofrun_dashboard import views
from support.bundles import saved, scripted
from support.commands import cli
from support.costly import calling


@pytest.fixture
def broken(desk, monkeypatch):
    """Two entries, of which the first meets a bug of ours in replay."""
    unlucky = desk.add(saved(scripted(calling(("get_vendor", {"vendor_id": "unlucky"}))), "unlucky.json"))
    plain, execute = desk.add(saved(scripted())), Office.execute

    def buggy(office, tool, args):
        return [][0] if args.get("vendor_id") == "UNLUCKY" else execute(office, tool, args)

    monkeypatch.setattr(Office, "execute", buggy)
    return unlucky, plain


def test_a_bug_of_ours_fails_only_its_own_file(broken):
    result = cli("verify", "unlucky.json", "bundle.json", "--json")
    assert result.is_refusal("unlucky.json", "IndexError", "ProofRun's fault")
    assert [verdict["ok"] for verdict in result.json["results"]] == [False, True]
    assert cli("explain", "unlucky.json").is_refusal("unlucky.json", "ProofRun's fault")


def test_a_bug_of_ours_fails_only_its_own_entry_until_that_is_withdrawn(desk, broken):
    unlucky, plain = broken
    assert desk.build().is_refusal(unlucky, "ProofRun's fault")
    assert list(desk.index()) == [plain]
    assert desk("withdraw", unlucky, "--reason", "It meets a bug").status == 0
    assert desk.build().status == 0


def test_an_entry_whose_page_cannot_be_made_is_left_out_and_nothing_links_to_it(desk, monkeypatch):
    unlucky, plain, command = desk.submit(trials=6), desk.submit(), views.verify_command
    monkeypatch.setattr(
        views, "verify_command", lambda entry, **rest: [][0] if entry.sha256 == unlucky else command(entry, **rest)
    )
    assert desk.build().is_refusal(unlucky, "ProofRun's fault")
    assert [path.name for path in Path("site/results").iterdir()] == [plain]
    assert [page for page in Path("site").rglob("*.html") if unlucky.encode() in page.read_bytes()] == []
