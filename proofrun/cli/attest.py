from pathlib import Path

import click

from proofrun.attest import attest
from proofrun.bundle.document import read_bundle, read_plan
from proofrun.cli import options
from proofrun.cli.options import FILE
from proofrun.cli.output import say
from proofrun.formats.writing import write_atomically
from proofrun.provenance import attestation_path


@click.command("attest")
@click.argument("bundle", type=FILE)
@click.option("--plan", type=FILE, metavar="FILE", help="Sign only if the bundle ran exactly this plan.")
@click.option("--trust-config", type=FILE, metavar="FILE", help="Sign with this Sigstore instance, not the public one.")
@options.no_work_limit
def command(bundle: Path, plan: Path | None, trust_config: Path | None, no_work_limit: bool) -> int:
    """Recompute BUNDLE, then sign its exact bytes as this GitHub Actions job, into BUNDLE.sigstore.json.

    The public log keeps the repository's name, the ref and the plan for good.

    \b
    Example:
      proofrun attest bundle.json --plan plan.json
    """
    parsed = read_bundle(bundle)
    attestation = attest(parsed, read_plan(plan) if plan else None, trust_config, no_work_limit=no_work_limit)
    write_atomically(attestation_path(bundle), attestation)
    say(f"Recomputed and signed sha256:{parsed.sha256}; wrote {attestation_path(bundle)}")
    return 0
