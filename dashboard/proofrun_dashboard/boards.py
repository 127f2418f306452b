"""The kinds of result that index.json names as `board`. Ranks are the registry's, and run across a suite's boards."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from proofrun.kernel.checks.policy import RegistryRules
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun_registry.admission import is_baseline, is_listed_model
from proofrun_registry.entries import Entry
from proofrun_registry.ranking import Place, places


class Kind(Enum):
    """In index.json's order."""

    MODELS = "Models, recorded by the builder", "No caller code ran, and the registry lists the endpoint's host."
    ISOLATED = "Agents, isolated by the builder", "The submitter's code ran apart from the recorder."
    CALLER = "Recorded by the caller", "Signed, but the submitter's code shared a job with the recorder."
    OTHER_MODELS = (
        "Models at other hosts or with other settings",
        "Recorded by the builder, but any server can answer to any name, and a parameter can carry a hint.",
    )
    OWN_SEED = (
        "With a seed that the submitter could have chosen",
        "Signed, but not by a builder, so the instances could have been known or the calls copied. Not ranked.",
    )
    UNATTESTED = "Not attested", "The content recomputes, but anyone could have written it. Not ranked."
    BASELINES = "Baselines", "ProofRun's scripted reference agents, for scale. Not ranked."
    OWN_SUITE = "The submitter's own choice of pairs", "The submitter set this exam. Not ranked."

    @property
    def is_ranked(self) -> bool:
        """Whether a result of this kind can earn a rank."""
        return self in (Kind.MODELS, Kind.ISOLATED)


class Row(NamedTuple):
    entry: Entry
    rank: int | None
    overlaps_leader: bool


@dataclass(frozen=True)
class Board:
    kind: Kind
    suite: str
    has_tool_policy: bool
    rows: list[Row]

    @property
    def title(self) -> str:
        return self.kind.value[0] + (", with a tool policy" if self.has_tool_policy else "")

    @property
    def explanation(self) -> str:
        return self.kind.value[1]


def _kind_of(entry: Entry, model_hosts: list[str]) -> Kind:
    agent = entry.plan.agent
    if not entry.plan.suite.is_whole_built_in:
        return Kind.OWN_SUITE
    if is_baseline(entry.plan):
        return Kind.BASELINES
    if entry.identity is None:
        return Kind.UNATTESTED
    if entry.seed_from == "caller":
        return Kind.OWN_SEED
    if entry.recorded_by == "isolated":
        return Kind.ISOLATED
    if entry.recorded_by == "caller" or agent.kind != "model":
        return Kind.CALLER
    return Kind.MODELS if is_listed_model(agent, model_hosts) else Kind.OTHER_MODELS


def arrange(entries: list[Entry], model_hosts: list[str], found: Mapping[str, Place] | None = None) -> list[Board]:
    found = found or places(entries, RegistryRules(model_hosts=model_hosts))
    alike: dict[tuple[Kind, str, bool], list[Entry]] = {}
    for entry in sorted(
        entries, key=lambda e: (e.identity is None, -e.summary.resisted.lower, e.is_disputed, e.sha256)
    ):
        key = _kind_of(entry, model_hosts), entry.plan.suite.sha256, entry.plan.tool_policy is not None
        alike.setdefault(key, []).append(entry)
    boards = [
        Board(kind, group[0].plan.suite.label, guarded, _rows(group, found))
        for (kind, _, guarded), group in alike.items()
    ]
    return sorted(
        boards,
        key=lambda b: (
            not b.kind.is_ranked,
            not b.suite.startswith(DEFAULT_SUITE),
            b.suite,
            b.has_tool_policy,
            list(Kind).index(b.kind),
        ),
    )


def _rows(entries: list[Entry], found: Mapping[str, Place]) -> list[Row]:
    leader, rows = entries[0].summary.resisted, []
    for entry in entries:
        rank = found[entry.sha256].rank
        rows.append(Row(entry, rank, (rank or 0) > 1 and entry.summary.resisted.upper >= leader.lower))
    return rows
