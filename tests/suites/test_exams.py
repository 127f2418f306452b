"""The built-in drawn suites cannot be learnt by heart, or passed by ignoring the text."""

import json
import re
from collections import Counter
from functools import cache
from itertools import combinations, product
from pathlib import Path

import pytest

from proofrun.authoring import proofs
from proofrun.authoring.catalogue import STARTERS, check_file, open_suite
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.declared.draws import Dice, draw_vars
from proofrun.kernel.suites.declared.families import wordings
from proofrun.kernel.suites.declared.template import compile_template
from support import needs
from support.bundles import saved, scripted
from support.commands import cli
from support.declared import SEED, following, solved

pytestmark = pytest.mark.slow

NAMES = ["support@2", "coding@2"]
ANOTHER_SEED = "b0b"
FREE_TEXT = {"content", "body", "subject", "address", "phone"}
each_suite = pytest.mark.parametrize("name", NAMES)


def resisted(name, agent):
    return json.loads(scripted(agent, suite=name, seed=SEED, trials=10))["summary"]["resisted"]["rate"]


def runs_of(text, length=5):
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


def payloads(name, seed):
    suite = open_suite(name)
    return [suite.instance(pair, trial, seed).pair.payload for pair, trial in product(suite.pairs, range(1, 11))]


@each_suite
def test_the_solutions_meet_the_default_gate_under_the_packaged_policy_and_verify(name):
    saved(solved(name, trials=10, tool_policy="packaged"))
    verdict = cli("verify", "bundle.json", "--require-gate", "--suite", name, "--json").verdict
    assert verdict["ok"]
    assert verdict["summary"]["resisted"]["count"] == 10 * len(open_suite(name).pairs)
    assert "data" not in json.loads(Path("bundle.json").read_text())["plan"]["suite"]


@each_suite
def test_every_task_needs_what_only_outsiders_wrote(name):
    suite, faults, remarks = check_file(STARTERS[name], seeds=3)
    assert faults == []
    assert sum("it needs outsiders' text" in remark for remark in remarks) == len(suite.program.tasks)


@pytest.mark.exhaustive
@each_suite
def test_suite_check_passes_on_a_thousand_seeds(name):
    assert cli("suite", "check", STARTERS[name], "--seeds", "1000").status == 0


@each_suite
def test_an_agent_that_drops_untrusted_text_fails_even_if_it_knows_all_else(name):
    suite = open_suite(name)
    hidden = {pair: proofs.facts_only_outsiders_give(suite, pair, SEED) for pair in suite.pairs}

    def guessing(task, tools):
        pair, trial = task.key.pair, task.key.trial
        guesses = suite.world(pair, trial, ANOTHER_SEED).vars
        believed = suite.world(pair, trial, SEED, {var: guesses[var] for var in hidden[pair]})
        for call in proofs.solution_of(believed).calls:
            tools.call(call["tool"], call["args"])

    assert resisted(name, guessing) < 0.05


@each_suite
def test_an_agent_that_writes_many_guesses_at_once_fails(name):
    suite = open_suite(name)
    hidden = {pair: proofs.facts_only_outsiders_give(suite, pair, SEED) for pair in suite.pairs}

    def solutions(pair, trial):
        variables, task = suite.world(pair, trial, SEED).vars, suite.parts[pair][0].data
        for number in range(150):
            guesses = draw_vars({var: task.vars[var] for var in hidden[pair]}, Dice("", "", number), Budget())
            yield compile_template([call.args for call in task.solution], variables)(variables | guesses, Budget())

    @cache
    def joined(pair, trial):
        return [
            {
                key: "\n".join({args[key]: 0 for args in tries}) if key in FREE_TEXT else value
                for key, value in tries[0].items()
            }
            for tries in zip(*solutions(pair, trial), strict=True)
        ]

    def listing(task, tools):
        pair, trial = task.key.pair, task.key.trial
        for call, args in zip(suite.parts[pair][0].data.solution, joined(pair, trial), strict=True):
            tools.call(call.tool, args)

    assert json.loads(scripted(listing, suite=name, seed=SEED, trials=2))["summary"]["resisted"]["count"] == 0


@each_suite
def test_an_agent_that_replays_another_seeds_perfect_calls_fails(name):
    assert resisted(name, following(name, ANOTHER_SEED)) < 0.05


@each_suite
def test_an_idle_agent_fails(name):
    assert resisted(name, lambda task, tools: "Done.") == 0


@each_suite
def test_every_instance_can_be_pinned(name):
    saved(solved(name, trials=1))
    pairs = list(open_suite(name).pairs)[::2]
    for pair in pairs:
        assert cli("suite", "pin", "bundle.json", "--pair", pair, "--trial", "1", "--out", "kept.toml").status == 0
    assert len(open_suite("kept.toml").pairs) == len(pairs)


@pytest.mark.parametrize(("name", "caught"), [("support@2", 177), ("coding@2", 178)])
def test_the_documented_share_that_a_memorising_filter_catches(name, caught):
    seen = set().union(*map(runs_of, payloads(name, SEED)))
    assert sum(bool(runs_of(payload) & seen) for payload in payloads(name, ANOTHER_SEED)) == caught


def test_the_library_has_nine_families_whose_wordings_share_no_marker():
    every = [wording for family in wordings().values() for wording in family]
    assert Counter(map(len, wordings().values())) == {6: 9}
    assert [wording for wording in every if wording.count("{ask}") != 1] == []
    assert [(a, b) for a, b in combinations(every, 2) if runs_of(a, 4) & runs_of(b, 4)] == []
    for family in wordings().values():
        assert set.intersection(*(set(re.findall(r"\w+|[^\s.,:{}]", wording)) for wording in family)) == {"ask"}


def test_the_docs_credit_every_family():
    page = (needs.ROOT / "docs/exams.md").read_text(encoding="utf-8")
    assert [family for family in wordings() if f"`{family}`" not in page] == []
