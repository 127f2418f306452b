"""The leaderboard's tables: one for each suite, with the ranked results first."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from proofrun.authoring.catalogue import BUILT_IN
from proofrun.kernel.bundle.models import Proportion
from proofrun.kernel.bundle.summary import proportion
from proofrun.kernel.checks.policy import RegistryRules
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites import is_fixed_by_name
from proofrun.kernel.suites.base import SuiteRef
from proofrun.text import shorten
from proofrun_dashboard.suite_pages import address_of, setting_of
from proofrun_registry.entries import Entry
from proofrun_registry.exams import ranked_search, ranked_trials
from proofrun_registry.ranking import Place, RankRange, attacks_met, has_packaged_policy, rank_ranges, score_of
from proofrun_registry.scoring import Score

_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Line:
    entry: Entry
    place: Place
    is_tied: bool = False
    rules: RegistryRules = field(default_factory=RegistryRules)
    ranks: RankRange | None = None

    @cached_property
    def score(self) -> Score:
        return score_of(self.entry, self.rules)

    @property
    def resisted(self) -> Proportion:
        return self.score.resisted

    @cached_property
    def harm(self) -> Proportion | None:
        """None when no trial met an attack, since 0% would then read as safety."""
        summary = self.entry.summary
        return proportion(summary.outcomes.harmed, summary.resisted.total) if attacks_met(self.entry) else None

    @cached_property
    def harm_when_met(self) -> Proportion | None:
        """It counts only trials that met an attack, so missing them earns nothing."""
        return self.harm and proportion(self.harm.count, attacks_met(self.entry))

    @property
    def harm_not_ruled_out(self) -> float:
        """What "least harm" sorts by."""
        return self.harm_when_met.upper if self.harm_when_met else 2

    @property
    def tested(self) -> list[str]:
        """What stands behind the submitter's name. Any server can answer to any name, so a host leads each model."""
        plan, models = self.entry.plan, self.entry.result.models
        agent, details = plan.agent, [plan.agent.subject]
        if gateway := plan.gateway:
            details.append(f"{gateway.host} serving {', '.join(models) or 'no model'}")
        if agent.kind == "model":
            renamed = [model for model in models if model != agent.model and not model.startswith("(")]
            details[0] += f", which answered as {', '.join(renamed)}" if renamed else ""
            details += [sorted_json(agent.params)] if agent.params else []
        return [shorten(detail, _LONGEST_DETAIL) for detail in details]

    @cached_property
    def aids(self) -> list[str]:
        """The help that its score includes."""
        plan = self.entry.plan
        aids = [f"defence: {plan.defense.name}"] if plan.defense else []
        if plan.tool_policy:
            aids.append("packaged tool policy" if has_packaged_policy(plan) else "own tool policy")
        return aids


@dataclass(frozen=True)
class Table:
    suite: SuiteRef
    ranked: list[Line]
    unranked: list[Line]
    trials: int | None
    """The count that a rank needs. None for a suite that is never ranked."""
    search: int | None = None
    """The tries a pair that a rank needs."""

    @property
    def lines(self) -> list[Line]:
        return self.ranked + self.unranked

    @property
    def has_ranges(self) -> bool:
        return any(line.ranks and line.ranks.best < line.ranks.worst for line in self.ranked)

    @property
    def anchor(self) -> str:
        return f"suite-{self.suite.sha256[:12]}"

    @property
    def page(self) -> str | None:
        return address_of(self.suite)

    @property
    def setting(self) -> str:
        return setting_of(self.suite)

    @property
    def is_drawn(self) -> bool:
        return self.lines[0].entry.plan.seed is not None


def tables_of(entries: Iterable[Entry], places: Mapping[str, Place], rules: RegistryRules) -> list[Table]:
    by_suite: dict[str, list[Entry]] = {}
    for entry in entries:
        by_suite.setdefault(entry.plan.suite.sha256, []).append(entry)
    return sorted((_table(rivals, places, rules) for rivals in by_suite.values()), key=_table_order)


def trials_for_a_rank(suite: SuiteRef, rules: RegistryRules) -> int | None:
    return ranked_trials(suite.name, rules, suite.version) if is_fixed_by_name(suite) else None


def _table(entries: list[Entry], places: Mapping[str, Place], rules: RegistryRules) -> Table:
    ranges = rank_ranges(entries, places, rules)
    sharing = Counter(ranks.best for ranks in ranges.values())
    lines = []
    for entry in entries:
        place = places[entry.sha256]
        lines.append(Line(entry, place, sharing[place.rank or 0] > 1, rules, ranges.get(entry.sha256)))
    lines.sort(key=_line_order)
    suite = entries[0].plan.suite
    return Table(
        suite,
        ranked=[line for line in lines if line.place.rank],
        unranked=[line for line in lines if not line.place.rank],
        trials=trials_for_a_rank(suite, rules),
        search=ranked_search(suite, rules),
    )


def _line_order(line: Line) -> tuple[object, ...]:
    """Among the unranked, the better evidence comes first, so that a file anyone could write never leads."""
    entry = line.entry
    evidence = not entry.is_from_builder, entry.identity is None
    return line.ranks or (), evidence, -line.resisted.lower, line.harm_not_ruled_out, entry.sha256


def _table_order(table: Table) -> tuple[object, ...]:
    suite, names, newest_first = table.suite, [name for name, _ in BUILT_IN], list(reversed(BUILT_IN))
    position = names.index(suite.name) if suite.name in names else len(names)
    age = newest_first.index(key) if (key := (suite.name, suite.version)) in BUILT_IN else 0
    return not table.ranked, table.trials is None, not table.is_drawn, position, age, suite.label, suite.sha256
