from pathlib import Path
from string import ascii_uppercase

import click

from proofrun.bundle import describe
from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import require_sound
from proofrun.cli import comparisons, options
from proofrun.cli.blocks import table
from proofrun.cli.options import FILE
from proofrun.cli.output import emit_json, field, paragraph, say, show_facts
from proofrun.errors import ProofRunError
from proofrun.explainer.compare import Change, Comparison
from proofrun.kernel.bundle.models import Bundle

_COLOURS = {"worse": "red", "better": "green"}


@click.command("compare")
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.argument("more", type=FILE, nargs=-1, metavar="[C]...")
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 if a later bundle is worse than A.")
@options.no_work_limit
@options.as_json
def command(
    a: Path, b: Path, fail_on_regression: bool, no_work_limit: bool, as_json: bool, more: tuple[Path, ...] = ()
) -> int:
    """Replay bundles of one suite and pack, and hold each against A: harm, resistance, clean success and cost.

    A bundle is worse if it clearly did harm more often, or clearly resisted less often, overall or on a pair.

    \b
    Examples:
      proofrun compare main.json branch.json --fail-on-regression
      proofrun compare today.json cheaper.json newer.json
    """
    if len(paths := (a, b, *more)) > len(ascii_uppercase):
        raise click.UsageError(f"At most {len(ascii_uppercase)} bundles can be compared at once.")
    first = _sound(a, no_work_limit)
    plans, changes = {"A": first.plan}, dict[str, Change]()
    for name, path in zip(ascii_uppercase[1:], paths[1:], strict=False):
        later = _sound(path, no_work_limit)
        try:
            plans[name], changes[name] = later.plan, Change.of(first, later)
        except ProofRunError as error:
            raise ProofRunError(f"{a} and {path}: {error}") from None
    comparison = Comparison.of(list(changes.values()), fail_on_regression=fail_on_regression)
    if as_json:
        emit_json(comparison.to_json())
    else:
        for (name, plan), path in zip(plans.items(), paths, strict=True):
            paragraph(
                f"{path}. " + "; ".join(f"{label}: {text}" for label, text in describe.plan_facts(plan)),
                first=f"  {name}  ",
            )
        show_changes("A", changes)
    return 0 if comparison.ok else 1


def show_changes(first: str, changes: comparisons.Changes) -> None:
    say()
    table(*comparisons.change_table(first, changes))
    say()
    for label, text in comparisons.restart_facts(first, changes):
        field(label, text, colour="yellow")
    show_facts(comparisons.attack_facts(first, changes))
    paragraph(comparisons.method(changes), first="  ")
    say()
    for name, change in changes.items():
        paragraph(comparisons.conclusion(first, name, change), first="  ", colour=_COLOURS.get(change.verdict))


def _sound(path: Path, no_work_limit: bool) -> Bundle:
    parsed = read_bundle(path)
    require_sound(parsed, no_work_limit=no_work_limit)
    return parsed.content
