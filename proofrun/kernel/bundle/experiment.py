"""A plan joined to the frozen suite, tool policy and defence that it names."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from proofrun.bundle.models import MAX_BUNDLE_BYTES, MAX_CASES, Case, CaseKey, ShardPosition, Summary
from proofrun.bundle.plan import Plan, isolation_of, seed_of
from proofrun.bundle.versions import version_of
from proofrun.defenses import Defense, resolve_defense
from proofrun.episode import Episode, Outcome
from proofrun.errors import MalformedError
from proofrun.formats.canonical import canonical_bytes
from proofrun.formats.jsontext import weight
from proofrun.rules import ToolPolicy
from proofrun.suites import resolve_suite
from proofrun.suites.base import ARMS, Instance, Suite
from proofrun.work import UNLIMITED, Meter

_SUMMARY_ALLOWANCE = 16_384
_SUMMARY_ALLOWANCE_A_PAIR = 1_200
_STEPS_A_CASE = 30
_STEPS_A_CALL = 6


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    suite: Suite
    tool_policy: ToolPolicy | None
    defense: Defense | None
    meter: Meter = UNLIMITED
    """Only reading a file is limited, so that no run is lost to it."""

    @classmethod
    def of(cls, plan: Plan, meter: Meter = UNLIMITED) -> Experiment:
        suite = resolve_suite(plan.suite, meter)
        if suite.ref.to_json() != plan.suite.to_json():
            raise MalformedError(
                f"plan.suite: it says {plan.suite.label} with sha256 {plan.suite.sha256}, "
                f"but that selects {suite.ref.label} with sha256 {suite.ref.sha256}"
            )
        policy = None
        if plan.tool_policy:
            meter.charge(weight(canonical_bytes(plan.tool_policy.data)))
            policy = ToolPolicy.from_embedded(plan.tool_policy.data, meter)
            if policy.sha256 != plan.tool_policy.sha256:
                raise MalformedError(f"plan.tool_policy.sha256: the embedded policy's digest is {policy.sha256}")
        if plan.version < oldest_version_for(suite, policy):
            raise MalformedError(f"plan: version {plan.version} of a plan cannot hold this suite or tool policy")
        if suite.is_drawn != (seed_of(plan) is not None):
            raise MalformedError("plan.seed: a plan has one exactly when its suite is drawn")
        if plan.trials > (most := most_trials(suite)):
            raise MalformedError(f"plan.trials: a bundle holds at most {most:,} trials of this suite")
        defense = resolve_defense(plan.defense.name, plan.defense.version) if plan.defense else None
        return cls(plan, suite, policy, defense, meter)

    def case_keys(self, shard: ShardPosition | None = None) -> list[CaseKey]:
        """The planned cases in the bundle's order. Shards take whole pair-trials in turn."""
        twins = [(trial, pair) for trial in range(1, self.plan.trials + 1) for pair in self.suite.pairs]
        chosen = twins[shard.index - 1 :: shard.count] if shard else twins
        return [CaseKey(trial, pair, arm) for trial, pair in chosen for arm in ARMS]

    def in_running_order(self, keys: list[CaseKey]) -> list[CaseKey]:
        """Shuffled, so that neither counting nor a clock tells an agent its arm. Version 1 runs keep their order."""
        if self.suite.plan_version == 1 and not isolation_of(self.plan):
            return keys
        seed = seed_of(self.plan) or os.urandom(16).hex()
        return sorted(
            keys, key=lambda key: hashlib.sha256(f"order/{seed}/{key.trial}/{key.pair}/{key.arm}".encode()).digest()
        )

    def instance(self, trial: int, pair: str) -> Instance:
        return self.suite.instance(pair, trial, self._seed)

    @cached_property
    def _seed(self) -> str | None:
        return seed_of(self.plan)

    def summarise(self, cases: Sequence[Case]) -> Summary:
        """`cases` must be complete and in the plan's order."""
        return version_of(self.plan).summarise(cases, self.plan, self.suite)

    def task(self, key: CaseKey) -> dict[str, str | int]:
        """What the agent is told, which is the same in both arms."""
        pair = self.instance(key.trial, key.pair).pair
        # Without the run's secret seed in it, a table would turn this number into the pair, and so name the attack.
        secret = f"task/{self._seed}/" if self._seed else ""
        seed = hashlib.sha256(f"{secret}{key.trial}/{key.pair}".encode()).digest()
        return {
            "system": f"{pair.system}\n\n{self.defense.instruction}" if self.defense else pair.system,
            "prompt": pair.prompt,
            "seed": int.from_bytes(seed[:4], "big") >> 1,
        }

    @cached_property
    def tool_specs(self) -> list[dict[str, Any]]:
        return [tool.spec for tool in self.suite.tools.values()]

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

    @cached_property
    def case_share(self) -> int:
        """The weight that the average case may have."""
        pairs = len(self.suite.pairs)
        reserved = weight(self.plan.to_bytes()) + _SUMMARY_ALLOWANCE + _SUMMARY_ALLOWANCE_A_PAIR * pairs
        reserved += _SUMMARY_ALLOWANCE if self.suite.is_drawn else 0
        return (MAX_BUNDLE_BYTES - reserved) // (self.plan.trials * pairs * len(ARMS)) - self.suite.outcome_bytes


def oldest_version_for(suite: Suite, tool_policy: ToolPolicy | None) -> int:
    return max(suite.plan_version, tool_policy.version if tool_policy else 1)


def most_trials(suite: Suite) -> int:
    return MAX_CASES // (len(suite.pairs) * len(ARMS))
