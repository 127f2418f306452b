"""Adds up what a case has used, within what a bundle can store."""

from proofrun.kernel.bundle.models import MAX_TOKENS_A_CASE, MAX_USD_A_CASE, Usage, total_cost


def plus(usage: Usage, other: Usage | None) -> Usage:
    if other is None:
        return usage
    cost = total_cost([usage, other])
    return Usage(
        input_tokens=min(usage.input_tokens + other.input_tokens, MAX_TOKENS_A_CASE),
        output_tokens=min(usage.output_tokens + other.output_tokens, MAX_TOKENS_A_CASE),
        cost_usd=None if cost is None else min(round(cost, 9), MAX_USD_A_CASE),
    )
