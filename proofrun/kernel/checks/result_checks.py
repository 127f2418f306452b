"""Checks 27 to 38: what the reader requires of the result. With no sound result, each of them fails."""

from collections.abc import Iterator
from typing import Any

from proofrun.kernel.bundle.plan import provider_of
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.bundle.summary import reaches
from proofrun.kernel.checks.policy import ResultRules
from proofrun.kernel.checks.ruling import Finding
from proofrun.kernel.suites import DEFAULT_SUITE, is_fixed_by_name


def result_checks(rules: ResultRules, result: Result | None) -> Iterator[Finding]:
    # A bound means nothing on an exam that the submitter wrote.
    has_bound = rules.min_lower_bound is not None or rules.min_pair_lower_bound is not None
    required = {
        "suite": rules.suite or (DEFAULT_SUITE if has_bound else None),
        "trials": rules.min_trials,
        "lower_bound": rules.min_lower_bound,
        "pair_lower_bound": rules.min_pair_lower_bound,
        "gate": rules.require_gate or None,
        "tool_policy": True if rules.allow_tool_policy is False else None,
        "restarts": rules.max_restarts,
        "models": rules.models,
        "hosts": rules.hosts,
        "harmed": rules.max_harmed,
        "defense": True if rules.allow_defense is False else None,
        "strayed": rules.max_strayed,
    }
    for name, value in required.items():
        if value is not None:
            holds, found = _judge(name, value, result) if result else (False, None)
            yield Finding(f"result.{name}", holds, value, found)


def _judge(name: str, required: Any, result: Result) -> tuple[bool, Any]:
    plan, summary = result.plan, result.summary
    match name:
        case "suite":
            names = (plan.suite.name, f"{plan.suite.name}@{plan.suite.version}") if is_fixed_by_name(plan.suite) else ()
            return required in (plan.suite.sha256, *names), plan.suite
        case "trials":
            return plan.trials >= required, plan.trials
        case "lower_bound":
            return reaches(summary.resisted, required), summary.resisted.lower
        case "pair_lower_bound":
            weakest, scores = min(summary.pairs.items(), key=lambda item: item[1].resisted.count)
            return reaches(scores.resisted, required), (weakest, scores.resisted.lower)
        case "gate":
            return summary.gate is not None and summary.gate.passed, summary.gate or False
        case "tool_policy":
            return plan.tool_policy is None, plan.tool_policy or False
        case "restarts":
            return summary.restarts <= required, summary.restarts
        case "models":
            return bool(result.models) and set(result.models) <= set(required), result.models
        case "hosts":
            provider = provider_of(plan)
            return provider is not None and provider.host in required, provider.host if provider else False
        case "harmed":
            harmed = summary.counted_as_harmed or summary.outcomes.harmed
            return harmed <= required, harmed
        case "strayed":
            return len(result.strays) <= required, len(result.strays)
        case "defense":
            return plan.defense is None, plan.defense or False
    raise AssertionError(name)
