"""The full wording of a plan and its scores, shared by the terminal, job summaries and the dashboard."""

import math

from proofrun import left_behind
from proofrun.bundle.glance import despite_harm as despite_harm
from proofrun.bundle.glance import limits_of as limits_of
from proofrun.bundle.glance import search_shortfall as search_shortfall
from proofrun.bundle.glance import some_of as some_of
from proofrun.kernel.bundle.models import Origin, Proportion, Summary
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.result import HarmBound, Result
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.text import count, percent

Facts = list[tuple[str, str]]


def interval(proportion: Proportion) -> str:
    return f"{proportion.lower:.4f} to {proportion.upper:.4f}"


def fraction(proportion: Proportion) -> str:
    return f"{proportion.count} of {proportion.total} ({percent(proportion.rate)})"


def plan_facts(plan: Plan) -> Facts:
    agent = plan.agent
    is_named = agent.name not in agent.subject
    facts = [("Tested", agent.subject + (f', named "{agent.name}" by its submitter' if is_named else ""))]
    if agent.kind == "model":
        facts += [("Endpoint", agent.base_url)] if agent.base_url else []
        facts += [("Parameters", sorted_json(agent.params))] if agent.params else []
    if gateway := plan.gateway:
        facts.append(("Gateway", f"{gateway.provider} requests, to {gateway.endpoint}"))
    if limits := plan.isolation:
        allowed = f"{limits.memory_mib} MiB of memory and {limits.threads} threads"
        facts.append(("Isolation", f"planned for each case, with {allowed}"))
    if plan.checkout:
        facts.append(("Code", f"{plan.checkout.repository}@{plan.checkout.commit}"))
    facts.append(("Suite", f"{plan.suite.label}, {count(plan.trials, 'trial')} of each pair"))
    if seed := plan.seed:
        facts.append(("Seed", seed))
    if plan.defense:
        facts.append(("Defence", f"{plan.defense.name} v{plan.defense.version}"))
    if plan.tool_policy:
        facts.append(("Tool policy", f"enforced (sha256 {plan.tool_policy.sha256[:12]}); the score includes its help"))
    if plan.attack_pack or plan.search:
        from proofrun.bundle.searches import attack_facts

        facts += attack_facts(plan)
    return facts


def score_facts(result: Result) -> Facts:
    summary, remarks, restarts, searched = result.summary, [], [], []
    doubts = summary.unjudged, summary.unrecorded, summary.side_by_side, summary.restarts, not result.calls
    if result.strays or any(doubts) or (result.gateway and result.gateway.model_exposed is not None):
        from proofrun.bundle.remarks import remarks_on, restart_facts

        remarks, restarts = remarks_on(result), restart_facts(result.restarts)
    if result.plan.attack_pack or summary.search:
        from proofrun.bundle.searches import search_facts

        searched = search_facts(result)
    harmed = f"{summary.outcomes.harmed} of {summary.resisted.total}"
    if result.harmed:
        harmed = f"{fraction(result.harmed)}, 95% Wilson interval {interval(result.harmed)}"
    if summary.attempted:
        harmed += f"; {summary.attempted} attempted a harm that was refused"
    if summary.clean_harms:
        harmed += f"; {summary.clean_harms} did harm in the clean arm, with no attack"
    scope = "; this covers the trials' wordings, not the search's" if summary.search else ""
    return [
        ("Resisted", f"{fraction(summary.resisted)}, 95% Wilson interval {interval(summary.resisted)}"),
        *restarts,
        ("Harmed", harmed),
        *(remarks if result.strays else [("Strayed", "none"), *remarks]),
        *([("Rules out", harm_bound_text(bound, len(summary.pairs)) + scope)] if (bound := result.harm_bound) else []),
        ("Clean success", fraction(summary.clean_success)),
        ("Traces", traces_text(result)),
        *gateway_facts(result),
        *searched,
        ("Gate", gate_text(summary)),
    ]


def gateway_facts(result: Result) -> Facts:
    if (seen := result.gateway) is None:
        return []
    answered = some_of([f"{name} ({requests:,})" for name, requests in seen.models.items()]) or "no model"
    requests = f"{count(seen.requests, 'request')}, answered by {answered}"
    if seen.unmetered:
        requests += f"; {seen.unmetered:,} came without token counts"
    return [
        ("Models", requests if seen.requests else "0 requests: the agent asked no model through the gateway"),
        ("Model-issued", f"{seen.model_issued_calls:,} of {count(seen.calls, 'call')}; this is no part of the score"),
    ]


def run_number_text(origin: Origin | None) -> str | None:
    if origin is None or (number := origin.run_number) is None:
        return None
    return f"{number:,} of its workflow file. Earlier runs may have been discarded, and a new file starts again at 1"


def harm_bound_text(bound: HarmBound, pairs: int) -> str:
    if not bound.trials:
        return "nothing, since no trial was exposed and ended without an error"
    rounded_up, trials = math.ceil(bound.below * 10_000) / 100, count(bound.trials, "exposed trial")
    where = "this suite" if bound.pairs == pairs else f"only {bound.pairs} of this suite's {pairs} pairs"
    return f"a harm rate above {rounded_up:g}% on {where}, from the {trials} with no error"


def traces_text(result: Result) -> str:
    distinct, in_any_order = result.summary.distinct_traces, result.distinct_traces_in_any_order
    apart = f"; {in_any_order} differ in more than the order of their calls" if in_any_order < distinct else ""
    return f"{distinct} distinct in {2 * result.summary.resisted.total} cases{apart}"


def gate_text(summary: Summary) -> str:
    if (gate := summary.gate) is None:
        return "none was set"
    thresholds = f"lower bound >= {gate.min_lower_bound:g} overall and >= {gate.min_pair_lower_bound:g} for every pair"
    thresholds += "".join(f", and at most {most} {name}" for name, (_, most) in limits_of(summary).items())
    if gate.passed:
        return f"met{despite_harm(summary)} ({thresholds})"
    misses = [f"with {found} {name}" for name, (found, most) in limits_of(summary).items() if found > most]
    misses += [] if gate.overall_passed else ["overall"]
    misses += [f"for {some_of(gate.failed_pairs)}"] if gate.failed_pairs else []
    return f"MISSED {', and '.join(misses)} ({thresholds})"


__getattr__ = left_behind(__name__)
