import datetime
import functools
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from proofrun.bundle import describe, details
from proofrun.cli import markdown, options, report_options
from proofrun.cli.blocks import table
from proofrun.cli.options import FILE
from proofrun.cli.output import field, note, paragraph, say
from proofrun.cli.verdict_details import provenance_facts
from proofrun.text import count, shorten
from proofrun_registry import reviewing, submitting
from proofrun_registry.entries import Entry, Problem
from proofrun_registry.pull_request import check_pull_request
from proofrun_registry.store import Registry
from proofrun_registry.survey import survey


@click.group("registry")
def command() -> None:
    """Submit, review and check the entries of a registry.

    \b
    Example:
      proofrun registry add bundle.json --submitter "Acme"
    """


def _with_registry(function: Callable[..., int]) -> Callable[..., int]:
    @report_options.registry
    @options.trusted_root
    @options.no_work_limit
    @functools.wraps(function)
    def wrapper(registry_dir: Path, trusted_root: Path | None, no_work_limit: bool, **arguments: Any) -> int:
        return function(Registry(registry_dir, trusted_root, no_work_limit=no_work_limit), **arguments)

    return wrapper


def _today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


@command.command()
@_with_registry
@click.argument("bundle", type=FILE)
@click.option("--submitter", metavar="TEXT", help="Who you are. It is shown as a claim.")
@click.option("--notes", default="", metavar="TEXT", help="Anything a reader should know. It is shown as a claim.")
def add(registry: Registry, bundle: Path, submitter: str | None, notes: str) -> int:
    """Verify BUNDLE, and copy it with the attestation beside it into the registry.

    \b
    Example:
      proofrun registry add bundle.json --submitter "Acme" --notes "Production prompt"
    """
    added = submitting.add(registry, bundle, submitter, notes)
    for path in added.kept:
        note(f"{path} is already there and stays as it is: an entry is never edited", label="warning")
    if (review := registry.review(added.sha256)) and review.withdrawn:
        when = f" on {review.withdrawn_date}" if review.withdrawn_date else ""
        say(f"Already in the registry as {added.sha256}, and withdrawn{when}: {review.withdrawn}")
        say(f"It stays off the leaderboard unless a maintainer edits {registry.review_path(added.sha256)}.")
        return 0
    if not added.written:
        say(f"Already in the registry as {added.sha256}; nothing changed.")
        return 0
    say(f"Added {registry.entries / added.sha256}, which verifies as {added.verdict.tier}.")
    if added.verdict.provenance == "verified":
        paragraph("It shows as pending until a maintainer has reviewed it.")
    elif added.verdict.provenance == "pending":
        paragraph("It shows as pending until it has an attestation and a maintainer has reviewed it.")
    short = added.sha256[:12]
    say()
    say("To submit it, from your fork of the registry's repository:")
    say(f"  git switch -c result-{short}")
    say(f"  git add {shlex.quote(str(registry.directory))}")
    say(f'  git commit -m "Add result {short}"')
    say(f"  git push -u origin result-{short}")
    say("  gh pr create")
    return 0


@command.command()
@_with_registry
@click.argument("sha256")
@click.option("--reviewer", required=True, metavar="NAME", help="Who answers for this review.")
@click.option("--reproduces", metavar="SHA256", help="Link this entry to another owner's result for the same subject.")
@click.option(
    "--notes", default="", metavar="TEXT", help="What you checked. With --reproduces, why the owners are unrelated."
)
def review(registry: Registry, sha256: str, reviewer: str, reproduces: str | None, notes: str) -> int:
    """Record a review of an entry, and print what to look at before committing it.

    Run it on the default branch after the merge, so that no submitter's code runs.

    \b
    Example:
      proofrun registry review 3f2a91c07be4 --reviewer @maintainer
    """
    sha256 = registry.find(sha256)
    standing = reviewing.review(registry, sha256, reviewer, _today(), notes, reproduces and registry.find(reproduces))
    entry = standing.listed[sha256]
    say(f"Wrote {registry.review_path(sha256)}; the entry shows as {entry.tier}.")
    for link in entry.links:
        lower, upper = link.difference
        say(f"With {link.other[:12]}: {link.agreement}; 95% interval for the difference {lower:+.3f} to {upper:+.3f}.")
        if harm := link.harm_difference:
            say(f"For the difference in harm, it is {harm.lower:+.3f} to {harm.upper:+.3f}.")
    say()
    say("Check before you commit it:", bold=True)
    for label, text in reviewing.checklist(registry, standing, entry):
        field(label, text)
    return 0


@command.command()
@_with_registry
@click.argument("sha256")
@click.option("--reason", required=True, metavar="TEXT", help="Shown on the dashboard in place of the result.")
def withdraw(registry: Registry, sha256: str, reason: str) -> int:
    """Take an entry off the leaderboard. Its files stay.

    \b
    Example:
      proofrun registry withdraw 3f2a91c07be4 --reason "The endpoint served another model"
    """
    sha256 = registry.find(sha256)
    reviewing.withdraw(registry, sha256, reason, _today())
    say(f"Withdrew {sha256}; commit {registry.review_path(sha256)}.")
    return 0


@command.command()
@report_options.registry
@options.trusted_root
@click.option("--base", metavar="REF", help="Check the changes since REF as a pull request, with REF's policy.")
@report_options.job_summary
@options.no_work_limit
def check(
    registry_dir: Path, trusted_root: Path | None, base: str | None, summary_file: Path | None, no_work_limit: bool
) -> int:
    """Verify every entry and review again or, with --base, what a pull request changes.

    \b
    Example:
      proofrun registry check --base origin/main
    """
    if base is None:
        standing = survey(Registry(registry_dir, trusted_root, no_work_limit=no_work_limit))
        entries, problems, scope = list(standing.listed.values()), standing.problems, "The whole registry"
    else:
        report = check_pull_request(registry_dir, base, trusted_root, no_work_limit=no_work_limit)
        entries, problems = report.entries, report.problems
        scope = (
            "This submission" if report.is_submission else "This change, which touches no entry and is no submission"
        )
    outcome = f"{scope}: {count(len(entries), 'result')} verified, {count(len(problems), 'problem')}."
    if summary_file:
        markdown.append(summary_file, _check_markdown(outcome, entries, problems))
    rows = [
        [
            e.sha256[:12],
            shorten(e.plan.agent.subject, 50),
            e.verdict.tier or "-",
            e.tier,
            details.brief_score(e.result),
        ]
        for e in entries
    ]
    if rows:
        table(["entry", "subject", "verifies as", "shown as", "resisted"], rows, text_columns=4)
    for problem in problems:
        paragraph(problem.message, first="problem: ", colour="red")
    say(outcome, bold=True)
    return max((problem.exit_status for problem in problems), default=0)


def _check_markdown(outcome: str, entries: list[Entry], problems: list[Problem]) -> list[str]:
    blocks = ["## Registry check", outcome, markdown.facts([("Problem", problem.message) for problem in problems])]
    blocks.append(
        "This is advice: a pull request can rewrite its own check. The Pages build verifies everything again."
    )
    for entry in entries:
        claims = [
            ("Submitter (claimed)", entry.claims.submitter or "not given"),
            ("Notes (claimed)", entry.claims.notes or "none"),
        ]
        verified = (
            describe.plan_facts(entry.plan) + describe.score_facts(entry.result) + provenance_facts(entry.verdict)
        )
        blocks += [f"### {entry.sha256}", markdown.facts([*verified, ("Shown as", entry.tier), *claims])]
    return blocks
