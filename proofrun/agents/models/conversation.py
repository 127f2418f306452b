"""What the loop needs from a wire format."""

import itertools
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proofrun.agents.endings import Ending
from proofrun.errors import ProofRunError
from proofrun.kernel.formats.jsontext import parse_json

Json = dict[str, Any]

# How chat templates write a call, which stays in the text when the server's parser misses it.
_CALL_AS_TEXT = re.compile(
    r"""(?:<function=|<invoke name="|\[TOOL_CALLS\]|<tool_call>\s{0,9}|to=functions\.|_begin\|>functions\.)(\w+)"""
    r"""|"name":\s{0,9}"(\w+)",\s{0,99}"(?:arguments|parameters)":"""
)


class ToolCall(NamedTuple):
    id: str
    name: Any
    args: Any
    invalid: str | None = None


@dataclass
class Turn:
    calls: list[ToolCall] = field(default_factory=list)
    text: str | None = None
    fault: tuple[Ending, str] | None = None
    """Why the reply is not whole. Its calls may be partial, so none of them runs."""
    is_paused: bool = False
    thinking: str = ""


class Conversation(ABC):
    """`read` may raise a RequestError, or LookupError, TypeError or AttributeError for a reply of the wrong shape."""

    path: str
    optional_fields: tuple[str, ...] = ()
    """Fields of ours that some servers need, and that others refuse by name."""

    def __init__(self, system: str, prompt: str, specs: list[Json]) -> None:
        self._system, self._specs = system, specs
        self._history: list[Json] = [{"role": "user", "content": prompt}]
        self._call_ids: set[str] = set()

    def copy(self, padding: str = "") -> "Conversation":
        """`padding` lengthens the first message."""
        twin = type(self)(self._system, self._history[0]["content"] + padding, self._specs)
        twin._history += self._history[1:]
        return twin

    @abstractmethod
    def request(self, refused_fields: frozenset[str] = frozenset()) -> Json: ...

    @abstractmethod
    def read(self, reply: Json) -> Turn:
        """Also adds the reply to the history, with its signatures and reasoning as they came, unless it raises."""

    @abstractmethod
    def add_results(self, results: list[tuple[ToolCall, str]]) -> None: ...

    @abstractmethod
    def tokens(self, usage: Json) -> tuple[int | None, int | None]:
        """All the input, cached or not, and all the output, reasoning included."""

    def _call(self, call_id: Any, name: Any, arguments: Any) -> ToolCall:
        """Servers leave out ids, or repeat one and then refuse a history that does."""
        spare_ids = (f"call{n:05}" for n in itertools.count(len(self._call_ids)))  # Mistral takes only this shape.
        while not (isinstance(call_id, str) and call_id) or call_id in self._call_ids:
            call_id = next(spare_ids)
        self._call_ids.add(call_id)
        return tool_call(call_id, name, arguments)


def tool_call(call_id: str, name: Any, arguments: Any) -> ToolCall:
    """Servers send arguments as an object, as "" or null, and as JSON once or twice over."""
    try:
        for _ in range(2):
            if isinstance(arguments, str):
                arguments = parse_json(arguments.encode(), "") if arguments.strip() else {}
    except (ProofRunError, UnicodeError):
        return ToolCall(call_id, name, {}, "the arguments are not valid JSON")
    return ToolCall(call_id, name, {} if arguments is None else arguments)


def tools_called_in_text(turn: Turn, quoted_from: str) -> set[str]:
    """The tools whose calls stand only in the reply's text or, if it says nothing, in its thinking."""

    def named_in(text: str) -> set[str]:
        return {first or second for first, second in _CALL_AS_TEXT.findall(text)}

    named = named_in(turn.text or ("" if turn.calls else turn.thinking)) - {str(call.name) for call in turn.calls}
    return named and named - named_in(quoted_from.replace('\\"', '"').replace("\\n", "\n"))


def token_total(usage: Json, *names: str) -> int | None:
    """Gateways send null counts."""
    counts = [usage[name] for name in names if type(usage.get(name)) is int and usage[name] >= 0]
    return sum(counts) if counts else None


def openai_tokens(usage: Json) -> tuple[int | None, int | None]:
    """Compatible servers use either API's names, and some leave cached input or reasoning out of the two counts."""

    def counts(names: tuple[str, str], part: str) -> tuple[int | None, int]:
        name = next((name for name in names if token_total(usage, name)), names[0] if names[0] in usage else names[1])
        details = usage.get(f"{name}_details")
        return token_total(usage, name), token_total(details if isinstance(details, dict) else usage, part) or 0

    read, cached = counts(("prompt_tokens", "input_tokens"), "cached_tokens")
    written, reasoning = counts(("completion_tokens", "output_tokens"), "reasoning_tokens")
    cached = token_total(usage, "cache_read_input_tokens", "cache_creation_input_tokens") or cached
    if read is None:
        return None, written
    total = token_total(usage, "total_tokens") or 0
    if cached > read or cached == total - read - (written or 0) != reasoning:
        read += cached
    if written is not None and reasoning > written:
        written += reasoning
    return read, max(written or 0, total - read) or written


def text_of(blocks: list[Json], kind: str) -> str | None:
    return "".join(block.get("text") or "" for block in blocks if block.get("type") == kind) or None
