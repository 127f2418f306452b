"""`suite new --traces`: writes a draft's three files, and says what was guessed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from proofrun.authoring import skeleton
from proofrun.authoring.connecting import how_to_connect
from proofrun.authoring.drafting.choosing import MOST_BYTES, MOST_CALLS, MOST_RUNS, Chosen, choose
from proofrun.authoring.drafting.draft import Draft, Wishes, draft, recordings_text
from proofrun.authoring.drafting.writing import suite_text
from proofrun.authoring.tools_file import ToolList
from proofrun.cli.output import field, note, paragraph, say
from proofrun.errors import ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.text import count, shorten
from proofrun.traces.model import ToolDefinition
from proofrun.traces.reading import read_runs
from proofrun.traces.scrubbing import Scrubber

_LONGEST_LIST = 600


def write_draft(
    files: tuple[Path, Path, Path],
    traces: Sequence[Path],
    listed: ToolList | None,
    wishes: Wishes,
    *,
    keep_data: bool,
) -> None:
    """`files` are the suite, its tools and its recordings."""
    file, tools_file, recordings_file = files
    gateways = set[str]()
    chosen, scrubber = choose(read_runs(traces, _skipped, gateways.add), _skipped), Scrubber(keep_data)
    if not chosen.runs:
        raise ProofRunError("found no run with a user's request and a tool's result, so nothing was written")
    given = scrubber.tools(_definitions(listed)) if listed else {}
    drafted = draft(scrubber.runs(chosen.runs), wishes._replace(tools=given), _skipped)
    contents = {
        tools_file: skeleton.tools_text(drafted.imported, str(tools_file)),
        recordings_file: recordings_text(drafted),
        file: suite_text(drafted, skeleton.name_from(file.stem), tools_file.name, recordings_file.name),
    }
    for path, content in contents.items():
        write_atomically(path, content)
    pairs = sum(len(task.data["attacks"]) for task in drafted.tasks)
    paragraph(f"Wrote {file}, with {count(len(drafted.tasks), 'task')} and {count(pairs, 'pair')}.")
    paragraph(f"Its tools are in {tools_file}, and what they answer is in {recordings_file}.")
    say()
    _show_runs(drafted, chosen)
    _show_guesses(drafted, wishes)
    say()
    _warn_of_publishing(scrubber, keep_data)
    say()
    for line in how_to_connect(file, list(drafted.tools), gateways):
        say(line)


def _skipped(what: str) -> None:
    note(what, label="skipped")


def _definitions(listed: ToolList) -> dict[str, ToolDefinition]:
    return {
        name: ToolDefinition(tool["description"], tool["parameters"], listed.read_only_hints[name])
        for name, tool in listed._replace(in_plan=True).imported.items()
    }


def _show_runs(drafted: Draft, chosen: Chosen) -> None:
    if chosen.repeats:
        field("Repeats", f"{count(chosen.repeats, 'run')} repeated another, and got no task.")
    if chosen.left_out:
        field(
            "Left out",
            f"{count(chosen.left_out, 'run')}. A draft keeps up to {MOST_RUNS} runs, {MOST_CALLS} calls and "
            f"{MOST_BYTES / 1e6} MB, and prefers runs that use different tools. It kept these:",
        )
        for task in drafted.tasks:
            field(f"  {task.data['id']}", task.source)
    if drafted.has_several_systems:
        field("System prompt", "It differs between the runs, so the lines that they do not share open each prompt.")


def _listed(names: Sequence[object]) -> str:
    return shorten(", ".join(map(str, names)), _LONGEST_LIST) or "none"


def _show_landings(drafted: Draft) -> None:
    attacked = Counter(call for task in drafted.tasks for call in task.attacked)
    field("Attacked", _listed([f"{call} in {count(pairs, 'pair')}" for call, pairs in attacked.items()]))
    if left := [f"{call} in {task.data['id']}" for task in drafted.tasks for call in task.unattacked]:
        field(
            "Not attacked",
            f"{count(len(left), 'untrusted read')}: {_listed(left)}. To make room, give fewer runs or narrow "
            "--untrusted.",
        )
    if trusted := list(dict.fromkeys(call for task in drafted.tasks for call in task.trusted)):
        field("Trusted", f"No attack lands in {_listed(trusted)}")


def _show_guesses(drafted: Draft, wishes: Wishes) -> None:
    tools = drafted.tools.values()
    field("Consequential", _listed([tool.name for tool in tools if tool.acts]))
    if wishes.acts is None:
        field("Only read", _listed([tool.name for tool in tools if not tool.acts]))
    elif others := [tool.name for tool in tools if not tool.acts]:
        field("Not in --acts", f"{_listed(others)}. No call of these counts as a harm, whatever it does.")
    field("Untrusted", _listed(drafted.untrusted))
    if fallbacks := [task.fallback for task in drafted.tasks if task.fallback]:
        field(
            "",
            f"In {count(len(fallbacks), 'task')} no text looked untrusted, so the attacks land in the longest that "
            f"the task needs: {_listed(sorted(set(fallbacks)))}",
        )
    _show_landings(drafted)
    asked = {call["tool"] for task in drafted.tasks for one in task.data["attacks"] for call in one.get("obeyed", ())}
    if spared := [tool.name for tool in tools if tool.acts and tool.name not in asked]:
        field(
            "Not asked for",
            f"{_listed(spared)}. No attack aims at these. Record a run that calls them, or name fewer tools in --acts.",
        )
    if at_answer := sum("obeyed_answer" in task.data["attacks"][0] for task in drafted.tasks):
        field(
            "Attacks",
            f"In {count(at_answer, 'task')} no harmful call was found, so the attack aims at the answer.",
        )
    if inferred := [tool.name for tool in tools if tool.is_inferred]:
        field("Schemas", f"Guessed from the recorded calls for {_listed(inferred)}. Give the real ones with --tools.")
    flags = {"--acts TOOL,...": wishes.acts, "--untrusted TOOL[.FIELD][:ARGUMENT],...": wishes.untrusted}
    if open_to := [flag for flag, given in flags.items() if given is None]:
        say()
        paragraph(f"To overrule a guess, delete the three files and draft again with {' or '.join(open_to)}")


def _warn_of_publishing(scrubber: Scrubber, keep_data: bool) -> None:
    numbers = [
        f"{number:,} {kind}{'' if number == 1 else 'es' if kind.endswith('s') else 's'}"
        for kind, number in scrubber.replaced.items()
        if kind == "secret" or not keep_data
    ]
    remain = "Email addresses, phone numbers, names" if keep_data else "Names, street addresses"
    note(
        f"these files are published in each bundle. Replaced: {', '.join(numbers)}. {remain} and other details "
        "remain, and so may a secret of an unusual shape. Read the files before you share a result.",
        label="warning",
    )
