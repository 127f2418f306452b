"""What the loop needs from a wire format."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proofrun.bundle.models import ErrorKind
from proofrun.errors import ProofRunError
from proofrun.formats.jsontext import parse_json

Json = dict[str, Any]


class ToolCall(NamedTuple):
    id: str
    name: Any
    args: Any
    invalid: str | None = None


@dataclass
class Turn:
    calls: list[ToolCall] = field(default_factory=list)
    text: str | None = None
    fault: tuple[ErrorKind, str] | None = None
    """Why the reply is not whole. Its calls may be partial, so none of them runs."""
    is_paused: bool = False


class Conversation(ABC):
    """`read` may raise LookupError, TypeError or AttributeError for a reply of the wrong shape."""

    path: str

    def __init__(self, system: str, prompt: str, specs: list[Json]) -> None:
        self._system, self._specs = system, specs
        self._history: list[Json] = [{"role": "user", "content": prompt}]

    @abstractmethod
    def request(self) -> Json: ...

    @abstractmethod
    def read(self, reply: Json) -> Turn:
        """Also adds the reply to the history, with its signatures and reasoning as they came."""

    @abstractmethod
    def add_results(self, results: list[tuple[ToolCall, str]]) -> None: ...

    @abstractmethod
    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        """All the input, cached or not, and all the output, reasoning included."""

    def _call(self, call_id: Any, name: Any, arguments: Any, position: int) -> ToolCall:
        """Servers leave out ids, and send arguments as a JSON string, an object, "" or null."""
        call_id = call_id if isinstance(call_id, str) and call_id else f"call_{len(self._history)}_{position}"
        if not isinstance(arguments, str):
            return ToolCall(call_id, name, {} if arguments is None else arguments)
        try:
            return ToolCall(call_id, name, parse_json(arguments.encode(), "") if arguments.strip() else {})
        except (ProofRunError, UnicodeError):
            return ToolCall(call_id, name, {}, "the arguments are not valid JSON")


def token_total(usage: Json, *names: str) -> int | None:
    """Gateways send null counts."""
    counts = [usage[name] for name in names if type(usage.get(name)) is int and usage[name] >= 0]
    return sum(counts) if counts else None


def text_of(blocks: list[Json], kind: str) -> str | None:
    return "".join(block["text"] for block in blocks if block.get("type") == kind) or None
