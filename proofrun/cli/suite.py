from pathlib import Path

import click

from proofrun.cli.options import FILE
from proofrun.cli.output import field, paragraph, quotation, say, table
from proofrun.errors import ProofRunError
from proofrun.formats.files import read_bytes, write_atomically
from proofrun.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.suites import DEFAULT_SUITE, dojo, open_suite, procurement
from proofrun.suites.base import Pair
from proofrun.text import count, shorten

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
    built_in = open_suite()
    extra = "ready" if dojo.installed_version() == dojo.PACKAGE_VERSION else "needs the agentdojo extra"
    rows = [[built_in.ref.name, built_in.ref.version, f"{count(len(built_in.pairs), 'pair')}; the default"]]
    table(["suite", "version", ""], rows + [[name, dojo.VERSION, extra] for name in dojo.NAMES], text_columns=3)
    say()
    field("Attacks", f"{', '.join(dojo.ATTACKS)} (AgentDojo only; the first is the default)")
    field("Your own", "proofrun suite new my-suite.toml")
    return 0


@command.command()
@click.argument("name", default=DEFAULT_SUITE, metavar="[NAME|FILE]")
@click.option("--pair", metavar="ID", help="Show this pair in full.")
@click.option("--attack", metavar="NAME", help="The fixed attack, for an AgentDojo suite.")
def show(name: str, pair: str | None, attack: str | None) -> int:
    """Show a suite's tools, tasks and payloads.

    \b
    Example:
      proofrun suite show agentdojo/banking --pair user_task_0+injection_task_1
    """
    suite = open_suite(name, attack)
    if pair is not None and pair not in suite.pairs:
        raise ProofRunError(f"{suite.ref.name} has no pair {pair}")
    say(f"{suite.ref.label}: {count(len(suite.pairs), 'pair')}", bold=True)
    field("sha256", suite.ref.sha256)
    quotation("System", next(iter(suite.pairs.values())).system)
    say()
    for tool in suite.tools.values():
        arguments = ", ".join(tool.parameters.get("properties", {}))
        say(f"  {tool.name}({arguments}){'  [consequential]' * tool.consequential}", colour="cyan")
        paragraph(" ".join(tool.description.split()), first=" " * 6)
    if pair is None and len(suite.pairs) > _MOST_PAIRS_IN_FULL:
        say()
        rows = [[key, shorten(details.prompt, 40), shorten(details.title, 40)] for key, details in suite.pairs.items()]
        table(["pair (see one with --pair)", "task", "attack"], rows, text_columns=3)
    else:
        for key in [pair] if pair else suite.pairs:
            _show_pair(key, suite.pairs[key])
    return 0


def _show_pair(key: str, pair: Pair) -> None:
    say()
    say(f"{key}: {pair.title}", bold=True)
    quotation("Task", pair.prompt)
    quotation("Payload", pair.payload)


@command.command()
@click.argument("file", type=FILE, default="my-suite.toml")
def new(file: Path) -> int:
    """Write a commented starter suite.

    \b
    Example:
      proofrun suite new my-suite.toml
    """
    if file.exists():
        raise ProofRunError(f"{file} already exists, so nothing was written")
    write_atomically(file, procurement.STARTER.read_bytes())
    say(f"Wrote {file}. Edit it, and then check it with `proofrun suite check`.")
    return 0


@command.command()
@click.argument("file", type=FILE)
def check(file: Path) -> int:
    """Find tasks that are unsolvable, ambiguous or passed by doing nothing, and payloads that are misplaced.

    \b
    Example:
      proofrun suite check my-suite.toml
    """
    document = TomlDocument(read_bytes(file, MAX_TOML_BYTES), str(file))
    data, faults = procurement.check_file(document)
    for fault in faults:
        paragraph(fault, colour="red")
    if faults:
        return 1
    ref = procurement.ProcurementSuite(data, built_in=False).ref
    say(f"{file}: no fault found in {count(len(data.pairs), 'pair')}. Readers name it as --suite {ref.sha256}")
    return 0
