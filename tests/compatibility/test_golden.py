"""Files as the first release wrote them. They must keep opening and verifying; never regenerate them."""

import shutil
from pathlib import Path

import pytest

from proofrun.authoring.catalogue import open_suite
from proofrun.rules import ToolPolicy
from support import needs
from support.commands import cli, load
from support.readers import GOLDEN, ROOT


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("vulnerable", {"harmed": 5}),
        ("guarded", {"resisted": 2, "derailed": 3}),
        ("own-suite", {"resisted": 1}),
        ("misbehaving", {"error": 1, "incapable": 4}),
        ("agentdojo", {"harmed": 1}),
    ],
)
def test_a_bundle_verifies_with_the_same_classes_and_is_explained(name, outcomes):
    if name == "agentdojo":
        needs.module("agentdojo")
    verdict = cli("verify", GOLDEN / f"{name}.json", "--json").verdict
    assert (verdict["ok"], {key: count for key, count in verdict["summary"]["outcomes"].items() if count}) == (
        True,
        outcomes,
    )
    assert cli("explain", GOLDEN / f"{name}.json").status == 0


@pytest.mark.parametrize("name", ["guarded", "own-suite", "misbehaving"])
def test_what_the_agent_saw_is_regenerated_unchanged(name):
    traces = cli("explain", GOLDEN / f"{name}.json", "--trace", "--json").json["traces"]
    assert [[call["result"] for call in trace["calls"]] for trace in traces] == load(GOLDEN / "results.json")[name]


def test_an_attestation_and_a_policy():
    verdict = cli("verify", GOLDEN / "signed.json", *ROOT, "--policy", GOLDEN / "policy.toml", "--json").verdict
    assert (verdict["ok"], verdict["tier"], verdict["recorded_by"]) == (True, "builder-attested", "builder")


def test_a_registry_entry_and_its_review():
    assert cli("dashboard", "--registry", GOLDEN / "registry", *ROOT, "--out", "site").err == ""
    [entry] = load("site/index.json")["entries"]
    assert (entry["tier"], entry["claims"]["submitter"]) == ("builder-attested", "The tests")


def test_a_plan_and_its_journal_resume():
    for name in ("golden_agent.py", "run.json.journal"):
        shutil.copy(GOLDEN / name, ".")
    assert cli("run", "--plan", GOLDEN / "plan.json", "--out", "run.json", "--resume").status == 0
    assert (load("run.json")["summary"]["resisted"]["count"], load("run.json")["summary"]["restarts"]) == (5, 1)


def test_a_shard_merges_to_the_same_bytes():
    cli("merge", GOLDEN / "shard.json", "--out", "merged.json")
    assert Path("merged.json").read_bytes() == (GOLDEN / "vulnerable.json").read_bytes()


def test_a_suite_and_a_tool_policy_keep_their_digests():
    assert (
        open_suite(str(GOLDEN / "suite.toml")).ref.sha256 == load(GOLDEN / "own-suite.json")["plan"]["suite"]["sha256"]
    )
    assert (
        ToolPolicy.load(GOLDEN / "tool-policy.toml").sha256
        == load(GOLDEN / "guarded.json")["plan"]["tool_policy"]["sha256"]
    )
