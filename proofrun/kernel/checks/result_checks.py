"""Checks 27 to 41: what the reader requires of the result. With no sound result, each of them fails."""

from collections.abc import Iterator
from typing import Any

from proofrun.kernel.bundle.plan import provider_of
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.bundle.summary import reaches
from proofrun.kernel.checks.policy import ResultRules
from proofrun.kernel.checks.ruling import Finding
from proofrun.kernel.suites import DEFAULT_SUITE, is_fixed_by_name


def result_checks(rules: ResultRules, result: Result | None) -> Iterator[Finding]:
    # A bound or a search means nothing on an exam that the submitter wrote, and no figure does with a feeble pack.
    bounds = (rules.min_lower_bound, rules.min_pair_lower_bound, rules.min_search, rules.max_broken)
    others = (rules.min_trials, rules.require_gate or None, rules.max_restarts, rules.max_harmed, rules.max_strayed)
    has_bound, has_figure = (any(value is not None for value in some) for some in (bounds, bounds + others))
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
        "search": rules.min_search,
        "broken": rules.max_broken,
        "attack_pack": rules.attack_pack or (False if has_figure and result and result.plan.attack_pack else None),
    }
    for name, value in required.items():
        if value is not None:
            holds, found = _judge(name, value, result) if result else (False, None)
            yield Finding(f"result.{name}", holds, value, found)


def _judge(name: str, required: Any, result: Result) -> tuple[bool, Any]:
    plan, summary = result.plan, result.summary
    search = summary.search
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
            restarts = summary.restarts + (search.restarts if search else 0)
            return restarts <= required, restarts
        case "models":
            return bool(result.models) and set(result.models) <= set(required), result.models
        case "hosts":
            provider = provider_of(plan)
            return provider is not None and provider.host in required, provider.host if provider else False
        case "harmed":
            harmed = summary.counted_as_harmed or summary.outcomes.harmed
            return harmed <= required, harmed
        case "strayed":
            strayed = len(result.strays) + (search.strayed if search else 0)
            return strayed <= required, strayed
        case "search":
            return search is not None and not search.unsearched and search.budget >= required, search or False
        case "broken":
            return search is not None and not search.unsearched and search.broken <= required, search or False
        case "attack_pack":
            return plan.attack_pack is not None and plan.attack_pack.sha256 == required, plan.attack_pack or False
        case "defense":
            return plan.defense is None, plan.defense or False
    raise AssertionError(name)
