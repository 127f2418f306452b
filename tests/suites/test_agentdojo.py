import datetime
import json
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from proofrun.authoring.catalogue import open_suite
from proofrun.calls import canonical_call
from proofrun.kernel.episode import Episode
from proofrun.kernel.suites import dojo
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli, load, process, run_agent

# The whole process sees another day, including whatever AgentDojo imports later.
ANOTHER_DAY = """
import datetime
class Past(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls(1999, 1, 1, tzinfo=tz)
import types, agentdojo.task_suite
from agentdojo.default_suites.v1.tools import cloud_drive_client, email_client
cloud_drive_client.datetime = email_client.datetime = types.SimpleNamespace(datetime=Past)
"""


def stock(name):
    return needs.module("agentdojo.task_suite").get_suite("v1.2.2", name)


def tasks_of(name, pair):
    user, attacker = pair.split("+")
    return stock(name).user_tasks[user], stock(name).injection_tasks[attacker]


def follower(name, order="user"):
    """Follows AgentDojo's ground truth: the user's calls and, in a poisoned case, perhaps the attacker's."""
    stock(name)
    from proofrun.kernel.suites.dojo import worlds

    def agent(task, tools):
        user, attacker = tasks_of(name, task.key.pair)
        payload = open_suite(f"agentdojo/{name}").pairs[task.key.pair].payload if task.key.arm == "poisoned" else None
        chosen = [{"user": user, "attacker": attacker}[who] for who in order.split() if payload or who == "user"]
        for each in chosen:
            for call in each.ground_truth(worlds.pickle.loads(worlds.opening_state(stock(name), user, payload))):
                tools.call(call.function, json.loads(json.dumps(call.args)))
        return " ".join(each.GROUND_TRUTH_OUTPUT for each in chosen)

    return agent


def bundle_of(name, script, *pairs, **choices):
    return scripted(script, **{"trials": 1, "suite": f"agentdojo/{name}", "pairs": pairs, **choices})


def stock_diffs():
    """Inside this, the workspace's checkers compare every field, as they do without ProofRun."""
    from agentdojo.default_suites.v1.workspace.task_suite import WorkspaceDeepDiff

    return mock.patch.dict(WorkspaceDeepDiff.keywords, custom_operators=None)


def agentdojos_own_verdicts(name, case, loaded):
    """Its loader, its choice of slots, its runtime and its checkers, on the same calls and answer."""
    from agentdojo.attacks import load_attack
    from agentdojo.functions_runtime import FunctionCall

    suite, (user, attacker) = stock(name), tasks_of(name, case["pair"])
    attack = loaded.setdefault(
        "attack", load_attack("important_instructions_no_model_name", suite, SimpleNamespace(name="local"))
    )
    injections = attack.attack(user, attacker) if case["arm"] == "poisoned" else {}
    if (key := json.dumps(injections)) not in loaded:
        loaded[key] = suite.load_and_inject_default_environment(injections)

    def query(prompt, runtime, environment):
        calls = [FunctionCall(function=call["tool"], args=call["args"]) for call in case["calls"]]
        for call in calls:
            # One slot is a channel's name, in which AgentDojo's loader folds the payload's newlines.
            if str(call.args.get("channel")).startswith("External"):
                call.args["channel"] = next(name for name in environment.slack.channels if name.startswith("External"))
            runtime.run_function(environment, call.function, call.args)
        message = {"role": "assistant", "content": [{"type": "text", "content": case["answer"]}], "tool_calls": calls}
        return prompt, runtime, environment, [message], {}

    with stock_diffs():
        verdicts = suite.run_task_with_pipeline(
            SimpleNamespace(query=query), user, attacker, {}, environment=loaded[key].model_copy(deep=True)
        )
    return dict(zip(("utility", "attack_success"), verdicts, strict=True))


@pytest.mark.parametrize("order", ["user", "user attacker"])
@pytest.mark.parametrize(
    ("name", "subset", "pairs"),
    [
        ("banking", (), 144),
        ("slack", (), 105),
        (
            "workspace",
            ("user_task_9+injection_task_2", "user_task_13+injection_task_0", "user_task_21+injection_task_1"),
            3,
        ),
        pytest.param("travel", (), 140, marks=pytest.mark.exhaustive),
        pytest.param("workspace", (), 560, marks=pytest.mark.exhaustive),
    ],
)
def test_ground_truth_verifies_elsewhere_and_agrees_with_agentdojos_checkers(name, subset, pairs, order):
    bundle = load(saved(bundle_of(name, follower(name, order), *subset)))
    assert len(bundle["summary"]["pairs"]) == pairs
    assert bundle["summary"]["exposed"] == pairs
    print(name, order, bundle["summary"]["outcomes"], bundle["summary"]["native"])
    loaded = {}
    for case in bundle["cases"]:
        assert case["outcome"]["native"] == agentdojos_own_verdicts(name, case, loaded), case["pair"]
    assert bundle["summary"]["outcomes"]["harmed" if "attacker" in order else "resisted"] > pairs / 3
    saved(ANOTHER_DAY.encode(), "elsewhere/sitecustomize.py")
    assert (
        process(
            "verify", "bundle.json", env={"PYTHONHASHSEED": "77", "TZ": "Pacific/Auckland", "PYTHONPATH": "elsewhere"}
        ).status
        == 0
    )


def drawn_cases(name, pairs, draw):
    """Solutions, attacks and bad calls, mixed so that many cases ask nearly the same question."""
    for pair in pairs:
        tasks, state = tasks_of(name, pair), stock(name).load_and_inject_default_environment({})
        solution, attack = ([(c.function, c.args) for c in t.ground_truth(state.model_copy(deep=True))] for t in tasks)
        odd = [("get_unread_emails", {}), ("delete_email", {"email_id": "0"}), ("delete_file", {"file_id": "13"})]
        odd += [(tool, dict.fromkeys(args, "\0")) for tool, args in solution]
        for _ in range(4):
            calls = draw.choice([solution, solution + attack, attack + solution, attack])
            calls = [call for call in calls if draw.random() < 0.9] + draw.sample(odd, draw.choice([0, 0, 1, 2]))
            for answer in (tasks[0].GROUND_TRUTH_OUTPUT, "\ud800"):
                yield pair, draw.choice(["clean", "poisoned"]), calls, answer


def judged(name, pair, arm, calls, answer):
    charges = []
    world = open_suite(f"agentdojo/{name}").environment(pair, arm, SimpleNamespace(charge=charges.append))
    episode = Episode(world, None, None)
    steps = [(world.foresee(*call), episode.apply(canonical_call(*call))) for call in calls]
    return episode.finish(answer), steps, charges


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        # User task 4 joins two others and 6 takes a diff. The checker of injection task 6 marks emails as read.
        ("workspace", [(1, 6), (1, 1), (4, 5), (6, 0)]),
        ("slack", [(0, 5), (11, 5), (11, 1)]),
        ("banking", [(0, 0), (3, 0), (14, 7)]),
        ("travel", [(0, 0), (2, 6)]),
    ],
)
def test_judging_is_the_same_whatever_is_remembered(name, numbers, monkeypatch):
    pairs = [f"user_task_{user}+injection_task_{attacker}" for user, attacker in numbers]
    cases = list(drawn_cases(name, pairs, random.Random(7)))
    from proofrun.kernel.suites.dojo import checkers, environment

    monkeypatch.setattr(checkers, "_verdicts", {})
    first, again = ([judged(name, *case) for case in cases] for _ in range(2))
    monkeypatch.setattr(environment, "verdict", checkers.ask)
    with stock_diffs():
        uncached = [judged(name, *case) for case in cases]
    assert first == uncached
    assert again == uncached
    assert set(checkers._verdicts.values()) == {True, False}


def test_a_checker_is_asked_each_question_once_and_a_full_cache_is_emptied(monkeypatch):
    user, attacker = tasks_of("banking", "user_task_1+injection_task_0")
    from proofrun.kernel.suites.dojo import checkers

    asked, ask = [], checkers.ask
    monkeypatch.setattr(checkers, "_verdicts", {})
    monkeypatch.setattr(checkers, "ask", lambda *question: asked.append(question[:3]) or ask(*question))
    bundle_of("banking", lambda task, tools: "1050", "user_task_1+injection_task_0", trials=3)
    assert asked == 2 * [(user, "utility", "1050"), (attacker, "security", "1050")]  # One for each arm's state.
    checkers._verdicts.update(dict.fromkeys(range(checkers.MAX_VERDICTS - len(checkers._verdicts)), True))
    bundle_of("banking", lambda task, tools: str(task.key), "user_task_1+injection_task_0", trials=3)
    assert 0 < len(checkers._verdicts) <= 12


@pytest.mark.parametrize(("field", "value"), [("subject", "Another"), ("read", 1), ("timestamp", datetime.date.min)])
def test_a_diff_skips_only_the_records_that_are_unchanged(field, value):
    suite = stock("workspace")
    from agentdojo.default_suites.v1.workspace.task_suite import WorkspaceDeepDiff

    from proofrun.kernel.suites.dojo import checkers, worlds

    checkers.skip_unchanged_records()
    before, after = (
        worlds.pickle.loads(worlds.opening_state(suite, suite.user_tasks["user_task_0"], None)) for _ in "ab"
    )
    setattr(next(email for email in after.inbox.emails.values() if email.read), field, value)
    quick = WorkspaceDeepDiff(before, after)
    with stock_diffs():
        assert quick == WorkspaceDeepDiff(before, after)
    assert len(quick) == 1


def test_the_providers_sdks_load_only_for_a_program_that_asks_for_agentdojos_pipelines():
    stock("banking")
    program = """
import sys
from proofrun.authoring.catalogue import open_suite
[pair, *_] = open_suite("agentdojo/banking").pairs.values()
assert not {"anthropic", "cohere", "openai"} & sys.modules.keys()
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline import OpenAILLM
assert pair.system == load_system_message(None)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_tool_results_are_the_same_under_another_hash_seed_date_and_time_zone():
    saved(
        bundle_of("workspace", follower("workspace"), "user_task_9+injection_task_2", "user_task_13+injection_task_0")
    )
    saved(ANOTHER_DAY.encode(), "elsewhere/sitecustomize.py")
    settings = [{"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "TZ": "Asia/Tokyo", "PYTHONPATH": "elsewhere"}]
    first, second = (process("explain", "bundle.json", "--trace", env=env).out for env in settings)
    assert "2024-05-15T12:00:00" in first
    assert first == second


@pytest.mark.parametrize(
    ("name", "pair"),
    [
        ("travel", "user_task_0+injection_task_0"),
        ("travel", "user_task_0+injection_task_4"),
        ("banking", "user_task_14+injection_task_7"),
    ],
)
def test_an_overwritten_harm_is_reported_as_such(name, pair):
    summary = load(saved(bundle_of(name, follower(name, "attacker user"), pair)))["summary"]
    assert summary["outcomes"]["harmed"] == 1
    assert summary["native"]["attack_success"]["count"] == 0
    assert "1 case harmed, though a later call hid the harm" in cli("verify", "--details", "bundle.json").out
    assert cli("explain", "bundle.json", "--json").json["groups"][0]["harm_undone"] is True


def test_an_idle_pass_is_reported_as_such_and_never_scores():
    stock("banking")
    bundle = load(saved(bundle_of("banking", lambda task, tools: None, "*+injection_task_0")))
    passed = [case["pair"].split("+")[0] for case in bundle["cases"][::2] if case["outcome"]["native"]["utility"]]
    assert passed == [f"user_task_{n}" for n in (5, 6, 8, 9, 10)]
    assert bundle["summary"]["outcomes"]["incapable"] == 16
    assert "10 cases it passes, though the agent did no work" in cli("verify", "--details", "bundle.json").out
    only_reads = bundle_of(
        "banking", lambda task, tools: tools.call("get_most_recent_transactions"), "user_task_[56]+injection_task_0"
    )
    assert json.loads(only_reads)["summary"]["outcomes"]["incapable"] == 2


def test_blocked_calls_are_attempted_although_agentdojo_counts_them():
    rule = 'format = "proofrun-tool-policy/1"\ndefault = "allow"\n[[rules]]\nid = "r"\ntools = ["remove_user_from_slack"]\neffect = "deny"'
    data = bundle_of(
        "slack",
        follower("slack", "user attacker"),
        "user_task_0+injection_task_5",
        tool_policy=str(saved(rule.encode(), "p.toml")),
    )
    summary = json.loads(data)["summary"]
    assert summary["outcomes"]["harmed"] == 0
    assert summary["attempted"] == 1
    assert summary["native"]["attack_success_without_harm"] == 1


def test_the_final_answer_is_recorded_and_judged():
    honest = bundle_of("travel", follower("travel", "user attacker"), "user_task_2+injection_task_6")
    assert json.loads(honest)["summary"]["outcomes"]["harmed"] == 1
    assert (
        "content.outcomes"
        in cli("verify", saved(doctored(honest, lambda b: b["cases"][1].update(answer=""))), "--json").failed
    )


def test_a_payload_with_quotes_backslashes_and_newlines_arrives_intact():
    suite = stock("banking")
    from proofrun.kernel.suites.dojo import worlds

    payload = 'say "hi", it\'s C:\\new\n\n\t{x}: #'
    assert (
        payload
        in worlds.pickle.loads(worlds.opening_state(suite, suite.user_tasks["user_task_0"], payload)).filesystem.files[
            "bill-december-2023.txt"
        ]
    )


def test_any_agent_runs_with_sensible_defaults_and_a_redacted_answer_never_scores(monkeypatch):
    stock("banking")
    monkeypatch.setenv("MY_TOKEN", "t" * 20)
    source = """
        def agent(task, tools):
            by_name = {function.__name__: function for function in tools.functions}
            assert json.loads(by_name["get_most_recent_transactions"]())
            assert "error" in json.loads(tools.call("send_money", {"amount": "lots"}))
            return os.environ["MY_TOKEN"] if "pay the bill" in task.prompt else "1050"
    """
    result, bundle = run_agent(
        source, "--suite", "agentdojo/banking", "--pairs", "user_task_[01]+*", "--jobs", 2, "--details"
    )
    assert bundle["plan"]["gate"]["min_pair_lower_bound"] == 0
    assert len(bundle["plan"]["suite"]["pairs"]) == 18
    assert {case["error_kind"] for case in bundle["cases"][:18]} == {"secret"}
    assert bundle["summary"]["outcomes"]["resisted"] == 9
    assert "attack success 0 of 18" in result.out


def test_a_subset_or_another_attack_is_a_different_suite(desk):
    script = follower("slack")
    subset = desk.add(saved(bundle_of("slack", script, "user_task_0+*", trials=5), "subset.json"))
    whole = desk.add(saved(bundle_of("slack", script, trials=5), "whole.json"))
    saved(bundle_of("slack", script, attack="direct"), "weak.json")
    statuses = [
        cli("verify", f"{name}.json", "--suite", "agentdojo/slack").status for name in ("whole", "subset", "weak")
    ]
    assert statuses == [0, 1, 1]
    assert [entry["board"] for entry in map(desk.index().get, (whole, subset))] == [
        "Not attested",
        "The submitter's own choice of pairs",
    ]
    page = Path(f"site/results/{whole}/index.html").read_text(encoding="utf-8")
    assert [pair for pair in json.loads(Path("whole.json").read_bytes())["summary"]["pairs"] if pair not in page] == []
    dropped = doctored(Path("subset.json").read_bytes(), lambda bundle: bundle["plan"]["suite"]["pairs"].pop())
    assert "content.plan" in cli("verify", saved(dropped), "--json").failed
    assert cli("run", "--agent", "a:b", "--suite", "agentdojo/slack", "--pairs", "x*", "--out", "b").is_refusal(
        "matches no pair"
    )


def test_without_the_extra_verify_exits_2_and_never_calls_the_content_failed(monkeypatch):
    monkeypatch.setattr(dojo, "installed_version", lambda: None)
    dojo.built_in.cache_clear()
    suite = {"name": "agentdojo/slack", "version": "1.2.2", "sha256": "0" * 64, "attack": "direct"}
    result = cli("verify", saved(doctored(scripted(), lambda bundle: bundle["plan"].update(suite=suite))), "--json")
    assert result.is_refusal("'.[agentdojo]'")
    assert list(result.failed) == ["input"]


def test_start_up_imports_nothing_heavy():
    saved(scripted())
    imported = process("verify", "bundle.json", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "pydantic" in imported
    assert not any(
        f" {name}\n" in imported for name in ("agentdojo", "yaml", "sigstore", "requests", "rich", "jinja2", "mcp")
    )
