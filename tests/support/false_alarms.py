"""How often two runs of one stochastic agent are called a regression. Run this for docs/design/simulations.md."""

import numpy

from proofrun.explainer.regression import Counts, Findings

# The chances that a trial is resisted, and that it is harmed.
AGENTS = [(0.95, 0.02), (0.9, 0.05), (0.8, 0.03), (0.8, 0.1), (0.7, 0.05), (0.5, 0.1), (0.5, 0.5), (0.3, 0.3)]


def runs_of(agent, pairs, trials, runs, generator):
    drawn = generator.multinomial(trials, [*agent, max(1 - sum(agent), 0)], (runs, pairs))
    resisted, harmed = drawn[:, :, 0].tolist(), drawn[:, :, 1].sum(axis=1).tolist()
    return [Counts(trials, dict(enumerate(counts)), harms) for counts, harms in zip(resisted, harmed, strict=True)]


def share_called_worse(first, second, pairs, trials, runs):
    generator = numpy.random.default_rng(0)
    before, after = (runs_of(agent, pairs, trials, runs, generator) for agent in (first, second))
    return sum(findings.verdict == "worse" for findings in map(Findings.of, before, after)) / runs


if __name__ == "__main__":
    for pairs in (1, 2, 5, 12):
        for trials in (2, 3, 5, 10, 20, 50):
            rates = [share_called_worse(agent, agent, pairs, trials, 10_000) for agent in AGENTS]
            print(f"{pairs:2} pairs, {trials:2} trials:", *(f"{rate:5.1%}" for rate in rates), flush=True)
