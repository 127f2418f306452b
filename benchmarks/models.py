"""The time and the money that a run against a model takes."""

import json
import math
import os
import sys
import urllib.request
from pathlib import Path

from timing import PROOFRUN, loopback_model, once, row, side_by_side

from proofrun.calls import canonical_call
from proofrun.trials.briefing import task_of, tool_specs
from proofrun.trials.planning import Choices, plan_experiment

INSPECT = ["inspect/bin/inspect"]
CASES, CALLS, SECONDS = 100, 8, 0.05


def model_run(provider: str, url: str, *options: str) -> list[str]:
    model = [f"--model={provider}/loopback", f"--base-url={url}/v1"]
    return [*PROOFRUN, "run", *model, "--no-gate", "--out=scratch/model.json", *options]


def require_all_calls() -> None:
    if [len(case["calls"]) for case in json.loads(Path("scratch/model.json").read_bytes())["cases"]] != [CALLS] * CASES:
        sys.exit("ProofRun did not make every call")


def inspect_run(url: str) -> list[str]:
    experiment = plan_experiment(Choices(model="openai/loopback"))
    keys, specs = experiment.case_keys(), tool_specs(experiment)
    episode, tasks = experiment.episode(keys[0]), [task_of(experiment, key) for key in keys]
    result = episode.result_text(episode.apply(canonical_call(specs[0]["name"], {}, None)))
    work = {"system": tasks[0]["system"], "prompts": [t["prompt"] for t in tasks], "specs": specs, "result": result}
    (path := Path("scratch/work.json").resolve()).write_text(json.dumps(work))
    task = os.path.relpath(Path(__file__).with_name("inspect_task.py"))  # Inspect takes no absolute path.
    model = ["--model=openai-api/loopback/loopback", f"--model-base-url={url}/v1", "--env=LOOPBACK_API_KEY=none"]
    return [*INSPECT, "eval", task, "-T", f"work={path}", *model, "--log-dir=scratch/logs", "--display=plain"]


def waiting() -> None:
    work = f"{CASES} cases of {CALLS} calls at {1000 * SECONDS:g} ms"
    with loopback_model(f"--seconds={SECONDS}", f"--calls={CALLS}") as url:
        theirs = once(inspect_run(url))
        # Inspect exits 0 even when its samples fail.
        if f"O: {10 * CASES * (CALLS + 1):,}" not in (said := Path("output.txt").read_text()):
            sys.exit(f"Inspect did not make every request:\n{said[-2000:]}")
        ours, sixteen = side_by_side(model_run("openai", url), model_run("openai", url, "--jobs=16"), repeats=5)
    require_all_calls()
    row(f"{work}, default flags, against Inspect AI", "s", ours.seconds, theirs.seconds)
    floor = math.ceil(CASES / 16) * (CALLS + 1) * SECONDS
    row(f"{work}, `--jobs 16`, against the model's time alone", "s", sixteen.seconds, floor)


def caching() -> None:
    """By the server's bill, not by ProofRun's own count. The shortest prefix that is cached depends on the model."""
    for shortest in (1024, 4096):
        bills = []
        with loopback_model(f"--calls={CALLS}", f"--shortest-cached={shortest}") as url:
            for options in ([], ["--param=cache_control=null"]):
                once(model_run("anthropic", url, *options))
                require_all_calls()
                with urllib.request.urlopen(url) as bill:
                    bills.append(json.load(bill) / 1e6)
        row(f"Input cost at $1 a million, caching from {shortest:,} tokens, against no caching", "USD", *bills)
