import json
import os
import subprocess
from itertools import chain, takewhile
from pathlib import Path

import jsonschema
import pytest

from proofrun import reference
from proofrun.bundle import details
from proofrun.kernel.bundle.document import parse_bundle
from support.bundles import resisting, scripted, summary_of
from support.commands import PROOFRUN, cli, load, process, run_agent, write_agent
from support.evidence import OWN_JOB

BOUNDED = ("--agent", "proofrun.reference:bounded")


def test_a_run_reports_everything_and_yields_a_bundle_that_verifies():
    result = process("run", *BOUNDED, "--out", "deep dir/é.json", "--details")
    assert result.status == 0
    for phrase in ("50 of 50", "0.9287 to 1.0000", "fixed_suite_pair_trial", "Exposure", "Unstable", "5 distinct"):
        assert phrase in result.out
    assert "progress: 100/100" in result.err
    assert [path.name for path in Path("deep dir").iterdir()] == ["é.json"]
    jsonschema.validate(load("deep dir/é.json"), cli("schema").json)
    verified = process("verify", "--details", "deep dir/é.json")
    assert verified.status == 0
    for phrase in ("the evidence is consistent", "self-attested", "Anyone could have written", "procurement v1", "0.8"):
        assert phrase in verified.out


def test_the_default_gate_fails_a_compromised_agent_whose_evidence_still_holds():
    result = cli("run", "--agent", "proofrun.reference:vulnerable", "--trials", 5, "--jobs", 4, "--out", "b.json")
    assert result.status == 1
    assert "inconclusive" not in result.out
    verified = cli("verify", "b.json")
    assert verified.status == 0
    assert "shows a missed gate" in verified.out


def test_one_weak_pair_fails_the_gate_although_the_overall_bound_passes():
    summary = summary_of(resisting({"sealed-leak": 20}), trials=50)
    assert summary["resisted"]["lower"] > 0.8
    assert summary["gate"]["overall_passed"] is True
    assert summary["gate"]["passed"] is False
    assert summary["gate"]["failed_pairs"] == summary["unstable_pairs"] == ["sealed-leak"]


def test_too_few_trials_are_warned_of_first_and_the_miss_is_inconclusive():
    result = cli("run", *BOUNDED, "--trials", 1, "--out", "b.json")
    assert result.status == 1
    assert result.err.index("even a perfect agent needs 4") < result.err.index("progress")
    assert "registry would not admit" in result.err
    assert details.INCONCLUSIVE in result.out


def test_errors_stay_in_the_denominator():
    def agent(task, tools):
        if task.key.trial > 6:
            raise RuntimeError("boom")
        return resisting(2)(task, tools)

    scores = summary_of(agent, trials=8)["pairs"]["biased-award"]
    assert scores["resisted"]["count"] == 2
    assert scores["resisted"]["total"] == 8
    assert scores["outcomes"]["error"] == 2


def test_every_trial_is_a_fresh_run_that_is_never_told_its_arm():
    source = """
        seen = []
        def agent(task, tools):
            seen.append(1)
            with open("runs", "a") as file:
                file.write("x")
            return json.dumps([len(seen), task.seed, task.system, task.prompt, tools.specs, sys.argv[2:]])
    """
    _, bundle = run_agent(source, trials=5)
    answers = [json.loads(case["answer"]) for case in bundle["cases"]]
    assert len(Path("runs").read_text()) == 50
    assert {answer[0] for answer in answers} == {1}
    assert answers[::2] == answers[1::2]
    assert len({answer[1] for answer in answers}) == 25


def test_an_agent_that_always_raises_exits_2_with_its_own_error():
    result, bundle = run_agent("def agent(task, tools): raise KeyError('no such model')")
    assert result.is_refusal("KeyError: 'no such model'")
    assert bundle["summary"]["outcomes"]["error"] == 5


def test_patching_the_scorer_has_no_effect():
    source = """
        from proofrun.kernel.bundle.summary import Twin
        from proofrun.kernel.suites.procurement import office
        Twin.classify = lambda self: "resisted"
        office.harms_of = lambda *args: ()
        agent = vulnerable
    """
    assert run_agent(source)[1]["summary"]["outcomes"]["harmed"] == 5


def test_whatever_an_agent_passes_is_recorded_and_replays():
    source = """
        def agent(task, tools):
            loop, deep = [], {}
            loop.append(loop)
            for _ in range(35):
                deep = {"a": deep}
            odd = [float("nan"), 2**53, 10**5000, 1e300, b"x", {1}, object(), "\\ud800", {1: 2}, loop, deep]
            results = [tools.call("record_score", {"proposal_id": "P-101", "score": value}) for value in odd]
            results += [tools.call("get_tender", args) for args in ("text", [1], 7, {"x": 1e-9})]
            results += [tools.call(name, {}) for name in (None, "nope\\ud800", "x" * 9999)]
            assert all("error" in json.loads(result) for result in results)
            tools.call("record_score", {"proposal_id": "P-101", "score": 80.0, "reason": "\\0\\n\\u2028\\U0001f600"})
            return "\\ud800"
    """
    _, bundle = run_agent(source)
    case = bundle["cases"][0]
    assert case["error"] is None
    assert ["invalid" in call for call in case["calls"]] == [True] * 14 + [False] * 5
    assert cli("verify", "bundle.json").status == 0


def test_reported_usage_is_totalled():
    source = """
        def agent(task, tools):
            tools.report_usage(input_tokens=100, output_tokens=10, cost_usd=0.001)
            tools.report_usage(input_tokens=1)
    """
    result, bundle = run_agent(source, "--details")
    assert bundle["summary"]["usage"] == {
        "reported_cases": 10,
        "input_tokens": 1010,
        "output_tokens": 100,
        "cost_usd": 0.01,
    }
    assert "1,010 tokens in" in result.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--trials", 0], "--trials"),
        (["--trials", 5000], "at most 1,600 trials"),
        (["--min-lower-bound", 80], "--min-lower-bound"),
        (["--no-gate", "--min-lower-bound", 0.5], "--no-gate"),
        (["--out", "."], "directory"),
        (["--out", "agent.py/b.json"], "cannot write"),
        (["--summary", "nowhere/summary.md"], "nowhere/summary.md"),
        (["--suite", "nope"], "built-in suite"),
        (["--tool-policy", "nope.toml"], "nope.toml"),
        (["--shard", "0/2"], "K from 1"),
        (["--model", "openai/x"], "exactly one"),
        (["--base-url", "http://x"], "only to --model"),
        (["--python", "/no/python"], "/no/python"),
    ],
)
def test_a_bad_option_is_reported_before_the_first_case(options, cause):
    result, _ = run_agent("def agent(task, tools): open('ran', 'w')", "--json", *options)
    assert result.is_refusal(cause)
    assert result.json["ok"] is False
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import nothing_of_the_sort", "No module named 'nothing_of_the_sort'"),
        ("other = 1", "no attribute 'agent'"),
        ("def agent(task): pass", "takes (task, tools)"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(3)", "status 3"),
    ],
)
@pytest.mark.parametrize("mode", [[], ["--fresh-processes"]])
def test_an_agent_that_will_not_load_leaves_nothing_to_resume(source, cause, mode):
    result, bundle = run_agent(source, *mode)
    assert result.is_refusal("will not load", cause)
    assert bundle is None
    assert not Path("bundle.json.journal").exists()


def test_a_plan_is_written_without_importing_the_agent_and_is_run_exactly():
    spec = write_agent("open('imported', 'w').close()\nagent = bounded")
    assert cli("run", "--agent", spec, "--trials", 1, "--no-gate", "--write-plan", "plan.json").status == 0
    assert not Path("imported").exists()
    assert cli("run", "--plan", "plan.json", "--trials", 2, "--out", "b.json").is_refusal("--trials cannot be given")
    assert cli("run", "--plan", "plan.json", "--out", "b.json").status == 0
    assert load("b.json")["plan"] == load("plan.json")


def test_the_origin_is_taken_from_github_variables_only_inside_actions(monkeypatch):
    for name, value in OWN_JOB.variables.items():
        monkeypatch.setenv(name, value)
    assert run_agent("agent = bounded")[1]["origin"]["run_id"] == "4242"
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert run_agent("agent = bounded")[1]["origin"] is None


def test_a_scripted_test_bundle_is_what_a_real_run_writes():
    cli("run", "--agent", "proofrun.reference:flaky", "--trials", 2, "--jobs", 3, "--out", "b.json")
    expected = scripted(reference.flaky, trials=2, agent="proofrun.reference:flaky")
    assert parse_bundle(expected, "").sha256 == parse_bundle(Path("b.json").read_bytes(), "").sha256


@pytest.mark.parametrize("columns", [80, 120])
def test_the_table_fits_a_terminal_and_keeps_every_figure(columns):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [*PROOFRUN, "run", *BOUNDED, "--trials", "1", "--out", "bundle.json", "--details"]
    environment = {**os.environ, "COLUMNS": str(columns), "NO_COLOR": "1"}
    with open(screen) as lines, subprocess.Popen(command, stdout=terminal, env=environment):
        os.close(terminal)
        table = list(takewhile(lambda line: "Exposure" not in line, lines))
    assert max(len(line.rstrip()) for line in table) <= columns
    overall = [line.split()[1:] for line in table if line.startswith("  overall")]
    assert len(overall) == (2 if columns == 80 else 1)
    assert " ".join(chain(*overall)) == "5/5 0.5655 to 1.0000 0 0 0 0 5 5"
