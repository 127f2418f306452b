"""What a recording says, whatever its format."""

from typing import Any, NamedTuple


class RecordedCall(NamedTuple):
    tool: str
    args: dict[str, Any]
    result: str | None
    """Exactly as the model was given it. None if it was not recorded."""
    failed: bool = False


class ToolDefinition(NamedTuple):
    description: str
    parameters: dict[str, Any] | None = None
    read_only: bool | None = None


class Run(NamedTuple):
    source: str
    """Its file, and its place there."""
    system: str
    user_turns: list[str]
    calls: list[RecordedCall]
    answer: str | None
    tools: dict[str, ToolDefinition]
    """Those that the recording defines, which may be none."""
