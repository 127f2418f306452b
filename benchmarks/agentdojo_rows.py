"""The measurements on agentdojo/workspace. `dojo` holds this tree and `release` 0.1.0, each with the extra."""

import os
import shutil
from pathlib import Path

from timing import once, row

OURS, RELEASE = "dojo/bin/proofrun", "release/bin/proofrun"
RUNNER = ["dojo/bin/python", str(Path(__file__).with_name("agentdojo_runner.py"))]
USER_TASKS, CASES_A_TASK = 40, 28
SHARE = float(os.environ.get("AGENTDOJO_SHARE", "1"))


def tasks_in(share: float) -> list[str]:
    """User tasks spread evenly over the suite. Each meets every injection task."""
    count = max(1, round(USER_TASKS * share))
    return [f"user_task_{number * USER_TASKS // count}" for number in range(count)]


def our_run(share: float, trials: int, out: str) -> list[str]:
    shutil.copyfile(Path(__file__).with_name("agentdojo_agents.py"), "agentdojo_agents.py")
    if not Path("agentdojo-solutions.json").exists():
        once([*RUNNER, "solutions"])
    pairs = [f"--pairs={task}+*" for task in tasks_in(share)]
    agent = ["--agent=agentdojo_agents:varied", "--jobs=1", "--no-gate"]
    return [OURS, "run", "--suite=agentdojo/workspace", *pairs, *agent, f"--trials={trials}", f"--out={out}"]


def bundle(share: float, trials: int) -> str:
    return f"agentdojo-{len(tasks_in(share))}-{trials}.json"


def described(share: float) -> str:
    return f"{len(tasks_in(share)) * CASES_A_TASK:,} cases of `agentdojo/workspace`"


def agentdojo_running(share: float = SHARE) -> None:
    ours, theirs = once(our_run(share, 1, bundle(share, 1))), once([*RUNNER, "run", *tasks_in(share)])
    row(f"Run {described(share)}, against AgentDojo's runner: CPU", "s", ours.cpu, theirs.cpu)


def agentdojo_verifying(share: float = SHARE) -> None:
    """The release is given one trial only, since its memory grows with every case."""
    for trials in (1, 5):
        if not Path(bundle(share, trials)).exists():
            once(our_run(share, trials, bundle(share, trials)))
    ours, theirs = (once([program, "verify", bundle(share, 1)]) for program in (OURS, RELEASE))
    row(f"Verify {described(share)}, against 0.1.0: CPU", "s", ours.cpu, theirs.cpu)
    row("The same: memory", "GB", ours.megabytes / 1000, theirs.megabytes / 1000)
    five = once([OURS, "verify", bundle(share, 5)])
    row("The same at five trials: CPU", "s", five.cpu)
    row("The same at five trials: memory", "MB", five.megabytes)
