"""Options of the commands that write a CI report or open a registry."""

import click

from proofrun.cli.options import FILE

junit = click.option(
    "--junit", "junit_file", type=FILE, metavar="FILE", help="Write JUnit XML, with a test for each pair."
)
job_summary = click.option(
    "--summary",
    "summary_file",
    type=FILE,
    metavar="FILE",
    help="Append Markdown to FILE, such as $GITHUB_STEP_SUMMARY.",
)
registry = click.option(
    "--registry", "registry_dir", type=FILE, default="registry", metavar="DIR", show_default=True, help="The registry."
)
