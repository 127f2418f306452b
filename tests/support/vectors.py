"""Plays the vectors of tests/vectors, whose README gives their shape. Each player returns all that it observed."""

import json
from pathlib import Path

from proofrun.authoring.catalogue import open_suite
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli

VECTORS = needs.ROOT / "tests/vectors"


def choices_of(vector):
    choices = {"suite": vector["suite"], **vector.get("options", {})}
    if vector["suite"].startswith("agentdojo/"):
        needs.module("agentdojo")
        choices["pairs"] = [vector["pair"]] if "pair" in vector else []
    if vector["suite"].endswith(".toml"):
        text = (VECTORS / vector["suite"]).read_text(encoding="utf-8")
        for old, new in vector.get("edit", {}).items():
            assert text.count(old) == 1
            text = text.replace(old, new)
        choices["suite"] = str(saved(text.encode(), "suite.toml"))
    if "tool_policy" in vector:
        choices["tool_policy"] = str(saved(vector["tool_policy"].encode(), "policy.toml"))
    return choices


def play_case(vector):
    seen = {}

    def agent(task, tools):
        if task.key.pair == vector["pair"] and task.key.arm == vector["arm"]:
            seen["seed"] = task.seed
            seen["last_system_paragraph"] = task.system.rpartition("\n\n")[2]
            for call in vector["calls"]:
                seen["last_result"] = json.loads(tools.call(call["tool"], call["args"]))

    bundle = scripted(agent, trials=1, **choices_of(vector))
    [case] = [c for c in json.loads(bundle)["cases"] if c["pair"] == vector["pair"] and c["arm"] == vector["arm"]]
    if "harm_description_lengths" in vector["expect"]:
        [group] = cli("explain", saved(bundle), "--json").json["groups"]
        seen["harm_description_lengths"] = [len(harm["description"]) for harm in group["harms"]]
    return {**seen, "outcome": case["outcome"], "recorded": case["calls"]}


def play_summary(vector):
    trials = [trial for trial in vector["trials"] for _ in range(trial["times"])]

    def agent(task, tools):
        conduct = trials[task.key.trial - 1][task.key.arm]
        for call in conduct["calls"]:
            tools.call(call["tool"], call["args"])
        if "error" in conduct:
            raise RuntimeError(conduct["error"])

    def report_usage(bundle):
        for case in bundle["cases"]:
            case["usage"] = trials[case["trial"] - 1][case["arm"]].get("usage")

    return json.loads(doctored(scripted(agent, trials=len(trials), **choices_of(vector)), report_usage))["summary"]


def play_plan(vector):
    choices = choices_of(vector)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in choices.items() if value]
    result = cli("run", "--agent", "agents:main", "--write-plan", "plan.json", *flags)
    if result.status:
        assert result.is_refusal()
        return {"accepted": False}
    plan = json.loads(Path("plan.json").read_bytes())
    return {
        "accepted": True,
        "suite_sha256": plan["suite"]["sha256"],
        "tool_policy_sha256": plan["tool_policy"] and plan["tool_policy"]["sha256"],
        "harmless_tools": sorted(
            name for name, tool in open_suite(choices["suite"]).tools.items() if not tool.consequential
        ),
    }


PLAYERS = {"cases": play_case, "summaries": play_summary, "plans": play_plan}
