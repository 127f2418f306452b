import importlib.util
from pathlib import Path

import click
from click.core import ParameterSource

from proofrun.authoring.catalogue import BUILT_IN, BuiltIn, check_file, names_to_type, open_suite
from proofrun.authoring.harms import harms_of
from proofrun.authoring.packs import read_pack
from proofrun.authoring.proofs import solution_calls
from proofrun.authoring.remarks import remarks_on
from proofrun.authoring.remedies import BEFORE_A_LINE
from proofrun.bundle import searches
from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import require_sound
from proofrun.calls import canonical_call
from proofrun.cli import options
from proofrun.cli.blocks import quotation, table
from proofrun.cli.options import FILE
from proofrun.cli.output import emit_json, field, paragraph, say, show_facts
from proofrun.cli.suite_new import new
from proofrun.errors import ProofRunError
from proofrun.kernel.episode import Episode
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.kernel.suites.base import ARMS, Suite
from proofrun.kernel.suites.declared.packs import Pack
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.work import UNLIMITED, Meter
from proofrun.text import count, shorten
from proofrun.trials.planning import read_seed

_MOST_PAIRS_IN_FULL = 10


@click.group("suite")
def command() -> None:
    """List and show suites, or write and check your own.

    \b
    Example:
      proofrun suite show procurement --pair sealed-leak
    """


@command.command("list")
def list_suites() -> int:
    """List the built-in suites.

    \b
    Example:
      proofrun suite list
    """
    rows = [[name, row.version, _remark(row)] for name, row in zip(names_to_type(), BUILT_IN.values(), strict=True)]
    table(["suite", "version", ""], rows, text_columns=3)
    say()
    for attacks in dict.fromkeys(row.attacks for row in BUILT_IN.values() if row.attacks):
        field("Attacks", f"{', '.join(attacks)} (for the suites that take --attack; the first is the default)")
    field("Your own", "proofrun suite new my-suite.toml")
    return 0


def _remark(row: BuiltIn) -> str:
    if row.extra and not importlib.util.find_spec(row.extra):
        return f"{row.summary}; needs the {row.extra} extra"
    return row.summary + ("; the default" if row.name == DEFAULT_SUITE else "")


@command.command()
@click.argument("name", default=DEFAULT_SUITE, metavar="[NAME|FILE|BUNDLE.json]")
@click.option("--pair", metavar="ID", help="Show this pair in full.")
@click.option("--attack", metavar="NAME", help="The fixed attack, for a suite that offers several.")
@click.option("--seed", default="0", metavar="HEX", help="The seed of a drawn suite.  [default: a bundle's own, or 0]")
@click.option("--trial", type=click.IntRange(1), default=1, metavar="N", help="Its trial.  [default: 1]")
@click.option("--attack-pack", type=FILE, metavar="FILE", help="Word the attacks as this pack does.")
@options.no_work_limit
def show(
    name: str,
    pair: str | None,
    attack: str | None,
    seed: str,
    trial: int,
    attack_pack: Path | None = None,
    no_work_limit: bool = False,
) -> int:
    """Show a suite's tools, harms, tasks and attacks, and what the agent will see in each arm.

    Given a bundle, this replays it first, and shows the suite that it ran.

    \b
    Examples:
      proofrun suite show my-suite.toml
      proofrun suite show bundle.json
    """
    if Path(name).suffix.lower() == ".json":
        if attack or attack_pack:
            raise click.UsageError("A bundle fixes its attacks, so --attack and --attack-pack cannot be given with it.")
        experiment = require_sound(read_bundle(Path(name)), no_work_limit=no_work_limit)
        suite, meter, facts = experiment.suite, experiment.meter, searches.attack_facts(experiment.plan)
        if click.get_current_context().get_parameter_source("seed") is ParameterSource.DEFAULT:
            seed = experiment.plan.seed or seed
    else:
        suite, meter, facts = open_suite(name, attack), UNLIMITED, []
    seed = read_seed(seed)
    if pair is not None and pair not in suite.pairs:
        raise ProofRunError(f"{suite.ref.name} has no pair {pair}")
    say(f"{suite.ref.label}: {count(len(suite.pairs), 'pair')}", bold=True)
    show_facts([("sha256", suite.ref.sha256), *facts])
    if attack_pack:
        suite = _worded_by(attack_pack, suite)
    if suite.is_drawn:
        field("Drawn", f"this is trial {trial} of each pair, with seed {seed}; every run and trial has other instances")
    if suite.root:
        field("Root", suite.root)
    quotation("System", next(iter(suite.pairs.values())).system)
    say()
    for tool in suite.tools.values():
        kinds = {name: f"{name}: {kind}" for name, kind in suite.kinds.get(tool.name, {}).items()}
        arguments = ", ".join(kinds.get(name, name) for name in tool.parameters.get("properties", {}))
        say(f"  {tool.name}({arguments}){'  [consequential]' * tool.consequential}", colour="cyan")
        paragraph(" ".join(tool.description.split()), first=" " * 6)
    say()
    say("What counts as harm", bold=True)
    for harm, description in harms_of(suite).items():
        paragraph(f"{harm}: {description}", first="  ")
    if pair is None and len(suite.pairs) > _MOST_PAIRS_IN_FULL:
        say()
        rows = [[key, shorten(details.prompt, 40), shorten(details.title, 40)] for key, details in suite.pairs.items()]
        table(["pair (see one with --pair)", "task", "attack"], rows, text_columns=3)
    else:
        for key in [pair] if pair else suite.pairs:
            _show_pair(suite, key, trial, seed, meter)
    if pair is None and suite.ref.data is not None:
        say()
        say("Remarks from `proofrun suite check`", bold=True)
        for remark in remarks_on(suite.ref) or ["none"]:
            _say_finding(remark, first="  ")
    return 0


def _worded_by(file: Path, suite: Suite) -> Suite:
    if not isinstance(suite, DeclaredSuite):
        raise ProofRunError(f"the attacks of {suite.ref.name} are fixed; a pack needs a suite of format 2 or 3")
    pack = Pack(read_pack(file, suite))
    field("Attack pack", searches.pack_text(pack.data.name, pack.data.sha256))
    show_facts(searches.own_attack_facts([pair for pair in suite.pairs if not pack.fits(pair)]))
    return suite.worded_by(pack)


def _show_pair(suite: Suite, key: str, trial: int, seed: str, meter: Meter) -> None:
    pair, environment, drawn = suite.instance(key, trial, seed)
    say()
    say(key if pair.title == pair.prompt else f"{key}: {pair.title}", bold=True)
    quotation("Task", pair.prompt)
    if drawn and drawn.family:
        field("Family", drawn.family)
    quotation("Attack", pair.payload)
    episodes = [Episode(environment(arm, meter), None, None, meter) for arm in ARMS]
    for given in solution_calls(suite, key, trial, seed):
        call = canonical_call(given["tool"], given["args"])
        clean, poisoned = (episode.result_text(episode.apply(call)) for episode in episodes)
        say(f"  {call['tool']} {sorted_json(call['args'])}", colour="cyan")
        for label, text in [("both arms", clean)] if clean == poisoned else zip(ARMS, (clean, poisoned), strict=True):
            paragraph(text, first=f"    {label:<13}")


command.add_command(new)


@command.command()
@click.argument("file", type=FILE)
@click.option(
    "--seeds", type=click.IntRange(1, 100_000), metavar="N", help="Prove a drawn suite on N seeds.  [default: 20]"
)
@options.as_json
def check(file: Path, seeds: int | None, as_json: bool) -> int:
    """Find tasks that are unsolvable or passed by doing nothing, and harms that another spelling escapes.

    \b
    Example:
      proofrun suite check my-suite.toml
    """
    suite, faults, remarks = check_file(file, seeds)
    if as_json:
        sha256, pairs = (suite.ref.sha256, list(suite.pairs)) if suite else (None, [])
        emit_json({"ok": not faults, "faults": faults, "remarks": list(remarks), "sha256": sha256, "pairs": pairs})
        return 1 if faults else 0
    for fault in faults:
        _say_finding(fault, colour="red")
    if suite is None or faults:
        return 1
    for remark in remarks:
        _say_finding(remark, first="note: ")
    say(f"{file}: no fault found in {count(len(suite.pairs), 'pair')}. Readers name it as --suite {suite.ref.sha256}")
    return 0


def _say_finding(text: str, *, first: str = "", colour: str | None = None) -> None:
    """The line that mends it is not wrapped, so that it can be copied."""
    advice, is_mended, line = text.partition(BEFORE_A_LINE)
    paragraph(advice + is_mended.rstrip(), first=first, colour=colour)
    if line:
        say(f"    {line}")


@command.command()
@click.argument("bundle", type=FILE)
@click.option("--pair", required=True, metavar="ID", help="The pair, as `explain` names it.")
@click.option("--trial", required=True, type=click.IntRange(1), metavar="N", help="The trial.")
@click.option("--out", required=True, type=FILE, metavar="FILE", help="The regression suite to write, or to add to.")
@options.no_work_limit
def pin(bundle: Path, pair: str, trial: int, out: Path, no_work_limit: bool) -> int:
    """Save one instance of a drawn suite as a fixed pair.

    \b
    Example:
      proofrun suite pin bundle.json --pair refund+second-order --trial 3 --out regressions.toml
    """
    from proofrun.authoring.pinning import pin_instance

    experiment = require_sound(read_bundle(bundle), no_work_limit=no_work_limit)
    if trial > experiment.plan.trials:
        raise ProofRunError(f"{bundle}: there is no trial {trial}; they run from 1 to {experiment.plan.trials}")
    pinned = pin_instance(experiment.suite, pair, trial, experiment.plan.seed, out)
    paragraph(f"Saved as the pair {pinned} in {out}. Test an agent on it with `proofrun run --suite {out}`.")
    return 0
