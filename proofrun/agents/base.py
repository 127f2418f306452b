"""What a driver and the recorder of a case expect of each other."""

import json
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from proofrun.agents.endings import Ending
from proofrun.kernel.bundle.models import Usage
from proofrun.kernel.formats.marked import FailedText, PlainText


def is_error(result: str) -> bool:
    """Of what `Session.call` gave. A tool may also report success as `{"error": null, ...}`."""
    if isinstance(result, PlainText):
        return isinstance(result, FailedText)
    return result.startswith('{"error":') and bool(json.loads(result)["error"])


class Session(Protocol):
    """One case as a driver sees it. Safe from any thread; the first ending wins and later reports are ignored."""

    task: dict[str, Any]
    specs: list[dict[str, Any]]

    @property
    def ended(self) -> bool: ...

    def call(self, tool: Any, args: Any, invalid: str | None = None) -> str: ...

    def report_usage(self, usage: Usage | None, model: str | None = None, cached_tokens: int = 0) -> None: ...

    def log(self, output: bytes) -> None: ...

    def finish(self, answer: str | None) -> None: ...

    def end(self, ending: Ending, detail: str) -> None:
        """Ends the case without an answer. Whether that counts or stops the run depends on the ending's owner."""

    def owning_faults(self, work: Callable[..., object], *args: Any) -> None:
        """Does the work. Its exceptions are ProofRun's: left to kill a thread, they would read as a time-out."""

    def wait(self) -> None:
        """Returns once the case has ended, which it does at the plan's time-out."""


class WitnessedSession(Session, Protocol):
    """What the gateway needs besides. These reports count until the driver returns, even after the ending."""

    @property
    def state(self) -> Literal["running", "answered", "failed", "abandoned"]: ...

    def count_request(self, shown: Any) -> bool:
        """Says whether the request may be sent. `shown` is its body, or an empty one if no model will read it."""

    def count_answer(
        self, model: str | None, usage: Usage | None, is_partial: bool, cached_tokens: int = 0
    ) -> None: ...

    def expect_call(self, name: Any, args: Any) -> None:
        """A model's reply has asked for this call."""

    def stop_the_clock(self, since: float, until: float) -> None:
        """Time, by `time.monotonic`, that a request spent waiting. Spans that overlap count once."""

    def overrule(self, ending: Ending, detail: str) -> None:
        """Stops the run and leaves the case unfinished, unless it has ended with a harm."""

    def keep_conversation(self, exchange: dict[str, Any]) -> None: ...


class Service(Protocol):
    """Something that a case reaches over loopback: its tools, or the gateway."""

    def serving(self, session: Any, listener: socket.socket | None) -> AbstractContextManager[Mapping[str, str]]:
        """Gives the variables that lead to it. An isolated case brings a listener from its own network."""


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
