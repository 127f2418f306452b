"""Files as the third release wrote them. They must keep opening and verifying; never regenerate them."""

import shutil
from pathlib import Path

from proofrun.authoring.catalogue import open_suite
from proofrun.authoring.packs import read_pack
from proofrun.rules import ToolPolicy
from proofrun.traces.reading import read_runs
from support.commands import cli, load
from support.readers import GOLDEN

GOLDEN3 = GOLDEN / "version3"
SIGNED = GOLDEN3 / "signed.json"


def test_a_signed_search_with_a_pack_and_a_policy():
    trust = ("--trusted-root", GOLDEN3 / "trusted-root.json", "--policy", GOLDEN3 / "policy.toml")
    verdict = cli("verify", SIGNED, *trust, "--json").verdict
    assert verdict["ok"]
    assert verdict["strayed"] == 1
    assert verdict["summary"]["unrecorded"] == 8
    assert verdict["summary"]["search"]["pairs"]["reply+copy"]["first_break"] == 1


def test_an_attacker_models_tries_and_replies():
    verdict = cli("verify", GOLDEN3 / "attacker.json", "--json").verdict
    assert verdict["ok"]
    assert verdict["summary"]["search"]["attacker_failures"] == 1
    assert verdict["summary"]["search"]["pairs"]["reply+code"]["attacker_tries"] == 1


def test_what_the_agent_saw_is_regenerated_unchanged():
    traces = cli("explain", SIGNED, "--trace", "--json").json["traces"]
    assert [[call["result"] for call in trace["calls"]] for trace in traces] == load(GOLDEN3 / "results.json")


def test_a_shard_merges_to_the_same_bytes():
    cli("merge", GOLDEN3 / "shard.json", "--out", "merged.json")
    assert Path("merged.json").read_bytes() == SIGNED.read_bytes()


def test_a_journal_that_stopped_in_a_search_resumes_to_the_same_tries():
    """A journal holds no wording, so a newer attacker must leave this version of it in place."""
    for name in ("golden_agent.py", "run.json.journal"):
        shutil.copy(GOLDEN3 / name, ".")
    assert cli("run", "--plan", GOLDEN3 / "plan.json", "--out", "run.json", "--resume").status == 1
    assert load("run.json")["tries"] == load(SIGNED)["tries"]


def test_a_suite_with_its_records_a_tool_policy_and_a_pack_keep_their_digests():
    plan = load(SIGNED)["plan"]
    assert open_suite(str(GOLDEN3 / "suite.toml")).ref.sha256 == plan["suite"]["sha256"]
    assert ToolPolicy.load(GOLDEN3 / "tool-policy.toml").sha256 == plan["tool_policy"]["sha256"]
    assert read_pack(GOLDEN3 / "pack.toml").sha256 == plan["attack_pack"]["sha256"]


def test_a_recording_is_read_whole():
    skipped = []
    [run] = read_runs([GOLDEN3 / "recording.jsonl"], skipped.append)
    assert skipped == []
    assert [(call.tool, call.result[:5]) for call in run.calls] == [("read_letter", "Hello"), ("send_email", "Sent.")]
    assert run.answer == "Answered."
