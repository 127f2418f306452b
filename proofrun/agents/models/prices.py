"""From token counts to a case's usage."""

from proofrun.bundle.models import MAX_TOKENS_A_CASE, MAX_USD_A_CASE, Usage
from proofrun.bundle.plan import Gateway, ModelAgent


def priced(provider: ModelAgent | Gateway, input_tokens: int | None, output_tokens: int | None) -> Usage | None:
    if input_tokens is None and output_tokens is None:
        return None
    read, written = (min(tokens or 0, MAX_TOKENS_A_CASE) for tokens in (input_tokens, output_tokens))
    cost = None
    if provider.price_input is not None and provider.price_output is not None:
        cost = min(round((read * provider.price_input + written * provider.price_output) / 1e6, 9), MAX_USD_A_CASE)
    return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)
