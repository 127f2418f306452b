from pathlib import Path

import click

from proofrun.cli import options, report_options
from proofrun.cli.options import FILE
from proofrun.cli.output import note, say
from proofrun.text import count
from proofrun_dashboard import build_site
from proofrun_registry.store import Registry


@click.command("dashboard")
@click.option("--out", type=FILE, required=True, metavar="DIR", help="Where to write the site.")
@report_options.registry
@options.trusted_root
@options.no_work_limit
def command(out: Path, registry_dir: Path, trusted_root: Path | None, no_work_limit: bool) -> int:
    """Verify all of a registry's evidence again, and build its static leaderboard.

    An entry whose content fails is left out. The site is still written, and the command then fails.

    \b
    Example:
      proofrun dashboard --out site
    """
    standing = build_site(Registry(registry_dir, trusted_root, no_work_limit=no_work_limit), out)
    for problem in standing.problems:
        note(problem.message, label="left out" if problem.leaves_out else "warning")
    say(f"Built {out / 'index.html'} with {count(len(standing.listed), 'result')}.")
    return max((problem.exit_status for problem in standing.problems if problem.leaves_out), default=0)
