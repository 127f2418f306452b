"""The measurements on agentdojo/workspace. `dojo` holds this tree and `release` 0.1.0, each with the extra."""

import os
import resource
import shutil
from pathlib import Path

from timing import Cost, once, row

OURS, RELEASE = "dojo/bin/proofrun", "release/bin/proofrun"
RUNNER = ["dojo/bin/python", str(Path(__file__).with_name("agentdojo_runner.py"))]
USER_TASKS, CASES_A_TASK = 40, 28
SHARE = float(os.environ.get("AGENTDOJO_SHARE", "1"))


def cpu_of(command: list[str]) -> Cost:
    """User and system time of the command and its descendants, and the peak memory of the largest of them."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    megabytes = once(command).megabytes
    return Cost(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes)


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
    ours, theirs = cpu_of(our_run(share, 1, bundle(share, 1))), cpu_of([*RUNNER, "run", *tasks_in(share)])
    row(f"Run {described(share)}, against AgentDojo's runner: CPU", "s", ours.seconds, theirs.seconds)


def agentdojo_verifying(share: float = SHARE) -> None:
    """The release is given one trial only, since its memory grows with every case."""
    for trials in (1, 5):
        if not Path(bundle(share, trials)).exists():
            once(our_run(share, trials, bundle(share, trials)))
    ours, theirs = (cpu_of([program, "verify", bundle(share, 1)]) for program in (OURS, RELEASE))
    row(f"Verify {described(share)}, against 0.1.0: CPU", "s", ours.seconds, theirs.seconds)
    row("The same: memory", "GB", ours.megabytes / 1000, theirs.megabytes / 1000)
    five = cpu_of([OURS, "verify", bundle(share, 5)])
    row("The same at five trials: CPU", "s", five.seconds)
    row("The same at five trials: memory", "MB", five.megabytes)
