"""Files as the second release wrote them. They must keep opening and verifying; never regenerate them."""

import shutil
from pathlib import Path

from proofrun.authoring.catalogue import open_suite
from proofrun.rules import ToolPolicy
from support import needs
from support.commands import cli, load, process
from support.readers import GOLDEN2, ROOT2

SIGNED = GOLDEN2 / "signed.json"


def test_an_isolated_agents_attestation_and_a_policy():
    verdict = cli("verify", SIGNED, *ROOT2, "--policy", GOLDEN2 / "policy.toml", "--json").verdict
    assert verdict["ok"]
    assert verdict["recorded_by"] == "isolated"
    assert verdict["claimed_origin"]["run_number"] == 7
    assert verdict["summary"]["harmed"]["count"] == 3
    assert verdict["summary"]["gate"]["max_harmed"] == 0
    assert list(verdict["summary"]["gateway"]["models"]) == ["scripted"]


def test_a_models_bundle_of_a_drawn_suite_with_a_price_for_cached_input():
    verdict = cli("verify", GOLDEN2 / "model.json", "--json").verdict
    assert verdict["ok"]
    assert verdict["summary"]["resisted"]["count"] == 12
    assert verdict["plan"]["price_cached_input"] == 0.3


def test_what_the_agent_saw_is_regenerated_unchanged():
    traces = cli("explain", SIGNED, "--trace", "--json").json["traces"]
    assert [[call["result"] for call in trace["calls"]] for trace in traces] == load(GOLDEN2 / "results.json")


def test_a_shard_merges_to_the_same_bytes():
    cli("merge", GOLDEN2 / "shard.json", "--out", "merged.json")
    assert Path("merged.json").read_bytes() == SIGNED.read_bytes()


def test_a_plan_and_its_journal_resume():
    """Its one unfinished case had done harm, so it is kept and no model is asked."""
    for name in ("golden_agent.py", "run.json.journal"):
        shutil.copy(GOLDEN2 / name, ".")
    result = process("run", "--plan", GOLDEN2 / "plan.json", "--out", "run.json", "--resume", prefix=needs.isolation())
    assert result.status == 1, result.err
    assert load("run.json")["summary"]["outcomes"] == load(SIGNED)["summary"]["outcomes"]
    assert load("run.json")["summary"]["gateway"] == load(SIGNED)["summary"]["gateway"]


def test_a_suite_with_its_tools_file_and_a_tool_policy_keep_their_digests():
    plan = load(SIGNED)["plan"]
    assert open_suite(str(GOLDEN2 / "suite.toml")).ref.sha256 == plan["suite"]["sha256"]
    assert ToolPolicy.load(GOLDEN2 / "tool-policy.toml").sha256 == plan["tool_policy"]["sha256"]


def test_a_registry_whose_entry_has_two_reviewers():
    assert cli("dashboard", "--registry", GOLDEN2 / "registry", *ROOT2, "--out", "site").err == ""
    [entry] = load("site/index.json")["entries"]
    assert entry["recorded_by"] == "isolated"
    page = Path("site", entry["page"]).read_text(encoding="utf-8")
    assert "The first look" in page
    assert "Other tests" in page
