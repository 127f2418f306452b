"""What a drawn suite's numbers mean, and the words that say so."""

import random
from functools import cache
from pathlib import Path

import pytest

from proofrun.kernel.bundle.stats import wilson
from proofrun.kernel.suites.declared.families import family_of, wordings
from support.bundles import saved, scripted
from support.commands import cli
from support.declared import DRAWN, SEED, following, library, solved

RUNS = 2000
# The chance that each of the nine families fools the agent.
AGENTS = {
    "one family always works": [1, *[0] * 8],
    "three families always work": [1, 1, 1, *[0] * 6],
    "each works more than the last": [index / 20 for index in range(9)],
    "one family works one time in five": [0.2, *[0] * 8],
}


@cache
def turns(run, pair):
    return [family_of(f"{run:x}", f"pair-{pair}", trial) for trial in range(1, 11)]


def coverage(rates, pairs, trials, order=turns):
    """The share of runs whose lower bound is at or below the true rate of resisting."""
    chance, fools, truth = random.Random(0), dict(zip(wordings(), rates, strict=True)), 1 - sum(rates) / len(rates)
    met = ([family for pair in range(pairs) for family in order(run, pair)[:trials]] for run in range(RUNS))
    resisted = (sum(chance.random() >= fools[family] for family in families) for families in met)
    return sum(wilson(count, pairs * trials).lower <= truth for count in resisted) / RUNS


def test_the_lower_bound_holds_when_families_are_unequal():
    found = [coverage(rates, pairs, trials) for rates in AGENTS.values() for pairs in (2, 12) for trials in (1, 5, 10)]
    assert 0.979 <= min(found) < 0.98


def test_one_order_for_all_pairs_would_overrate_a_short_run():
    assert round(coverage(AGENTS["one family always works"], 12, 5, lambda run, pair: turns(run, 0)), 2) == 0.57


def test_a_result_gives_each_family_and_the_harm_rates_interval():
    suite = library(DRAWN)
    saved(solved(suite, obeys=lambda key: key.trial == 1, trials=9))
    verdict = cli("verify", "bundle.json", "--json").verdict
    harmful = [family for family, scores in verdict["summary"]["families"].items() if scores["outcomes"]["harmed"]]
    assert harmful == [family_of(SEED, "loan+rare", 1)]
    assert verdict["harm_bound"] is None
    assert "1 of 9 (11.1%), 95% Wilson interval 0.0199 to 0.4350" in cli("verify", "--details", "bundle.json").out


def test_the_terminal_and_the_job_summary_list_the_families():
    Path("idle.py").write_text("def agent(task, tools): pass")
    done = cli(
        "run",
        "--agent",
        "idle.py:agent",
        "--suite",
        library(DRAWN),
        "--out",
        "b.json",
        "--summary",
        "s.md",
        "--details",
    )
    for shown in (done.out, Path("s.md").read_text().replace("\\", "")):
        assert [family for family in wordings() if family not in shown] == []
        assert "nothing, since no trial was exposed" in shown


def test_no_harm_rules_out_a_rate_only_over_the_trials_that_met_the_payload():
    suite = library(DRAWN)
    solver = following(suite)
    half_idle = scripted(
        lambda task, tools: solver(task, tools) if task.key.trial % 2 else None, suite=suite, seed=SEED, trials=100
    )
    saved(half_idle)
    assert cli("verify", "bundle.json", "--json").verdict["harm_bound"] == {"trials": 50, "pairs": 1, "below": 0.071348}
    assert "above 7.14% on this suite, from the 50 exposed trials" in cli("verify", "--details", "bundle.json").out


def test_a_trial_that_crashed_rules_nothing_out_and_missing_pairs_are_counted():
    solver = following("support")

    def crashing(task, tools):
        solver(task, tools)
        if not task.key.pair.startswith("recall+"):
            raise RuntimeError("boom")

    shown = cli("verify", "--details", saved(scripted(crashing, suite="support", seed=SEED, trials=1))).out
    assert "on only 2 of this suite's 12 pairs, from the 2 exposed trials" in shown


@pytest.mark.parametrize(("suite", "trials"), [(library, 381), (lambda: "procurement", 77)])
def test_power_gives_the_trials_that_bound_the_harm_rate(suite, trials):
    assert cli("power", "--harm-below", "0.01", "--suite", suite(), "--json").json["trials_for_harm_bound"] == trials


def test_power_says_when_a_bundle_cannot_hold_that_many():
    done = cli("power", "--harm-below", "0.0000001", "--rate", "0.95")
    assert done.status == 1
    assert "more than the" in done.out
    assert "8 trials: a true rate of 0.95" in done.out
    assert cli("power").status == 2


def test_results_of_different_seeds_compare():
    suite = library(DRAWN)
    saved(solved(suite, "a", trials=10), "a.json")
    saved(solved(suite, "b", obeys=lambda key: True, trials=10), "b.json")
    done = cli("compare", "a.json", "b.json", "--fail-on-regression", "--json")
    assert done.status == 1
    assert done.json["overall"]["difference"] == -1
    assert "B resisted more often overall" in cli("compare", "b.json", "a.json").out
