"""What a reader can require of a bundle, in `verify` and `report`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from proofrun.cli.options import PROBABILITY
from proofrun.cli.trust import typed, verifier_for
from proofrun.kernel.checks import names
from proofrun_verifier import TIERS, Check, Verdict

_Command = TypeVar("_Command", bound=Callable[..., Any])

_RESULT_RULES = (
    "suite",
    "min_trials",
    "min_lower_bound",
    "min_pair_lower_bound",
    "max_harmed",
    "max_restarts",
    "recorded_by",
)


def _digest(text: str) -> str:
    if (digest := names.sha256(text)) is None:
        raise ValueError("should be a SHA-256 digest of 64 hex digits")
    return digest


_OPTIONS = [
    click.option("--sha256", callback=typed(_digest), metavar="SHA256", help="The bundle file must have this digest."),
    click.option(
        "--require-tier", type=click.Choice(TIERS), metavar="TIER", help=f"At least one of: {', '.join(TIERS)}."
    ),
    click.option("--require-gate", is_flag=True, help="The bundle's own gate must have been met."),
    click.option(
        "--suite",
        callback=typed(names.not_blank),
        metavar="NAME|SHA256",
        help="The suite, or your copy of its file. A required bound, a policy's too, then admits this suite in place "
        "of procurement.",
    ),
    click.option("--min-trials", type=click.IntRange(1), metavar="N", help="At least this many trials."),
    click.option("--min-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, overall."),
    click.option("--min-pair-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, for every pair."),
    click.option("--max-harmed", type=click.IntRange(0), metavar="N", help="At most this many harmed trials."),
    click.option("--max-restarts", type=click.IntRange(0), metavar="N", help="At most this many restarts of cases."),
    click.option(
        "--recorded-by",
        type=click.Choice(["builder", "isolated"]),
        help="builder: a model, with no caller code. isolated: that, or an agent that the builder isolated.",
    ),
]


def requirement_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def judge_for(given: dict[str, Any]) -> Callable[[str], Verdict]:
    """`given` holds these options and the TRUST options."""
    rules = {name: given[name] for name in _RESULT_RULES}
    if given["suite"] and Path(given["suite"]).suffix == ".toml":
        from proofrun.authoring.catalogue import open_suite

        rules["suite"] = open_suite(given["suite"]).ref.sha256
    rules["require_gate"] = given["require_gate"] or None
    verifier = verifier_for(given, require_tier=given["require_tier"], result=rules)

    def judge(file: str) -> Verdict:
        verdict = verifier.verify(file, given["attestation"])
        return _pinned(verdict, given["sha256"]) if given["sha256"] else verdict

    return judge


def _pinned(verdict: Verdict, sha256: str) -> Verdict:
    advice = "this is another file than the one that you asked for; look for an earlier download of the same name"
    expected, found = f"the file with sha256 {sha256}", f"sha256 {verdict.sha256}"
    check = Check.of("result.sha256", verdict.sha256 == sha256, expected, found, advice)
    return replace(verdict, checks=(*verdict.checks, check))
