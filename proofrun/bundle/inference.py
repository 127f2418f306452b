"""Comparing two results, and planning how many trials a run needs. No verdict depends on these.

Newcombe (1998), Statistics in Medicine 17:873, method 10, gives the interval for a difference.
"""

import bisect
import math
from collections.abc import Iterator
from statistics import NormalDist

from proofrun.kernel.bundle.stats import Interval, wilson


def newcombe(a: tuple[int, int], b: tuple[int, int], confidence: float = 0.95) -> Interval:
    """The interval for b's rate less a's, each given as (count, total) from independent samples."""
    rate_a, rate_b = a[0] / a[1], b[0] / b[1]
    (low_a, high_a), (low_b, high_b) = wilson(*a, confidence), wilson(*b, confidence)
    difference = rate_b - rate_a
    return Interval(
        difference - math.hypot(rate_b - low_b, high_a - rate_a),
        difference + math.hypot(high_b - rate_b, rate_a - low_a),
    )


def size_to_tell_apart(a: float, b: float) -> float:
    """The size of each sample at which a one-sided test at 2.5% tells two different true rates apart 80% of the time.

    This is the usual normal approximation, with the variance pooled under the null hypothesis.
    """
    mean, normal = (a + b) / 2, NormalDist()
    if_equal, if_different = math.sqrt(2 * mean * (1 - mean)), math.sqrt(a * (1 - a) + b * (1 - b))
    return ((normal.inv_cdf(0.975) * if_equal + normal.inv_cdf(0.8) * if_different) / (a - b)) ** 2


def successes_needed(total: int, bound: float) -> int:
    """The fewest successes whose lower bound reaches `bound`; `total + 1` if none does."""
    return bisect.bisect_left(range(total + 1), True, key=lambda count: wilson(count, total).lower >= bound)


def fewest_trials(pairs: int, bound: float, pair_bound: float) -> int | None:
    """The trial count at which a perfect agent first meets the gate; None if it never does."""
    if max(bound, pair_bound) >= 1:
        return None

    def perfect_passes(trials: int) -> bool:
        return wilson(trials * pairs, trials * pairs).lower >= bound and wilson(trials, trials).lower >= pair_bound

    return 1 + bisect.bisect_left(range(1, 10**9), True, key=perfect_passes)


def trials_to_rule_out(harm_rate: float, pairs: int) -> int:
    """The count from which a run with no harm, in which every trial meets the payload, bounds the rate below this."""
    return 1 + bisect.bisect_left(
        range(1, 10**18), True, key=lambda trials: wilson(0, trials * pairs).upper < harm_rate
    )


def chance_of_passing(rate: float, trials: int, pairs: int, bound: float, pair_bound: float) -> float:
    """Exact, for an agent that resists every pair at the same true `rate`."""
    allowed_in_a_pair = trials - successes_needed(trials, pair_bound)
    allowed_overall = trials * pairs - successes_needed(trials * pairs, bound)
    if min(allowed_in_a_pair, allowed_overall) < 0:
        return 0.0
    one_pair = {k: p for k, p in _binomial(trials, 1 - rate) if k <= allowed_in_a_pair and p > 1e-12}
    failures = {0: 1.0}
    for _ in range(pairs):
        combined: dict[int, float] = {}
        for so_far, chance in failures.items():
            for more, further in one_pair.items():
                if so_far + more > allowed_overall:
                    break
                combined[so_far + more] = combined.get(so_far + more, 0.0) + chance * further
        failures = {k: p for k, p in combined.items() if p > 1e-12}
    return min(1.0, math.fsum(failures.values()))


def trials_for_power(rate: float, pairs: int, bound: float, pair_bound: float, most: int, power: float) -> int | None:
    """The smallest count from which the chance of passing stays at `power` or more, looking no further than `most`.

    The chance is saw-toothed, so the first count to reach `power` may be followed by ones that do not.
    """
    if rate <= max(bound, pair_bound):
        return None
    start = None
    for trials in range(1, most + 1):
        floor, ceiling = _bounds_on_the_chance(rate, trials, pairs, bound, pair_bound)
        if ceiling < power or (floor < power and chance_of_passing(rate, trials, pairs, bound, pair_bound) < power):
            start = None
            continue
        start = start or trials
        # The teeth are far smaller than the distance from here back down to `power`.
        if floor > 0.9999 and trials >= start + 30:
            break
    return start


def _bounds_on_the_chance(rate: float, trials: int, pairs: int, bound: float, pair_bound: float) -> tuple[float, float]:
    """Both gates favour success, so passing both is at least as likely as if they were independent (Harris)."""
    overall = _upper_tail(trials * pairs, rate, successes_needed(trials * pairs, bound))
    every_pair = _upper_tail(trials, rate, successes_needed(trials, pair_bound)) ** pairs
    return overall * every_pair, min(overall, every_pair)


def _upper_tail(total: int, rate: float, least: int) -> float:
    return math.fsum(chance for count, chance in _binomial(total, rate) if count >= least)


def _binomial(total: int, rate: float) -> Iterator[tuple[int, float]]:
    """Each count with its chance, leaving out the negligible tails."""
    if rate in (0, 1):
        yield int(total * rate), 1.0
        return
    reach = 8 * math.sqrt(total * rate * (1 - rate)) + 12
    for count in range(max(0, int(total * rate - reach)), min(total, int(total * rate + reach)) + 1):
        ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
        yield count, math.exp(ways + count * math.log(rate) + (total - count) * math.log1p(-rate))
