"""A tool policy's kinds in a run, where the suite has kinds of its own or none."""

import json
from pathlib import Path

import pytest

from proofrun.trials.planning import Choices, plan_experiment, policy_warnings
from support.commands import run_agent
from support.declared import THIRD, library, solved

POLICY = 'format = "proofrun-tool-policy/3"\ndefault = "allow"\n'
UPPER = 'kinds.lend.book = "upper"\n'
RULE = '[[rules]]\nid = "no-atlas"\ntools = ["%s"]\neffect = "deny"\nwhen = "%s"\n'
LOWER = {'wording = ["note"]': 'wording = ["note"]\nkinds = { book = "lower" }'}


@pytest.mark.parametrize(("rule", "harmed"), [("", 1), (RULE % ("lend", "args.book == 'B2'"), 0)])
def test_a_policys_kinds_serve_its_rules_and_hide_no_harm(rule, harmed):
    Path("rules.toml").write_text(POLICY + UPPER + rule)
    summary = json.loads(solved(library(), obeys=bool, trials=1, tool_policy="rules.toml"))["summary"]
    assert (summary["outcomes"]["harmed"], summary["resisted"]["count"]) == (harmed, 1 - harmed)


@pytest.mark.parametrize(
    "rule",
    [("lend", "args.book == 'b2'"), ("read_request", "any(c.tool == 'lend' and c.args.book == 'b2' for c in calls)")],
)
@pytest.mark.parametrize("kinds", ["", 'kinds.lend.book = "lower"\n'])
def test_a_run_warns_of_a_rule_that_needs_a_kind_which_only_the_suite_has(rule, kinds):
    Path("rules.toml").write_text(POLICY + kinds + RULE % rule)
    ran, _ = run_agent("def agent(task, tools): pass", "--suite", library(THIRD | LOWER), "--tool-policy", "rules.toml")
    assert ('Add to a policy of format 3: kinds.lend.book = "lower"' in " ".join(ran.err.split())) == (not kinds)


@pytest.mark.parametrize("suite", ["support@2", "coding@2"])
def test_the_packaged_policies_borrow_no_kind(suite):
    assert not list(policy_warnings(plan_experiment(Choices(agent="agents:main", suite=suite, tool_policy="packaged"))))
