import hashlib
from pathlib import Path

import click

from proofrun.bundle.document import bundle_from, serialise
from proofrun.bundle.models import MAX_BUNDLE_BYTES
from proofrun.bundle.replay import digest_faults
from proofrun.cli.options import FILE
from proofrun.cli.output import say
from proofrun.errors import EvidenceError
from proofrun.formats.files import read_bytes, write_atomically
from proofrun.formats.jsontext import parse_json


@click.command("restore")
@click.argument("bundle", type=FILE)
def command(bundle: Path) -> int:
    """Rewrite a re-saved BUNDLE as the bytes that ProofRun wrote, which are the ones that were signed.

    The file as it was is kept as BUNDLE.resaved.

    \b
    Example:
      proofrun restore bundle.json
    """
    data = read_bytes(bundle, MAX_BUNDLE_BYTES)
    document = parse_json(data, str(bundle))
    parsed = bundle_from(document, data, str(bundle))
    for fault in digest_faults(parsed.content.content_sha256, parsed.content_sha256):
        raise EvidenceError(f"{bundle}: it was edited, not just re-saved: {fault}")
    if (original := serialise(document)) == data:
        say(f"{bundle} is already as ProofRun wrote it.")
        return 0
    write_atomically(Path(f"{bundle}.resaved"), data)
    write_atomically(bundle, original)
    say(f"Restored {bundle} to sha256:{hashlib.sha256(original).hexdigest()}; the old file is {bundle}.resaved")
    return 0
