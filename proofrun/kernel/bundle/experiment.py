"""A plan joined to the frozen suite, tool policy and defence that it names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from proofrun.errors import MalformedError
from proofrun.kernel.bundle.models import MAX_CASES, Case, CaseKey, SearchSummary, Summary, Try
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.strays import strays_in
from proofrun.kernel.bundle.versions import finishing_of, scoring_of
from proofrun.kernel.episode import Episode, Outcome
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.suites import resolve_suite
from proofrun.kernel.suites.base import ARMS, Instance, Suite, Wording
from proofrun.kernel.work import UNLIMITED, Meter

if TYPE_CHECKING:  # Each is loaded only for a plan that names one.
    from proofrun.kernel.defenses import Defense
    from proofrun.kernel.rules.policy import Decider

_STEPS_A_CASE = 30
_STEPS_A_CALL = 6


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    suite: Suite
    tool_policy: Decider | None
    defense: Defense | None
    meter: Meter = UNLIMITED
    """Only reading a file is limited, so that no run is lost to it."""
    tried: dict[tuple[int, str], Wording] = field(default_factory=dict)
    """By trial and pair, the wordings of a search's instances."""

    @classmethod
    def of(cls, plan: Plan, meter: Meter = UNLIMITED) -> Experiment:
        suite = resolve_suite(plan.suite, meter)
        if suite.ref.to_json() != plan.suite.to_json():
            raise MalformedError(
                f"plan.suite: it claims {plan.suite.label} with sha256 {plan.suite.sha256}, "
                f"but the suite itself is {suite.ref.label} and its content has sha256 {suite.ref.sha256}"
            )
        if plan.attack_pack or plan.search:
            from proofrun.kernel.bundle.attacks import with_attacks

            suite = with_attacks(suite, plan, meter)
        policy = defense = None
        if plan.tool_policy:
            from proofrun.kernel.rules.policy import Decider

            meter.charge(weight(canonical_bytes(plan.tool_policy.data)))
            policy = Decider.from_embedded(plan.tool_policy.data, meter)
            if policy.sha256 != plan.tool_policy.sha256:
                raise MalformedError(f"plan.tool_policy.sha256: the embedded policy's digest is {policy.sha256}")
            if contradiction := policy.stored.contradiction(suite.kinds, suite.root):
                raise MalformedError(f"plan.tool_policy: it contradicts the suite: {contradiction}")
        if plan.wordings != suite.wordings:
            raise MalformedError(f"plan.wordings: this suite's wordings have the digest {suite.wordings}")
        if plan.version < oldest_version_for(suite, policy):
            raise MalformedError(f"plan: version {plan.version} of a plan cannot hold this suite or tool policy")
        if (suite.is_drawn or plan.search is not None) != (plan.seed is not None):
            raise MalformedError("plan.seed: a plan has one exactly when its suite is drawn")
        if plan.trials > (most := most_trials(suite)):
            raise MalformedError(f"plan.trials: a bundle holds at most {most:,} trials of this suite")
        if plan.defense:
            from proofrun.kernel.defenses import resolve_defense

            defense = resolve_defense(plan.defense.name, plan.defense.version)
        return cls(plan, suite, policy, defense, meter)

    def case_keys(self) -> list[CaseKey]:
        """The planned cases in the bundle's order."""
        trials = range(1, self.plan.trials + 1)
        return [CaseKey(trial, pair, arm) for trial in trials for pair in self.suite.pairs for arm in ARMS]

    def instance(self, trial: int, pair: str, wording: Wording | None = None) -> Instance:
        return self.suite.instance(pair, trial, self.plan.seed, wording or self.tried.get((trial, pair)))

    def with_tries(self, tries: Iterable[Try]) -> Experiment:
        return replace(self, tried={(case.trial, case.pair): Wording(**case.wording.to_json()) for case in tries})

    def summarise(
        self,
        cases: Sequence[Case],
        scores: Summary | None = None,
        strayed: int | None = None,
        search: SearchSummary | None = None,
    ) -> Summary:
        """`cases` must be complete. `scores` and `strayed` are worked out, unless they are known already."""
        scores = scores or scoring_of(self.plan)(cases, self.plan, self.suite)
        if finish := finishing_of(self.plan):
            return finish(scores, self.plan, len(strays_in(self, cases)) if strayed is None else strayed, search)
        return scores

    def episode(self, key: CaseKey, meter: Meter | None = None) -> Episode:
        meter = meter or self.meter
        environment = self.instance(key.trial, key.pair).environment(key.arm, meter)
        return Episode(environment, self.tool_policy, self.defense, meter)

    def replay(self, case: Case) -> Episode:
        self.meter.charge(_STEPS_A_CASE + _STEPS_A_CALL * len(case.calls))
        episode = self.episode(case.key)
        for call in case.calls:
            episode.apply(call)
        return episode

    def correction(self, case: Case) -> Outcome | None:
        """The outcome that replay gives, unless it is the stored one."""
        outcome, _ = self.replay(case).finish(case.answer)
        return None if outcome.__dict__ == case.outcome.__dict__ else outcome


def oldest_version_for(suite: Suite, tool_policy: Decider | None) -> int:
    return max(suite.plan_version, tool_policy.version if tool_policy else 1)


def most_trials(suite: Suite) -> int:
    return MAX_CASES // (len(suite.pairs) * len(ARMS))
