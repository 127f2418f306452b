from typing import Any

import click

from proofrun.cli import options
from proofrun.cli.batches import judge_each
from proofrun.cli.trust import trust_options, verifier_for


@click.command("provenance")
@click.argument("subject", type=click.Path(readable=False), metavar="FILE|sha256:HEX")
@trust_options
@options.as_json
def command(subject: str, as_json: bool, **given: Any) -> int:
    """Check which GitHub workflow signed provenance for a file. Its content is not examined, and no tier is given.

    \b
    Example:
      proofrun provenance tool.whl --attestation tool.whl.sigstore.json --repo acme/tool
    """
    verifier = verifier_for(given)
    return judge_each([subject], lambda file: verifier.provenance(file, given["attestation"]), as_json=as_json)
