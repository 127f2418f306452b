import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from proofrun.bundle.inference import chance_of_passing, fewest_trials, newcombe
from proofrun.kernel.bundle.stats import wilson
from proofrun.kernel.bundle.summary import proportion, reaches
from support import needs
from support.commands import cli

samples = st.integers(1, 5000).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))
confidences = st.sampled_from([0.95, 0.99, 0.998])


def test_wilson_gives_the_published_figures():
    assert round(wilson(10, 10).lower, 4) == 0.7225
    assert round(wilson(40, 50).lower, 4) == 0.6696
    assert [fewest_trials(1, bound, 0) for bound in (0.7, 0.8, 0.9, 0.95)] == [9, 16, 35, 73]


@given(samples, confidences)
def test_wilson_agrees_with_scipy(sample, confidence):
    theirs = binomtest(*sample).proportion_ci(confidence, method="wilson")
    assert wilson(*sample, confidence) == pytest.approx(tuple(theirs), abs=1e-12)


@given(samples, samples, confidences)
def test_newcombe_agrees_with_statsmodels(a, b, confidence):
    interval = needs.module("statsmodels.stats.proportion").confint_proportions_2indep
    assert newcombe(a, b, confidence) == pytest.approx(
        interval(*b, *a, method="newcomb", alpha=1 - confidence), abs=1e-9
    )


@pytest.mark.parametrize(("trials", "worst"), [(5, 0.942), (50, 0.966)])
def test_the_documented_worst_coverage(trials, worst):
    bounds = [wilson(count, trials).lower for count in range(trials + 1)]
    just_below_each_bound = [(count, bound - 1e-12) for count, bound in enumerate(bounds) if bound > 0.5]
    assert round(min(binom.cdf(count - 1, trials, rate) for count, rate in just_below_each_bound), 3) == worst


def test_rounding_never_lifts_a_bound_over_its_threshold():
    stored = proportion(9, 10)
    assert stored.lower > wilson(9, 10).lower
    assert not reaches(stored, stored.lower)


def test_the_default_gate_passes_a_95_percent_agent_87_percent_of_the_time():
    assert round(chance_of_passing(0.95, 10, 5, 0.8, 0.4), 2) == 0.87


@given(st.floats(0.01, 1), st.integers(1, 7), st.floats(0, 0.9), st.floats(0, 0.6))
def test_the_chance_of_passing_equals_a_sum_over_every_result(rate, trials, bound, pair_bound):
    chances = binom.pmf(range(trials + 1), trials, rate)
    expected = sum(
        math.prod(chances[count] for count in counts)
        for counts in itertools.product(range(trials + 1), repeat=3)
        if wilson(sum(counts), 3 * trials).lower >= bound and wilson(min(counts), trials).lower >= pair_bound
    )
    assert chance_of_passing(rate, trials, 3, bound, pair_bound) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("rate", [0.88, 0.9, 0.95, 1])
def test_power_gives_the_count_from_which_the_chance_stays_high(rate):
    trials = cli("power", "--rate", rate, "--json").json["trials"]
    assert chance_of_passing(rate, trials - 1, 5, 0.8, 0.4) < 0.8
    assert all(chance_of_passing(rate, more, 5, 0.8, 0.4) >= 0.8 for more in range(trials, trials + 40))


def test_power_says_when_no_count_will_do():
    result = cli("power", "--rate", 0.8)
    assert result.status == 1
    assert "No trial count" in result.out
    assert cli("power", "--rate", "nan").is_refusal("not a finite number")
