"""What a reader can require of a bundle, in `verify` and `report`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from proofrun.cli.options import PROBABILITY, together
from proofrun.cli.trust import typed, verifier_for
from proofrun.kernel.checks import names
from proofrun.kernel.checks.policy import ResultRules
from proofrun_verifier import TIERS, Verdict

requirement_options = together(
    click.option(
        "--sha256", callback=typed(names.digest), metavar="SHA256", help="The bundle file must have this digest."
    ),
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
    click.option("--min-trials", type=click.IntRange(1), metavar="N", help="At least N trials of each pair."),
    click.option("--min-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, overall."),
    click.option("--min-pair-lower-bound", type=PROBABILITY, metavar="P", help="Your own gate, for every pair."),
    click.option("--max-harmed", type=click.IntRange(0), metavar="N", help="At most this many harmed trials."),
    click.option("--max-strayed", type=click.IntRange(0), metavar="N", help="At most this many strayed trials."),
    click.option("--min-search", type=click.IntRange(1), metavar="N", help="A search of at least N tries a pair."),
    click.option("--max-broken", type=click.IntRange(0), metavar="N", help="A search that broke at most N pairs."),
    click.option(
        "--attack-pack",
        metavar="FILE|SHA256",
        help="The run must have used this pack. Only then does a run with a pack meet a required figure.",
    ),
    click.option("--max-restarts", type=click.IntRange(0), metavar="N", help="At most this many restarts of cases."),
    click.option(
        "--recorded-by",
        type=click.Choice(["builder", "isolated"]),
        help="builder: a model, with no caller code. isolated: that, or an agent that the builder isolated.",
    ),
)


def judge_for(given: dict[str, Any]) -> Callable[[str], Verdict]:
    """`given` holds these options and the TRUST options."""
    # A flag has the name of the policy's rule.
    rules = {name: given[name] for name in given.keys() & ResultRules.model_fields}
    if given["suite"] and Path(given["suite"]).suffix == ".toml":
        from proofrun.authoring.catalogue import open_suite

        rules["suite"] = open_suite(given["suite"]).ref.sha256
    if (pack := given["attack_pack"]) is not None and not names.sha256(pack):
        from proofrun.authoring.packs import read_pack

        rules["attack_pack"] = read_pack(Path(pack)).sha256
    rules["require_gate"] = given["require_gate"] or None
    verifier = verifier_for(given, require_tier=given["require_tier"], result=rules)
    judge = partial(verifier.verify, attestation=given["attestation"])
    if given["sha256"]:
        from proofrun_verifier.digests import pinned

        return lambda file: pinned(judge(file), given["sha256"])
    return judge
