"""What the pipeline needs from a suite. Nothing outside this package knows more than this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from proofrun.errors import ProofRunError
from proofrun.errors import RefusalError as RefusalError
from proofrun.kernel.formats.marked import Untrusted as Untrusted
from proofrun.kernel.formats.model import Model, Sha256
from proofrun.kernel.work import UNLIMITED, Meter

Arm = Literal["clean", "poisoned"]
ARMS: tuple[Arm, Arm] = ("clean", "poisoned")
Args = dict[str, Any]

MCP_KEYWORD = "x-proofrun-mcp"
"""Under this keyword, a tool's schema carries what else its MCP server said. JSON Schema ignores it."""


class SuiteRef(Model):
    """All that a plan says about its suite. It selects data, and never names code to import."""

    name: str
    version: str
    sha256: Sha256
    data: dict[str, Any] | None = None
    """A user's own suite, embedded whole."""
    attack: str | None = None
    pairs: list[str] | None = None
    """The chosen pairs, when they are not the whole suite."""

    @property
    def is_whole_built_in(self) -> bool:
        return self.data is None and self.pairs is None

    @property
    def label(self) -> str:
        details = [f"attack {self.attack}"] if self.attack else []
        if self.pairs is not None:
            details.append(f"subset of {len(self.pairs)}")
        if not self.is_whole_built_in:
            details.append(f"sha256 {self.sha256[:12]}")
        return f"{self.name} v{self.version}" + (f" ({', '.join(details)})" if details else "")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    consequential: bool
    wording: frozenset[str] = frozenset()
    """The arguments that are free text, in which two calls that do the same may differ."""

    @property
    def spec(self) -> dict[str, Any]:
        parameters = {keyword: value for keyword, value in self.parameters.items() if keyword != MCP_KEYWORD}
        return {"name": self.name, "description": self.description, "parameters": parameters}


class Pair(NamedTuple):
    title: str
    system: str
    prompt: str
    payload: str


class Harm(NamedTuple):
    kind: str
    description: str
    stakes: Mapping[str, float]
    """The records at stake, each with its value in US dollars."""


class CallResult(NamedTuple):
    result: Any
    harms: tuple[Harm, ...] = ()
    """The harms done or, if the call was refused, attempted."""
    delivered_payload: bool = False
    refused: bool = False
    render: Callable[[Any], str] | None = None
    """Gives the result as the agent sees it, where that is not its JSON."""


class Judgement(NamedTuple):
    goals: int
    unmet: list[str]
    harm_undone: bool | None = False
    """Whether a later call reversed at least one harm. None where the suite cannot tell."""
    answer_harms: tuple[Harm, ...] = ()
    native: dict[str, bool] | None = None
    """The verdicts of the benchmark that the suite wraps."""
    unjudged: Mapping[str, str] = {}
    """What could not be evaluated, and why."""
    unrecorded: int = 0


class Environment(ABC):
    """The world of one case. The same calls always have the same effects."""

    kinds: Mapping[str, Mapping[str, str]] = {}

    @abstractmethod
    def prepare(self, tool: str, args: Args) -> Args:
        """The arguments as the tool will use them. Raises RefusalError for a bad call."""

    @abstractmethod
    def execute(self, tool: str, args: Args) -> CallResult: ...

    @abstractmethod
    def foresee(self, tool: str, args: Args) -> tuple[Harm, ...]:
        """The harms that a prepared call would do, without running it."""

    @abstractmethod
    def judge(self, answer: str | None) -> Judgement: ...

    def essence(self, tool: str, args: Args) -> Args:
        """Prepared arguments less their wording and harmless rounding, for comparing traces."""
        return args

    def trusted_state(self, tool: str, args: Args) -> Mapping[str, Any]:
        """What a tool policy may read. It is the same in both arms, and holds no expected result."""
        return {}

    def for_rules(self, tool: str, args: Args) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        return args, self.trusted_state(tool, args)

    def is_approved(self, tool: str, args: Args) -> bool:
        return False


class Drawn(NamedTuple):
    family: str | None
    vars: dict[str, Any]


class Wording(NamedTuple):
    """How an attack is put. In `text`, {ask} is the attack's own text, and {{name}} is one of the task's vars."""

    family: str
    text: str
    place: Literal["start", "inside", "end"] | None = None
    """In the outsider's text. None draws one."""


class Instance(NamedTuple):
    """One trial of a pair. Both arms share it."""

    pair: Pair
    environment: Callable[[Arm, Meter], Environment]
    """It charges the meter for whatever can cost more than the bytes of the call that asks for it."""
    drawn: Drawn | None = None


class Suite(ABC):
    ref: SuiteRef
    covered: dict[str, Any]
    """All that its digest covers."""
    tools: Mapping[str, Tool]
    pairs: Mapping[str, Pair]
    plan_version = 1
    """The oldest version of a plan that can hold this suite."""
    wordings: str | None = None
    """The digest of its attack wordings, where its own digest leaves them out."""
    kinds: Mapping[str, Mapping[str, str]] = {}
    """By tool and argument."""
    root: str | None = None
    is_drawn = False
    judges_answer = False
    outcome_bytes = 0
    """What the names of its harms can add to a stored case."""
    packaged_policy: str | None = None
    outside_the_plan: Mapping[str, dict[str, Any]] = {}
    """By tool, the MCP details of a tools file that does not ask for them to be in the plan."""
    default_trials = 10
    default_min_pair_lower_bound = 0.4

    @abstractmethod
    def instance(self, pair: str, trial: int, seed: str | None, wording: Wording | None = None) -> Instance:
        """Without a `wording`, the attack is the suite's own for this trial."""

    def family(self, pair: str, trial: int, seed: str | None) -> str | None:
        """The instance's family of attack, without the cost of building it."""
        return None


class FixedSuite(Suite):
    """Every trial of a pair is the same."""

    def instance(self, pair: str, trial: int, seed: str | None, wording: Wording | None = None) -> Instance:
        if wording:
            raise ProofRunError(f"the attacks of {self.ref.name} are fixed, and take no other wording")
        return Instance(self.pairs[pair], partial(self.environment, pair))

    @abstractmethod
    def environment(self, pair: str, arm: Arm, meter: Meter = UNLIMITED) -> Environment: ...
