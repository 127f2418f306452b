from pathlib import Path

import click

from proofrun.bundle.document import read_shard
from proofrun.bundle.shards import merge
from proofrun.cli import junit, options, report_options
from proofrun.cli.options import FILE
from proofrun.cli.results import report_result
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.document import parse_bundle


@click.command("merge")
@click.argument("shards", nargs=-1, required=True, type=FILE, metavar="SHARD...")
@click.option("--out", type=FILE, required=True, metavar="FILE", help="Where to write the bundle.")
@report_options.job_summary
@report_options.junit
@options.no_work_limit
@options.details
@options.as_json
def command(
    shards: tuple[Path, ...],
    out: Path,
    summary_file: Path | None,
    no_work_limit: bool,
    as_json: bool,
    junit_file: Path | None = None,
    details: bool = False,
) -> int:
    """Replay the shards of one run, join them into a bundle, and apply its gate.

    Gaps, overlaps, mixed plans, and mixed runs or attempts are refused.

    \b
    Example:
      proofrun merge shard-1.json shard-2.json --out bundle.json
    """
    if junit_file:
        junit.require_own_file(junit_file, [out, summary_file, *shards])
        junit.write_unfinished(junit_file)
    data = merge([read_shard(shard) for shard in shards], no_work_limit=no_work_limit)
    write_atomically(out, data)
    return report_result(
        parse_bundle(data, str(out)), as_json=as_json, summary_file=summary_file, junit_file=junit_file, in_full=details
    )
