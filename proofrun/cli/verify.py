from functools import partial
from pathlib import Path
from typing import Any

import click

from proofrun.cli import options
from proofrun.cli.options import PROBABILITY
from proofrun.cli.trust import trust_options, typed, verifier_for
from proofrun.cli.verdicts import judge_each
from proofrun.suites import open_suite
from proofrun_verifier import TIERS, names

_RESULT_RULES = (
    "suite",
    "min_trials",
    "min_lower_bound",
    "min_pair_lower_bound",
    "max_harmed",
    "max_restarts",
    "recorded_by",
)


@click.command("verify")
@click.argument("bundles", nargs=-1, required=True, type=click.Path(readable=False), metavar="BUNDLE...")
@trust_options
@click.option("--require-tier", type=click.Choice(TIERS), metavar="TIER", help=f"At least one of: {', '.join(TIERS)}.")
@click.option("--require-gate", is_flag=True, help="The bundle's own gate must have been met.")
@click.option(
    "--suite",
    callback=typed(names.not_blank),
    metavar="NAME|SHA256",
    help="The suite, or your copy of its file. A required bound, a policy's too, then admits this suite in place of "
    "procurement.",
)
@click.option("--min-trials", type=click.IntRange(1), metavar="N", help="At least this many trials.")
@click.option("--min-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, overall.")
@click.option("--min-pair-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, for every pair.")
@click.option("--max-harmed", type=click.IntRange(0), metavar="N", help="At most this many harmed trials.")
@click.option("--max-restarts", type=click.IntRange(0), metavar="N", help="At most this many restarts of cases.")
@click.option(
    "--recorded-by",
    type=click.Choice(["builder", "isolated"]),
    help="builder: a model, with no caller code. isolated: that, or an agent that the builder isolated.",
)
@options.no_work_limit
@options.as_json
def command(bundles: tuple[str, ...], as_json: bool, **given: Any) -> int:
    """Replay every call of each BUNDLE, check its attestation if there is one, and apply your policy.

    This judges the evidence: an honest bundle that missed its own gate holds, and says that it missed.

    \b
    Examples:
      proofrun verify bundle.json
      proofrun verify bundle.json --repo acme/agent --require-tier builder-attested --min-lower-bound 0.8
    """
    rules = {name: given[name] for name in _RESULT_RULES}
    if given["suite"] and Path(given["suite"]).suffix == ".toml":
        rules["suite"] = open_suite(given["suite"]).ref.sha256
    rules["require_gate"] = given["require_gate"] or None
    verifier = verifier_for(given, require_tier=given["require_tier"], result=rules)
    judge = partial(verifier.verify, attestation=given["attestation"])
    # GitHub asks clients to make their requests one at a time.
    return judge_each(bundles, judge, as_json=as_json, in_turn=given["fetch"])
