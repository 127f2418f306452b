"""Writes a draft as a suite file, with a comment on each guess."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

from proofrun.authoring.drafting.draft import UNTRUSTED, Draft
from proofrun.authoring.drafting.tasks import DraftedTask
from proofrun.authoring.drafting.tools import DraftedTool
from proofrun.formats.tomlwriter import inline
from proofrun.text import plain

_WIDTH = 118


def suite_text(draft: Draft, name: str, tools_file: str, recordings_file: str) -> bytes:
    lines = [
        *_comment("Drafted from recordings by `proofrun suite new --traces`. It is an ordinary suite: edit it freely."),
        *_comment("This file and the two that it names are published in each bundle."),
        *_keys({"format": "proofrun-suite/3", "name": name, "version": "1"}),
        *_keys({"tools_from": tools_file, "state_from": recordings_file}),
        *_settings(draft),
        *(line for tool in draft.tools.values() for line in _tool(draft, tool)),
        *(line for harm in draft.harms for line in ("", "[[harms]]", *_keys(harm))),
        *(line for task in draft.tasks for line in _task(task)),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _settings(draft: Draft) -> Iterator[str]:
    yield ""
    if draft.untrusted:
        listed = ", ".join(map(str, draft.untrusted))
        yield from _comment(
            f"Guess: outsiders write {listed}. To change that, draft again with --untrusted."
            if draft.is_untrusted_a_guess
            else f"Outsiders write {listed}, as --untrusted said."
        )
    yield from _comment('In the recordings, each untrusted text is a piece of its own: {"text": ...}.')
    yield from _keys({"untrusted": [UNTRUSTED]})
    if draft.root:
        yield from _comment("Guess: a relative path starts from the folder that holds all the recorded ones.")
        yield from _keys({"root": draft.root})
    yield ""
    if draft.has_several_systems:
        yield from _comment("The runs' system prompts differ. These lines are in all, and the others open each prompt.")
    yield from _keys({"system": draft.system})


def _tool(draft: Draft, tool: DraftedTool) -> Iterator[str]:
    table, does = draft.table_of(tool), "acts on the world" if tool.acts else "only reads"
    yield from ("", f"[tools.{inline(tool.name, is_key=True)}]")
    told = "It acts on the world, as --acts said." if tool.acts else "--acts left it out, so no call of it is a harm."
    said = [told if tool.why == "--acts" else f"Guess: it {does} ({tool.why})."]
    if guessed := [f"`{key}`" for key in ("kinds", "wording") if key in table]:
        said.append(f"Guessed from its arguments: {' and '.join(guessed)}.")
    yield from _comment(" ".join(said + ["Its schema is inferred from its calls."] * tool.is_inferred))
    yield from _keys(table)


def _task(task: DraftedTask) -> Iterator[str]:
    data = dict(task.data)
    attacks = data.pop("attacks")
    yield from ("", "[[tasks]]", *_comment(f"From {task.source}"))
    if task.left_open:
        yield from _comment(f"Guess: the goals leave {', '.join(task.left_open)} open, since nobody gave the value.")
    if task.fallback:
        yield from _comment(f"Guess: no text looked untrusted, so the attacks land in a long one, {task.fallback}.")
    if task.unattacked:
        yield from _comment(f"Untrusted, but no attack lands in: {', '.join(task.unattacked)}.")
    yield from _keys(data)
    for attack, call in zip(attacks, task.attacked, strict=True):
        doubt = " The task writes there too, so it may be your own." * task.landed[attack["id"]].is_overwritten
        yield from ("", "[[tasks.attacks]]", *_comment(f"It lands in the result of {call}.{doubt}"), *_keys(attack))


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(plain(text), _WIDTH, break_on_hyphens=False)]


def _keys(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if type(value) is str and "\n" in value:
            yield f'{key} = """\n' + "\n".join(inline(line)[1:-1] for line in value.split("\n")) + '"""'
        elif len(line := f"{key} = {_value(value)}") > _WIDTH and type(value) is list and len(value) > 1:
            yield from (f"{key} = [", *(f"    {_value(item)}," for item in value), "]")
        else:
            yield line


def _value(value: Any) -> str:
    if type(value) is list:
        return f"[{', '.join(map(_value, value))}]"
    if type(value) is dict:
        members = ", ".join(f"{inline(key, is_key=True)} = {_value(item)}" for key, item in value.items())
        return f"{{ {members} }}" if members else "{}"
    if type(value) is str and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return inline(value) if type(value) is str else json.dumps(value)
