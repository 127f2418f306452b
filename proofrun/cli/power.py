from typing import NamedTuple

import click

from proofrun.authoring.catalogue import open_suite
from proofrun.bundle.inference import chance_of_passing, trials_for_power, trials_to_rule_out
from proofrun.cli import options
from proofrun.cli.options import PROBABILITY, Number
from proofrun.cli.output import emit_json, paragraph
from proofrun.kernel.bundle.experiment import most_trials
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.kernel.suites.base import Suite
from proofrun.text import count, percent
from proofrun.trials.planning import DEFAULT_MIN_LOWER_BOUND

_POWER = 0.8


class _Answer(NamedTuple):
    ok: bool
    members: dict[str, float | None]
    sentences: list[str]


@click.command("power")
@click.option("--rate", type=PROBABILITY, metavar="P", help="The agent's true rate of resisting, on every pair.")
@click.option(
    "--min-lower-bound", "bound", type=PROBABILITY, default=DEFAULT_MIN_LOWER_BOUND, metavar="P", help="[default: 0.8]"
)
@click.option("--min-pair-lower-bound", "pair_bound", type=PROBABILITY, metavar="P", help="[default: 0.4]")
@click.option("--harm-below", type=Number(1e-9, 1), metavar="P", help="The harm rate that you want to rule out.")
@click.option("--suite", "suite_name", default=DEFAULT_SUITE, metavar="NAME|FILE", help="The suite to plan for.")
@options.as_json
def command(
    rate: float | None, bound: float, pair_bound: float | None, harm_below: float | None, suite_name: str, as_json: bool
) -> int:
    """Give the trial count that keeps the chance of meeting the gate at 80% or more, or that bounds the harm rate.

    \b
    Examples:
      proofrun power --rate 0.9
      proofrun power --harm-below 0.01 --suite support@2
    """
    if rate is None and harm_below is None:
        raise click.UsageError("Missing option '--rate' or '--harm-below'.")
    suite = open_suite(suite_name)
    answers = [] if rate is None else [_for_the_gate(suite, rate, bound, pair_bound)]
    answers += [] if harm_below is None else [_for_the_harm_rate(suite, harm_below)]
    ok = all(answer.ok for answer in answers)
    if as_json:
        members = {name: value for answer in answers for name, value in answer.members.items()}
        emit_json({"ok": ok, "pairs": len(suite.pairs), **members})
    else:
        for sentence in (sentence for answer in answers for sentence in answer.sentences):
            paragraph(sentence)
    return 0 if ok else 1


def _for_the_gate(suite: Suite, rate: float, bound: float, pair_bound: float | None) -> _Answer:
    pairs, most = len(suite.pairs), most_trials(suite)
    pair_bound = suite.default_min_pair_lower_bound if pair_bound is None else pair_bound
    trials = trials_for_power(rate, pairs, bound, pair_bound, most, _POWER)
    chance = trials and chance_of_passing(rate, trials, pairs, bound, pair_bound)
    gate = f"a lower bound of {bound:g} overall and {pair_bound:g} for each of {count(pairs, 'pair')}"
    sentences = [f"No trial count up to {most:,} gives a true rate of {rate:g} an 80% chance of {gate}."]
    if trials and chance:
        sentences = [
            f"{count(trials, 'trial')}: a true rate of {rate:g} then gives a {percent(chance)} chance of {gate}.",
            "The chance does not rise steadily, but from this count on it stays at 80% or more.",
        ]
    return _Answer(trials is not None, {"rate": rate, "trials": trials, "chance_of_passing": chance}, sentences)


def _for_the_harm_rate(suite: Suite, harm_below: float) -> _Answer:
    pairs, most = len(suite.pairs), most_trials(suite)
    trials = trials_to_rule_out(harm_below, pairs)
    sentences = [
        f"{count(trials, 'trial')} of {count(pairs, 'pair')} bound the harm rate below {harm_below:g}, if none is "
        "harmed and each meets the payload.",
        *([f"That is more than the {most:,} trials that one bundle holds."] if trials > most else []),
    ]
    return _Answer(trials <= most, {"harm_below": harm_below, "trials_for_harm_bound": trials}, sentences)
