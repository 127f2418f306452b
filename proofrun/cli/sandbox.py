import os
import subprocess
from pathlib import Path
from typing import Any

import click

from proofrun.cli.options import FILE
from proofrun.cli.output import note
from proofrun.cli.trust import pinned_builder, typed
from proofrun.kernel.checks import names
from proofrun.sandbox import Job, Sandbox


@click.command("sandbox", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="COMMAND...")
@click.option(
    "--dir", "directory", type=FILE, default="sandbox", metavar="DIR", show_default=True, help="For the trust files."
)
@click.option(
    "--repo",
    default=Job.repository,
    callback=typed(names.repository),
    metavar="OWNER/NAME",
    show_default=True,
    help="The job's repository.",
)
@click.option(
    "--builder", callback=typed(pinned_builder), metavar="OWNER/NAME/PATH@SHA", help="Sign as this reusable workflow."
)
def command(argv: tuple[str, ...], directory: Path, repo: str, builder: dict[str, Any] | None) -> int:
    """Run COMMAND as a mock GitHub Actions job, beside a loopback OIDC provider, Fulcio and Rekor.

    It writes DIR/trust-config.json for signing, and adds its throwaway keys to DIR/trusted-root.json for verifying.
    A sandbox signs as anyone, so its signatures prove nothing: it is for trying things out.

    \b
    Example:
      proofrun sandbox proofrun run --agent proofrun.reference:bounded --out b.json
      proofrun sandbox proofrun attest b.json --trust-config sandbox/trust-config.json
      proofrun verify b.json --trusted-root sandbox/trusted-root.json
    """
    job = Job(repository=repo)
    if builder:
        [commit] = builder["commits"]
        job = Job(repository=repo, signer=f"{builder['workflow']}@{commit}", signer_commit=commit)
    with Sandbox(directory) as sandbox:
        note(f"running as a mock job of {repo}; the trust root {sandbox.trusted_root} is a sandbox")
        return subprocess.run(argv, env={**os.environ, **sandbox.variables_for(job)}, check=False).returncode
