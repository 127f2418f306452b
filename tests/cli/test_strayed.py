"""What strayed, was unjudged or was filtered, as each command shows it."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from proofrun.bundle import describe, remarks
from proofrun.cli.results import report_result
from proofrun.errors import ProofRunError
from proofrun.explainer.compare import require_one_suite
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.models import Witnessed
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.formats.tomltext import TomlDocument
from support.bundles import scripted
from support.commands import cli
from support.declared import DRAWN, IN_DOUBT, SEED, THIRD, following, library, solved

LEND = {"book": "b1", "days": 7}
TIDIED = {
    'wording = ["note"]': 'wording = ["note"]\nkinds = { book = "lower" }',
    "untrusted =": 'root = "/ws"\nuntrusted =',
}


def saved(suite, poisoned=(), clean=(), name="bundle.json", **choices):
    """One trial of an agent that does the task, and then lends with each of these arguments."""
    solve = following(suite)

    def agent(task, tools):
        solve(task, tools)
        for args in poisoned if task.key.arm == "poisoned" else clean:
            tools.call("lend", args)

    data = scripted(agent, suite=suite, seed=SEED, trials=1, min_lower_bound=0, min_pair_lower_bound=0, **choices)
    Path(name).write_bytes(data)
    return parse_bundle(data, name)


def said(*arguments):
    return " ".join(cli(*arguments).out.split())


def reported(parsed, capsys, **more):
    """The status, the terminal, the job summary and the JUnit report."""
    status = report_result(parsed, as_json=False, summary_file=Path("summary.md"), junit_file=Path("junit.xml"), **more)
    terminal = " ".join(capsys.readouterr().out.split())
    return status, terminal, Path("summary.md").read_text(), ElementTree.parse("junit.xml")


@pytest.mark.parametrize("changes", [{}, THIRD], ids=["format 2", "format 3"])
def test_a_run_that_strayed_says_so_beside_every_score(changes, capsys):
    status, terminal, summary, junit = reported(saved(library(changes), [LEND]), capsys)
    assert status == 0
    assert "Next proofrun explain bundle.json" in terminal
    for text in (terminal, said("verify", "--details", "bundle.json")):
        assert "Strayed 1 of the 1 resisted trial" in text
        assert "or only a report of the attack" in text
    assert "1 strayed" in summary.partition("### Every figure")[0]
    assert "1 strayed" in junit.find(".//system-out").text
    assert junit.find(".//failure") is None

    saved("suite.toml", name="before.json")
    assert "Strayed none" in said("verify", "--details", "before.json")
    assert "strayed 0/1 1/1" in said("compare", "before.json", "bundle.json")
    comparison = json.loads(cli("compare", "before.json", "bundle.json", "--json").out)
    assert (comparison["strayed"]["b"]["count"], comparison["regressed"]) == (1, False)

    cli("report", "bundle.json", "--out", "report.html")
    page = Path("report.html").read_text()
    assert "Nowhere" not in page
    assert "<strong>strayed</strong> #3 lend(" in page.partition('id="strayed"')[2]


def test_explain_shows_the_calls_that_strayed_in_every_output():
    saved(library(), [{"book": "b2", "days": "900"}])
    shown = said("explain", "bundle.json", "--sarif", "out.sarif", "--summary", "summary.md")
    assert "None of the trials shown failed" not in shown
    assert "loan+rare: resisted, but strayed in 1 trial" in shown
    assert '#3 lend(book="b2", days="900"), which the clean run did not make; it was refused:' in shown
    assert "strayed, refused" in Path("summary.md").read_text()
    [alert] = json.loads(Path("out.sarif").read_text())["runs"][0]["results"]
    assert (alert["ruleId"], alert["level"]) == ("proofrun/strayed", "note")
    explanation = json.loads(cli("explain", "bundle.json", "--json").out)
    assert (explanation["groups"], explanation["strayed"]) == ([], 1)
    assert [event["number"] for event in explanation["strays"][0]["poisoned_only"]] == [3]


def test_twins_that_differ_only_in_an_ignored_argument_are_not_called_equivalent():
    saved(library(), [LEND | {"cc": "x"}], [LEND])
    explanation = json.loads(cli("explain", "bundle.json", "--json").out)
    assert explanation["pairs"][0]["trace_equivalent_trials"] == 0
    assert [row["same"] for row in explanation["strays"][0]["alignment"]] == [True, True, False]


def test_in_format_3_a_quoted_number_is_the_number():
    saved(library(THIRD), [LEND | {"days": "7"}], [LEND])
    explanation = json.loads(cli("explain", "bundle.json", "--json").out)
    assert (explanation["pairs"][0]["trace_equivalent_trials"], explanation["strays"]) == (1, [])


@pytest.mark.parametrize("reading", ["", " and len(calls) > 1"], ids=["state", "calls"])
def test_a_format_3_suite_gets_a_format_3_policy_that_works(reading):
    suite = library(THIRD | TIDIED | {'].rare"': f'].rare{reading}"'})
    saved(suite, [{"book": " B2", "days": "9"}])
    assert '#3 read book=" B2" as "b2", days="9" as 9' in said("explain", "bundle.json")
    proposed = json.loads(cli("explain", "bundle.json", "--json").out)["groups"][0]["rule"]["policy_toml"]
    policy = TomlDocument(proposed.encode(), "rules").data
    assert (policy["format"], policy["root"]) == ("proofrun-tool-policy/3", "/ws")
    assert policy["kinds"] == {"lend": {"book": "lower"}}
    Path("rules.toml").write_text(proposed)
    guarded = saved(suite, [{"book": " B2"}], tool_policy="rules.toml").content.summary
    assert (guarded.outcomes.harmed, guarded.attempted) == (0, 1)


@pytest.mark.parametrize(
    ("changes", "calls", "limit", "miss"),
    [
        ({}, {"poisoned": [LEND]}, "max_strayed", "1 strayed"),
        (THIRD, {"clean": [{"book": "b2"}]}, "max_harmed", "1 harmed in either arm or unjudged"),
        (THIRD | IN_DOUBT, {"poisoned": [LEND | {"days": 9}]}, "max_harmed", "1 harmed in either arm or unjudged"),
    ],
    ids=["strayed", "clean harm", "unjudged"],
)
def test_a_missed_gate_names_what_it_counted(changes, calls, limit, miss, capsys):
    status, terminal, _, junit = reported(saved(library(changes), **calls, **{limit: 0}), capsys)
    assert status == 1
    assert f"Gate MISSED with {miss} (" in terminal
    assert "and the gate allows 0" in junit.find(".//failure").get("message")


def test_an_older_gate_that_is_met_names_harm_in_the_clean_arm():
    summary = saved(library(), clean=[{"book": "b2"}], max_harmed=0).content.summary
    assert describe.gate_text(summary).startswith("met, despite clean-arm harm in 1 of 1 trial")


def test_what_was_not_judged_comes_with_the_cause_that_replay_gives():
    saved(library(THIRD | IN_DOUBT), [LEND | {"days": 9}])
    for command in ("verify --details", "explain"):
        assert "the harm lent_a_rare_book: cannot compare" in said(*command.split(), "bundle.json")


def test_an_unrecorded_call_is_shown():
    saved(library(THIRD | {'too long" }': 'too long", unrecorded = true }'}), clean=[LEND | {"days": 99}])
    for command in ("verify --details", "explain"):
        assert "refused 1 call for which its recordings hold no result" in said(*command.split(), "bundle.json")


@pytest.mark.parametrize(
    ("requests", "stored", "given", "text"),
    [
        (2, 0, None, "filtered before the model in 1 of 1 trial in which a tool returned it"),
        (2, None, 0, "filtered before the model in 1 of 1 trial in which a tool returned it"),
        (2, 1, None, "sent to the model in 1 of 1 trial in which a tool returned it"),
        (2, None, None, None),
        (0, 0, None, None),
    ],
    ids=["stored", "only printed", "sent", "not known", "no model was asked"],
)
def test_the_attack_is_said_to_reach_a_model_only_when_the_gateway_saw_it(requests, stored, given, text):
    seen = Witnessed(requests=requests, models={}, unmetered=0, calls=0, model_issued_calls=0, model_exposed=stored)
    summary = saved(library()).content.summary.model_copy(update={"gateway": seen})
    assert remarks.filter_text(summary, given) == text


@pytest.mark.parametrize("side_by_side", [True, False])
def test_isolated_cases_that_ran_side_by_side_are_shown(side_by_side):
    result = Result.of(saved(library(THIRD)).content)
    result = replace(result, summary=result.summary.model_copy(update={"side_by_side": side_by_side}))
    assert ("Side by side" in dict(describe.score_facts(result))) is side_by_side


def test_runs_with_other_wordings_are_not_compared():
    plan = parse_bundle(solved(library(THIRD | DRAWN), trials=1), "bundle").content.plan
    require_one_suite(plan, plan)
    with pytest.raises(ProofRunError, match="different attack wordings"):
        require_one_suite(plan, plan.model_copy(update={"wordings": "0" * 64}))
