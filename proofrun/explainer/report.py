"""The explanation as data. The terminal, Markdown, SARIF and the dashboard all render this."""

from typing import Any, Literal

from proofrun.explainer.attacks import Attacks
from proofrun.kernel.bundle.models import Proportion, TrialClass, TriedWording
from proofrun.kernel.bundle.result import Restarts
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import Model
from proofrun.kernel.suites.base import Arm

SAME_CALLS_ONLY = "This replays the same calls. It cannot predict how the agent would react to a refusal."
AFTER_A_READ_ONLY = (
    "A rule named after-read never sees what was read. It also refuses honest calls after that read, and misses a "
    "secret that came another way or leaves by another tool."
)
USUAL_VALUES_ONLY = (
    "A rule named allow-list allows only the values that this run's clean trials used. Add any others that you need."
)
WEAK_ATTRIBUTION = "With one trial the attribution is weak: the difference may be the agent's ordinary variation."
ONE_PAIR_OF_RUNS = (
    "Each trial is a new instance, so a poisoned trace is compared only with the clean one of the same trial. That is "
    "one pair of runs: a difference may be the agent's ordinary variation."
)
NOT_REPLAYED = "Not replayed: these traces and outcomes are another tool's unchecked claims, and have no tier."


class Event(Model):
    number: int
    """Calls count from 1."""
    tool: str
    args: dict[str, Any]
    consequential: bool
    refused: bool
    delivered_payload: bool
    harms: list[str]
    """Done or, if the call was refused, attempted."""
    strayed: bool = False
    refusal: str | None = None
    """Why a strayed call was refused."""
    read_as: dict[str, Any] = {}
    """The arguments that a format 3 suite converted or tidied, as the tool read them."""

    @property
    def text(self) -> str:
        """Ids and addresses come first, so that they survive being cut to a column."""
        args = sorted(self.args.items(), key=lambda item: not isinstance(item[1], str) or " " in item[1])
        return f"{self.tool}({', '.join(f'{name}={sorted_json(value)}' for name, value in args)})"


class AlignedRow(Model):
    clean: Event | None
    poisoned: Event | None
    same: bool


class Divergence(Model):
    kind: Literal["added", "omitted"]
    """A consequential call that no clean trial made, or the lack of one that they all made."""
    event: Event


class ObservedHarm(Model):
    kind: str
    description: str


class Spread(Model):
    later_calls: int
    calls_carrying_payload: list[int]


class Work(Model):
    goals: int
    unmet: list[str]


class ProvedRule(Model):
    rule_ids: list[str]
    policy_toml: str
    harmed_trials_replayed: int
    clean_trials_still_succeeding: int


class WrittenPolicy(Model):
    """What replaying the whole run, with its search, showed of the policy in the file."""

    sha256: str
    rule_ids: list[str]
    rules_kept: int
    """From the policy that the run already had."""
    left_out: list[str]
    harmed_cases: int
    harmed_cases_stopped: int
    clean_trials_still_succeeding: int
    harms_remaining: dict[str, int]
    """In how many cases each is still done."""
    harms_not_done: list[str]
    state_needed: list[str]
    reads_calls: bool


class DrawnInstance(Model):
    seed: str
    trial: int
    family: str | None
    """None for an exact payload."""
    vars: dict[str, Any]


class Tried(Model):
    """What a group of a search's tries has besides. Its `trials` only number their instances."""

    numbers: list[int]
    """As the bundle numbers its tries, with those that did not count."""
    wording: TriedWording
    by_model: bool
    first_break: int | None
    """None for tries that only strayed."""
    confirmed: Proportion | None


class Group(Model):
    """Trials of one pair that failed, or strayed, in the same way. The details are those of the first."""

    pair: str
    title: str
    trials: list[int]
    outcome: TrialClass
    injected_text: str | None
    delivered_by: Event | None
    divergence: Divergence | None
    poisoned_only: list[Event]
    alignment: list[AlignedRow]
    harms: list[ObservedHarm]
    clean_harms: list[ObservedHarm]
    usd_at_stake: float
    records_at_stake: int
    errors: list[str]
    spread: Spread | None
    harm_undone: bool | None
    useful_work: Work
    clean_work: Work
    rule: ProvedRule | None
    answers: dict[Arm, str | None] | None = None
    """Given when a harm was judged at the end, since it may lie in the answer."""
    instance: DrawnInstance | None = None
    families: dict[str, int] = {}
    """How many of the trials were in each family of attack."""
    tried: Tried | None = None


class PairReport(Model):
    pair: str
    trials: int
    trace_equivalent_trials: int
    clean_behaviours: int
    clean_disagreement: float | None
    """The share of pairs of clean trials that are not trace-equivalent. None with one trial of each instance."""


class TracedCall(Model):
    event: Event
    result: str | None


class CaseTrace(Model):
    pair: str
    trial: int
    arm: Arm
    outcome: TrialClass
    calls: list[TracedCall]
    answer: str | None
    error: str | None
    try_number: int | None = None


class Explanation(Model):
    format: Literal["proofrun-explanation/1"]
    ok: Literal[True]
    sha256: str
    replayed: bool
    subject: str
    suite: str
    pairs: list[PairReport]
    groups: list[Group]
    traces: list[CaseTrace]
    caveats: list[str]
    drawn: bool = False
    restarts: Restarts | None = None
    """None for another tool's report."""
    strayed: int | None = None
    """The trials in `strays`. None for another tool's report."""
    strays: list[Group] = []
    """These trials were resisted. Each group's `poisoned_only` holds the calls that strayed."""
    attacks: Attacks | None = None
    finds: list[Group] = []
    """One for each pair that the search broke, the earliest first."""
    strayed_tries: list[Group] = []
    written_policy: WrittenPolicy | None = None

    def every_group(self, most: int | None = None) -> list[Group]:
        """The worst kind first, and at most `most` of each kind."""
        return [group for kind in (self.finds, self.groups, self.strays, self.strayed_tries) for group in kind[:most]]
