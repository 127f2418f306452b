from typing import Any

import click

from proofrun.cli import options
from proofrun.cli.requirements import judge_for, requirement_options
from proofrun.cli.trust import trust_options
from proofrun.cli.verdicts import show_verdict, verdict_on


@click.command("verify", cls=options.Grouped)
@click.argument("bundles", nargs=-1, required=True, type=click.Path(readable=False), metavar="BUNDLE...")
@trust_options
@requirement_options
@options.no_work_limit
@options.details
@options.as_json
def command(bundles: tuple[str, ...], as_json: bool, details: bool = False, **given: Any) -> int:
    """Replay every call of each BUNDLE, check its attestation if there is one, and apply your policy.

    The exit status judges the evidence and your policy. An honest bundle that missed its own gate is shown as FAILED,
    and still exits with 0 unless you pass --require-gate.

    \b
    Examples:
      proofrun verify bundle.json
      proofrun verify bundle.json --repo acme/agent --require-tier builder-attested --min-lower-bound 0.8
    """
    if as_json or bundles[1:]:
        from proofrun.cli.batches import judge_each

        # GitHub asks clients to make their requests one at a time.
        return judge_each(bundles, judge_for(given), as_json=as_json, in_turn=given["fetch"], details=details)
    verdict = verdict_on(judge_for(given), bundles[0])
    show_verdict(verdict, details=details)
    return verdict.exit_status
