"""What a driver and the recorder of a case expect of each other."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from proofrun.bundle.models import ErrorKind, Usage


class Session(Protocol):
    """One case as a driver sees it. Safe from any thread; the first ending wins and later reports are ignored."""

    task: dict[str, Any]
    specs: list[dict[str, Any]]

    @property
    def ended(self) -> bool: ...

    def call(self, tool: Any, args: Any, invalid: str | None = None) -> str: ...

    def report_usage(self, usage: Usage | None, model: str | None = None) -> None: ...

    def log(self, output: bytes) -> None: ...

    def finish(self, answer: str | None) -> None: ...

    def fail(self, kind: ErrorKind, message: str) -> None:
        """Ends the case as an error, which counts against the agent."""

    def stop_run(self, reason: str) -> None:
        """Stops the whole run for a cause that is not the agent's. The case will start again on resume."""

    def extend(self, seconds: float) -> None:
        """Moves the deadline, for time lost through no fault of the agent."""

    def wait(self, at_most: float | None = None) -> None:
        """Returns once the case has ended, failing it at its deadline."""


class Driver(ABC):
    fingerprint = ""
    """Changes when the agent's code does, so that a resume cannot mix two agents."""
    note: str | None = None
    """Something that the user should know about how the agent is being run."""

    @abstractmethod
    def start(self) -> None:
        """Raises ProofRunError if the agent cannot work at all."""

    @abstractmethod
    def run(self, session: Session) -> None:
        """Returns when the session has ended and nothing of the agent is left running."""

    @abstractmethod
    def close(self) -> None: ...
