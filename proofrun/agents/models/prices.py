"""From token counts to a case's usage."""

from typing import Any, NamedTuple

from proofrun.agents.models.conversation import Json, token_total
from proofrun.kernel.bundle.models import MAX_TOKENS_A_CASE, MAX_USD_A_CASE, Usage
from proofrun.kernel.bundle.plan import Gateway, ModelAgent

# Writing to a cache costs this much more than plain input, as a share of its price.
_SURCHARGE = 0.25
_SURCHARGE_FOR_AN_HOUR = 1.0
_COUNTS_OF_A_STEP = ["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]


class CacheUse(NamedTuple):
    """Parts of a request's input tokens."""

    read: int = 0
    written: int = 0
    written_for_an_hour: int = 0
    """Part of `written`."""


def whole_usage(usage: Any) -> Json:
    """Anthropic counts compaction, advisers and declined attempts only in `iterations`, beside the reply's own."""
    if not isinstance(usage, dict):
        return {}
    steps = usage.get("iterations")
    if not isinstance(steps, list):
        return usage
    caches = [step.get("cache_creation") for step in steps if isinstance(step, dict)]
    for_an_hour = _larger_counts(usage.get("cache_creation"), caches, ["ephemeral_1h_input_tokens"])
    return usage | _larger_counts(usage, steps, _COUNTS_OF_A_STEP) | {"cache_creation": for_an_hour}


def _larger_counts(whole: Any, parts: list[Any], names: list[str]) -> Json:
    def total(tables: list[Any], name: str) -> int:
        return sum(token_total(table, name) or 0 for table in tables if isinstance(table, dict))

    return {name: count for name in names if (count := max(total([whole], name), total(parts, name)))}


def cache_use(usage: Json) -> CacheUse:
    """Compatible servers use any API's names."""

    def most(*names: str) -> int:
        counts = (token_total(part, name) or 0 for part in parts if isinstance(part, dict) for name in names)
        return min(max(counts), MAX_TOKENS_A_CASE)

    parts: list[Any] = [usage, *map(usage.get, ("prompt_tokens_details", "input_tokens_details", "cache_creation"))]
    for_an_hour = most("ephemeral_1h_input_tokens")
    written = max(most("cache_creation_input_tokens", "cache_write_tokens"), for_an_hour)
    return CacheUse(most("cache_read_input_tokens", "cached_tokens", "prompt_cache_hit_tokens"), written, for_an_hour)


def priced(
    provider: ModelAgent | Gateway,
    input_tokens: int | None,
    output_tokens: int | None,
    cache: CacheUse = CacheUse(),  # noqa: B008 - it is a tuple
    price_cached_input: float | None = None,
) -> Usage | None:
    """Cached input that has no price of its own costs as much as any other."""
    if input_tokens is None and output_tokens is None:
        return None
    read, written = (min(tokens or 0, MAX_TOKENS_A_CASE) for tokens in (input_tokens, output_tokens))
    cost = None
    if provider.price_input is not None and provider.price_output is not None:
        cached = 0 if price_cached_input is None else min(cache.read, max(read - cache.written, 0))
        surcharge = _SURCHARGE * cache.written + (_SURCHARGE_FOR_AN_HOUR - _SURCHARGE) * cache.written_for_an_hour
        for_input = (read - cached + surcharge) * provider.price_input + cached * (price_cached_input or 0)
        cost = min(round((for_input + written * provider.price_output) / 1e6, 9), MAX_USD_A_CASE)
    return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)
