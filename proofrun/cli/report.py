from pathlib import Path
from typing import Any

import click

from proofrun.cli import options
from proofrun.cli.options import FILE
from proofrun.cli.output import note, say
from proofrun.cli.requirements import judge_for, requirement_options
from proofrun.cli.trust import trust_options
from proofrun.cli.verdicts import show_verdict
from proofrun.errors import ProofRunError, own_faults_named
from proofrun.formats.files import read_bytes
from proofrun.formats.writing import would_overwrite, write_atomically
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.provenance import attestation_path
from proofrun_dashboard import render_report


@click.command("report", cls=options.Grouped)
@click.argument("bundle", type=FILE)
@click.option("--out", type=FILE, required=True, metavar="FILE.html", help="Where to write the report.")
@trust_options
@requirement_options
@options.no_work_limit
def command(bundle: Path, out: Path, **given: Any) -> int:
    """Verify BUNDLE as `verify` does, and write one HTML file that someone outside the field can read.

    Evidence that does not hold gives no report. A policy that is not met is the first thing that the report says.

    \b
    Example:
      proofrun report bundle.json --out report.html --repo acme/agent --max-harmed 0
    """
    inputs = [bundle, attestation_path(bundle), *map(given.get, ("attestation", "policy", "trusted_root"))]
    if path := would_overwrite(out, inputs):
        raise ProofRunError(f"--out {out} would overwrite {path}; name a new file, such as report.html")
    if out.suffix.lower() in (".json", ".jsonl", ".toml"):
        raise ProofRunError(f"--out {out}: a report is HTML, and could overwrite evidence under that name; use .html")
    if bundle.exists() and not (bundle.is_file() or bundle.is_dir()):
        raise ProofRunError(f"{bundle}: a report reads its bundle twice, so save it to a file first")
    verdict = judge_for(given)(str(bundle))
    show_verdict(verdict)
    if verdict.tier is None:
        stale = f"; {out} is from before, and says nothing of this file" if out.is_file() else ""
        note(f"the evidence does not hold, so no report was written{stale}", label="error")
        return verdict.exit_status
    with own_faults_named(str(bundle)):
        page = render_report(read_bytes(bundle, MAX_BUNDLE_BYTES), verdict, no_work_limit=given["no_work_limit"])
    write_atomically(out, page)
    say()
    say(f"Wrote {out}" + ("." if verdict.ok else ", which opens by saying that the policy is not met."), bold=True)
    return verdict.exit_status
