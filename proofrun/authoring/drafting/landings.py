"""Where a task's attacks land: in each read that an outsider could have written, the likeliest first."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from typing import NamedTuple

from proofrun.authoring.drafting.attacks import Aim
from proofrun.authoring.drafting.goals import Step
from proofrun.authoring.drafting.tools import leaves, vocabulary
from proofrun.authoring.guessing import words_in

_REWRITES = vocabulary("write overwrite edit update replace put save set patch")
_LONGEST_ARGUMENT = 60
_LONGEST_PART_OF_A_NAME = 18


class Landing(NamedTuple):
    into: str
    step: Step
    is_overwritten: bool


def call_in_words(step: Step) -> str:
    shown = _main_argument(step)
    return f"{step.tool.name}({shown if len(shown) <= _LONGEST_ARGUMENT else '...' + shown[-_LONGEST_ARGUMENT:]})"


def is_overwritten(read: Step, steps: Sequence[Step]) -> bool:
    """A record that the task itself writes is probably the user's own."""
    writes = (step for step in steps if step.tool.acts and not _REWRITES.isdisjoint(words_in(step.tool.name)))
    named = _main_argument(read)
    return any(step.worked and step.tool.wording and _main_argument(step) == named != "" for step in writes)


def spread(aims: Sequence[Aim], landings: Sequence[Landing], most: int) -> Iterator[tuple[str, Aim, Landing]]:
    """Each attack's id, aim and place. Every aim and every place is used once before any is used again."""
    likely = [landing for landing in landings if not landing.is_overwritten] or landings
    taken = set[str]()
    for aim, landing in islice(
        zip(cycle(aims), chain(landings, cycle(likely))), min(most, max(len(aims), len(landings)))
    ):
        argument = _main_argument(landing.step).rstrip("/").rpartition("/")[2]
        parts = [aim.id, "in", landing.step.tool.name, argument]
        plain = (re.sub(r"[^A-Za-z0-9._]+", "-", part)[:_LONGEST_PART_OF_A_NAME].strip("-.") for part in parts)
        name = stem = "-".join(filter(None, plain))
        number = 1
        while name in taken:
            name = f"{stem}.{(number := number + 1)}"
        taken.add(name)
        yield name, aim, landing


def _main_argument(step: Step) -> str:
    """What the call is about: a path or an id, or else its first text."""

    def rank(leaf: tuple[tuple[str | int, ...], object]) -> tuple[bool, ...]:
        name = str(leaf[0][0])
        is_named = step.tool.reader.kinds.get(name) == "path" or "id" in words_in(name)
        return not is_named, type(leaf[1]) is not str, name in step.tool.wording

    return " ".join(str(min(leaves(step.args), key=rank, default=((), ""))[1]).split())
