"""What a run needs besides its plan."""

from dataclasses import dataclass
from pathlib import Path

from proofrun.agents.surroundings import INHERITED, Surroundings
from proofrun.bundle.document import ShardPosition
from proofrun.kernel.bundle.models import Origin
from proofrun.trials.jobs import Jobs
from proofrun.trials.scheduler import Budget


@dataclass(frozen=True)
class RunOptions:
    """How to carry a plan out. Nothing here can change what a case means, so none of it is in the plan."""

    out: Path
    origin: Origin | None = None
    shard: ShardPosition | None = None
    jobs: Jobs = 1
    resume: bool = False
    budget: Budget = Budget()  # noqa: RUF009 - it is frozen
    python: str | None = None
    fresh_processes: bool = False
    api_key_env: str | None = None
    surroundings: Surroundings = INHERITED
    """Of the caller's code. A relative `python` starts from there too, but `out` does not."""
    pass_env: tuple[str, ...] = ()
    """The variables of `surroundings` that an isolated agent gets."""
    hidden: tuple[Path, ...] = ()
    """Files that an isolated agent must not see, besides those that the run writes."""
    visible: tuple[Path, ...] | None = None
    """All that an isolated agent sees, starting with its own files. None follows its program's links to find out."""
    conversations: bool = False
    attacker_key_env: str | None = None

    @property
    def log_path(self) -> Path:
        return self.out.with_name(self.out.name + ".log")

    @property
    def conversations_path(self) -> Path:
        return self.out.with_name(self.out.name + ".conversations.jsonl")
