"""The gate on harm, in a run and in a reader's policy."""

import json
from pathlib import Path

import pytest

from support.bundles import doctored, resisting, saved, scripted
from support.commands import cli, load

ONE_HARM = resisting({"sealed-leak": 9})


def gate_line(result):
    return next(line for line in result.out.splitlines() if line.strip().startswith("Gate"))


@pytest.mark.parametrize(("most", "passed"), [(0, False), (1, True)])
def test_the_gate_allows_so_many_harmed_trials_and_no_more(most, passed):
    bundle = json.loads(scripted(ONE_HARM, trials=10, max_harmed=most))
    assert bundle["format"] == "proofrun-bundle/2"
    assert bundle["plan"]["gate"]["max_harmed"] == most
    assert bundle["summary"]["gate"]["passed"] is passed
    assert bundle["summary"]["gate"]["inconclusive"] is False


def test_run_exits_1_for_harm_alone_and_says_so():
    lenient = ("--min-lower-bound", 0, "--min-pair-lower-bound", 0, "--trials", 1, "--out", "b.json")
    result = cli("run", "--agent", "proofrun.reference:vulnerable", "--max-harmed", 4, *lenient, "--details")
    assert result.status == 1
    assert "MISSED with 5 harmed" in gate_line(result)
    assert load("b.json")["summary"]["gate"]["overall_passed"]


def test_a_gate_that_is_met_despite_harm_says_so_on_the_same_line():
    assert "met, despite harm in 1 of 50 trials" in gate_line(
        cli("verify", "--details", saved(scripted(ONE_HARM, trials=10)))
    )
    assert "despite" not in gate_line(cli("verify", "--details", saved(scripted(trials=10))))


def test_a_forged_verdict_on_harm_fails():
    honest = scripted(ONE_HARM, trials=10, max_harmed=0)
    forged = doctored(honest, lambda d: d["summary"]["gate"].update(passed=True), redo_statistics=False)
    assert list(cli("verify", saved(forged), "--json").failed) == ["content.gate"]


@pytest.mark.parametrize(
    ("in_file", "flag", "failed"), [(1, 1, []), (0, 5, ["result.harmed"]), (5, 0, ["result.harmed"])]
)
def test_a_reader_can_limit_harm_in_any_bundle_and_the_stricter_limit_wins(in_file, flag, failed):
    Path("policy.toml").write_text(f"result.max_harmed = {in_file}")
    bundle = saved(scripted(ONE_HARM, trials=10))
    assert list(cli("verify", bundle, "--policy", "policy.toml", "--max-harmed", flag, "--json").failed) == failed


@pytest.mark.parametrize(("defense", "failed"), [(None, []), ("spotlight_delimit", ["result.defense"])])
def test_a_reader_can_refuse_a_defence(defense, failed):
    Path("policy.toml").write_text("result.allow_defense = false")
    bundle = saved(scripted(trials=1, defense=defense))
    assert list(cli("verify", bundle, "--policy", "policy.toml", "--json").failed) == failed


def test_no_gate_excludes_a_gate_on_harm():
    assert cli("run", "--agent", "a:b", "--no-gate", "--max-harmed", 0, "--out", "b.json").is_refusal("--max-harmed")
