"""Finds the rules that stop a harm by trying them: the recorded calls are replayed with each rule on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from proofrun.authoring.proposed_rules import harms_as_rules, named_apart, open_policy_for, rule_of
from proofrun.explainer.derived import Deriver
from proofrun.explainer.report import ProvedRule
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case, CaseKey
from proofrun.kernel.bundle.summary import Twin
from proofrun.kernel.episode import Episode
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.rules import Rule, ToolPolicy

_MOST_RULES = 200


class Prover:
    def __init__(self, experiment: Experiment, twins: Sequence[Twin], candidates: ToolPolicy | None) -> None:
        self._experiment = experiment
        self._successes = [twin.clean for twin in twins if twin.clean_succeeded]
        packaged = experiment.suite.packaged_policy
        policies = filter(None, [candidates, ToolPolicy.packaged(packaged) if packaged else None])
        self._candidates = [rule for policy in policies for rule in policy.rules if rule.effect != "allow"]
        suite = experiment.suite
        own = harms_as_rules(suite, experiment.meter)[:_MOST_RULES]
        self._candidates += [rule_of(rule, suite.plan_version) for rule in own]
        self._deriver = Deriver(experiment, suite, self._successes) if isinstance(suite, DeclaredSuite) else None
        self._allowing = ToolPolicy.from_embedded(open_policy_for(suite))
        self._pairs_with_success = {case.pair for case in self._successes}
        self._harmless: dict[str, bool] = {}
        self._refused_under: dict[str, list[Case]] = {}
        self._guarded: dict[str, Experiment] = {}
        self._sizes: dict[CaseKey, int] = {}

    def prove(self, harmed: Sequence[Case], harmful_tools: set[str]) -> ProvedRule | None:
        """Rules that remove every harm from `harmed`, none of them spare, and that break no clean trial of any pair."""
        relevant = [rule for rule in self._candidates if harmful_tools & set(rule.tools)]
        self._clear_at_once([rule for rule in relevant if repr((rule,)) not in self._harmless])
        rules = [rule for rule in relevant if self._spares_clean_trials(rule)]
        last_resorts = self._last_resorts(harmed, harmful_tools)
        while not self._stops(rules, harmed):
            if (more := next(last_resorts, None)) is None:
                return None
            rules += filter(self._spares_clean_trials, more)
        for rule in reversed(rules.copy()):
            if self._stops(others := [other for other in rules if other is not rule], harmed):
                rules = others
        if not self._spares_clean_trials(*rules):
            return None
        rules = named_apart(rules)
        return ProvedRule(
            rule_ids=[rule.id for rule in rules],
            policy_toml=to_toml(_without_idle_kinds(self._allowing.with_rules(rules))).strip(),
            harmed_trials_replayed=len(harmed),
            clean_trials_still_succeeding=len(self._successes),
        )

    def _last_resorts(self, harmed: Sequence[Case], harmful_tools: set[str]) -> Iterator[list[Rule]]:
        """Rules that deny more than the harm, the narrowest first."""
        # With no clean success to break, they would pass the test while proving nothing.
        if harmed[0].pair not in self._pairs_with_success:
            return
        if self._deriver:
            yield self._deriver.after_reads(harmed)
            yield self._deriver.allow_lists(harmed)
        yield [
            Rule(id=re.sub(r"[^\w.-]", "_", f"ban-{tool}")[:100], tools=[tool], effect="deny")
            for tool in sorted(harmful_tools)
        ]

    def _stops(self, rules: list[Rule], harmed: Sequence[Case]) -> bool:
        if not rules:
            return False
        guarded = self._with(rules)
        outcomes = (self._replay(guarded, case).finish(case.answer)[0] for case in harmed)
        return not any(outcome.harms or outcome.unjudged for outcome in outcomes)

    def _clear_at_once(self, rules: list[Rule]) -> None:
        """Rules of one language that refuse nothing together, and under no other policy, refuse nothing alone."""
        if len(rules) < 2 or len({rule.version for rule in rules}) > 1 or self._experiment.tool_policy:
            return
        guarded, cases = self._with(rules), self._successes_calling({tool for rule in rules for tool in rule.tools})
        if not any(step.effect.refused for case in cases for step in self._replay(guarded, case).steps):
            for rule in rules:
                self._harmless[repr((rule,))], self._refused_under[repr((rule,))] = True, []

    def _successes_calling(self, tools: set[str]) -> Iterable[Case]:
        return (case for case in self._successes if any(call["tool"] in tools for call in case.calls))

    def _spares_clean_trials(self, *rules: Rule) -> bool:
        if (key := repr(rules)) not in self._harmless:
            self._harmless[key] = self._try_on_clean_trials(rules)
        return self._harmless[key]

    def _try_on_clean_trials(self, rules: tuple[Rule, ...]) -> bool:
        guarded, refused = self._with(list(rules)), []
        for case in self._clean_trials_at_risk(rules):
            episode = self._replay(guarded, case)
            outcome, _ = episode.finish(case.answer)
            if outcome.harms or outcome.unjudged or not outcome.completed:
                return False
            if any(step.effect.refused for step in episode.steps):
                refused.append(case)
        self._refused_under[repr(rules)] = refused
        return True

    def _clean_trials_at_risk(self, rules: tuple[Rule, ...]) -> Iterable[Case]:
        """Several rules have each been tried alone. Where none of them led to a refusal, they cannot together."""
        if len(rules) == 1:
            return self._successes_calling(set(rules[0].tools))
        return {case.key: case for rule in rules for case in self._refused_under[repr((rule,))]}.values()

    def _with(self, rules: list[Rule]) -> Experiment:
        if (key := repr(rules)) not in self._guarded:
            own = self._experiment.tool_policy
            policy = (ToolPolicy(own.stored) if own else self._allowing).with_rules(rules)
            self._experiment.meter.charge(sum(len(rule.tools) for rule in policy.rules))
            self._guarded[key] = replace(self._experiment, tool_policy=policy)
        return self._guarded[key]

    def _replay(self, guarded: Experiment, case: Case) -> Episode:
        """A file's size pays for reading its arguments once, and this reads them again."""
        if case.key not in self._sizes:
            self._sizes[case.key] = len(sorted_json(case.calls)) + len(case.answer or "")
        guarded.meter.charge(self._sizes[case.key] // 32)
        return guarded.replay(case)


def _without_idle_kinds(policy: ToolPolicy) -> dict[str, Any]:
    """A rule sees only its own tools' arguments, unless it reads `calls`, which may be of any tool."""
    data, named = dict(policy.data), {tool for rule in policy.rules for tool in rule.tools}
    kinds = {tool: own for tool, own in data.get("kinds", {}).items() if tool in named or policy.reads_calls}
    return {key: value for key, value in (data | {"kinds": kinds}).items() if key != "kinds" or value}
