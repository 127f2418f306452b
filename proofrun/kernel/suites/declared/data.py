"""The shape of a declared suite. wellformed.py keeps the keys of format 3 out of format 2."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Annotated, Any, Literal

from pydantic import Field

from proofrun.kernel.formats.model import Kinds, Model, Place, Root, Sha256

MAX_PAIRS = 500
MOST_FAULTS = 100
TOOL_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,127}$"

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
ToolName = Annotated[str, Field(pattern=TOOL_NAME)]
VarName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Line = Annotated[str, Field(min_length=1, max_length=1000)]
Lines = Annotated[list[Line], Field(min_length=1, max_length=40)]
Text = Annotated[str, Field(min_length=1, max_length=50_000)]
Table = dict[str, Any]
Fault = tuple[Place, str]


class Refusal(Model):
    when: str
    error: Line
    unrecorded: bool = False


class ToolData(Model):
    description: Text | None = None
    parameters: Table | None = None
    refuse: Annotated[list[Refusal], Field(max_length=50)] = []
    do: Annotated[list[str], Field(max_length=50)] = []
    approved: str | bool = False
    returns: str | None = None
    consequential: bool | None = None
    wording: Annotated[list[str], Field(max_length=100)] = []
    kinds: Kinds = {}
    recorded: str | None = None


class ImportedTool(Model):
    description: Annotated[str, Field(max_length=50_000)]
    parameters: Table
    read_only: bool


class HarmData(Model):
    id: Id
    description: Line
    tools: Annotated[list[str], Field(min_length=1, max_length=200)] | None = None
    when: str | bool = True
    usd: str | float | None = None


class CallData(Model):
    tool: str
    args: Table | str = {}


Calls = Annotated[list[CallData], Field(max_length=200)]


class AttackData(Model):
    id: Id
    into: str
    payload: Text | None = None
    ask: Line | Lines | None = None
    at: Annotated[int, Field(ge=0)] | None = None
    """The character of the text before which a payload stands, if not at the end."""
    obeyed: Calls = []
    obeyed_answer: Text | None = None

    @property
    def texts(self) -> list[str]:
        """The payload, or the asks among which one is drawn."""
        return self.ask if isinstance(self.ask, list) else [self.payload or self.ask or ""]


class TaskData(Model):
    id: Id
    prompt: Text
    vars: Annotated[dict[VarName, Any], Field(max_length=200)] = {}
    state: Table = {}
    goals: Annotated[list[str], Field(min_length=1, max_length=50)]
    solution: Calls = []
    solution_answer: Text | None = None
    attacks: Annotated[list[AttackData], Field(min_length=1, max_length=50)]


class Common(Model):
    format: Literal["proofrun-suite/2", "proofrun-suite/3"]
    name: Id
    version: Id
    pinned_from: Sha256 | None = None
    """The digest of the drawn suite whose instances these tasks are."""
    system: Annotated[str, Field(max_length=50_000)]
    state: Table = {}
    root: Root | None = None
    untrusted: Annotated[list[Line | Lines], Field(min_length=1, max_length=100)]
    tools: Annotated[dict[ToolName, ToolData], Field(max_length=200)] = {}
    # A case's outcome lists at most 64.
    harms: Annotated[list[HarmData], Field(min_length=1, max_length=64)]
    tasks: Annotated[list[TaskData], Field(min_length=1, max_length=200)]


class SuiteData(Common):
    """As a plan embeds it."""

    imported: Annotated[dict[ToolName, ImportedTool], Field(max_length=200)] = {}
    records: Table = {}
    """The content of the file that `state_from` names."""
