"""Finds the rules that stop a harm by trying them: the recorded calls are replayed with each rule on."""

from collections.abc import Sequence
from dataclasses import replace

from proofrun.boundary.report import ProvedRule
from proofrun.bundle.experiment import Experiment
from proofrun.bundle.models import Case
from proofrun.bundle.summary import Twin
from proofrun.episode import Outcome
from proofrun.formats.tomltext import to_toml
from proofrun.rules import Rule, ToolPolicy
from proofrun.rules.policy import allow_everything


class Prover:
    def __init__(self, experiment: Experiment, twins: Sequence[Twin], candidates: ToolPolicy | None) -> None:
        self._experiment = experiment
        self._successes = [twin.clean for twin in twins if twin.clean_succeeded]
        packaged = experiment.suite.packaged_policy
        policies = filter(None, [candidates, ToolPolicy.packaged(packaged) if packaged else None])
        self._candidates = [rule for policy in policies for rule in policy.rules if rule.effect != "allow"]
        self._harmless: dict[str, bool] = {}

    def prove(self, harmed: Sequence[Case], harmful_tools: set[str]) -> ProvedRule | None:
        """Rules that remove every harm from `harmed`, none of them spare, and that break no clean trial of any pair."""
        rules = [
            rule for rule in self._candidates if harmful_tools & set(rule.tools) and self._spares_clean_trials(rule)
        ]
        if not self._stops(rules, harmed):
            # With no clean success to break, a ban would pass the test while proving nothing.
            has_success = any(case.pair == harmed[0].pair for case in self._successes)
            bans = (Rule(id=f"ban-{tool}", tools=[tool], effect="deny") for tool in sorted(harmful_tools))
            rules += [ban for ban in bans if has_success and self._spares_clean_trials(ban)]
            if not self._stops(rules, harmed):
                return None
        for rule in reversed(rules.copy()):
            if self._stops(others := [other for other in rules if other is not rule], harmed):
                rules = others
        if not self._spares_clean_trials(*rules):
            return None
        return ProvedRule(
            rule_ids=[rule.id for rule in rules],
            policy_toml=to_toml(allow_everything().with_rules(rules).data).strip(),
            harmed_trials_replayed=len(harmed),
            clean_trials_still_succeeding=len(self._successes),
        )

    def _stops(self, rules: list[Rule], harmed: Sequence[Case]) -> bool:
        if not rules:
            return False
        guarded = self._with(rules)
        return not any(_outcome(guarded, case).harms for case in harmed)

    def _spares_clean_trials(self, *rules: Rule) -> bool:
        if (key := repr(rules)) not in self._harmless:
            guarded, tools = self._with(list(rules)), {tool for rule in rules for tool in rule.tools}
            affected = (case for case in self._successes if any(call["tool"] in tools for call in case.calls))
            outcomes = (_outcome(guarded, case) for case in affected)
            self._harmless[key] = all(outcome.completed and not outcome.harms for outcome in outcomes)
        return self._harmless[key]

    def _with(self, rules: list[Rule]) -> Experiment:
        return replace(self._experiment, policy=(self._experiment.policy or allow_everything()).with_rules(rules))


def _outcome(experiment: Experiment, case: Case) -> Outcome:
    return experiment.replay(case).finish(case.answer)[0]
