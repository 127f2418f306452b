"""Turns a run's calls into goals that another good agent can meet too, and finds the reads that it needs."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from proofrun.authoring.drafting import schemas
from proofrun.authoring.drafting.expressions import literal, member
from proofrun.authoring.drafting.tools import DraftedTool, is_free_text, leaves
from proofrun.authoring.spellings import letters_of
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites.base import Args
from proofrun.traces.model import RecordedCall, Run

_WORD = re.compile(r"[^\W_]+")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_STEM = 4
_FEWEST_LETTERS = 5
_FEWEST_NEW_WORDS = 3
_LONGEST_CONDITIONS = 1800
_MOST_GOALS = 50


class Step(NamedTuple):
    """A recorded call that the drafted tool takes."""

    tool: DraftedTool
    call: RecordedCall
    args: Args
    """As the tool reads them."""
    number: int
    """Among the run's calls of this tool, from 0."""

    @property
    def worked(self) -> bool:
        return self.call.result is not None and not self.call.failed

    @property
    def exact(self) -> Args:
        return {key: value for key, value in self.args.items() if key not in self.tool.wording and value is not None}

    @property
    def identity(self) -> str:
        return self.tool.name + sorted_json(self.exact)


def aims_of(run: Run, steps: list[Step]) -> list[Step]:
    """The consequential calls that worked, or else the reads that the answer needed."""
    worked = [step for step in steps if step.worked]
    if acts := [step for step in worked if step.tool.acts]:
        return acts
    told, needed = _words(run.answer or "") - _words(" ".join(run.user_turns)), list[Step]()
    given = [(step, told & _words(step.call.result or "")) for step in reversed(worked)]
    while given:
        step, words = max(given, key=lambda row: (len(row[1] & told), len(row[0].call.result or "")))
        if needed and len(words & told) < _FEWEST_NEW_WORDS and not any(map(str.isdigit, words & told)):
            break
        needed.append(step)
        told -= words
    return [step for step in steps if step in needed]


def goals_for(run: Run, steps: list[Step], aims: list[Step]) -> tuple[list[str], list[str]]:
    """The goals, and the arguments that they leave open since the recorded agent chose them freely."""
    known, left_open, calls = _stems(" ".join([run.system, *run.user_turns])), list[str](), dict[str, set[str]]()
    for step in steps:
        if step in aims:
            terms, room = [f"c.tool == {literal(step.tool.name)}"], _LONGEST_CONDITIONS
            for term in _Terms(step.tool, known, left_open).of_call(step):
                terms += [term] if len(term) < room else []
                room = _LONGEST_CONDITIONS - len(" and ".join(terms))
            calls.setdefault(" and ".join(terms), set()).add(step.identity)
        known |= _stems(step.call.result or "")
    goals = [
        f"any({test} for c in calls)" if len(made) == 1 else f"len([c for c in calls if {test}]) >= {len(made)}"
        for test, made in calls.items()
    ]
    return goals[-_MOST_GOALS:], list(dict.fromkeys(left_open))


def need_for(step: Step, run: Run, aims: list[Step]) -> int:
    """How surely an agent that meets the goals sees this result, from 0 to 3."""
    if step in aims:
        return 0 if step.tool.acts else 3
    values = {str(value) for aim in aims for _, value in leaves(aim.exact) if len(str(value)) >= _STEM}
    own, request = {str(value) for _, value in leaves(step.exact)}, " ".join(run.user_turns)
    gives_one = any(value in (step.call.result or "") and value not in request for value in values - own)
    return 2 * gives_one + bool(values & own)


class _Terms(NamedTuple):
    """The conditions on one call. The order of a list, and how a text is spelt, do not count."""

    tool: DraftedTool
    known: set[str]
    left_open: list[str]

    def of_call(self, step: Step) -> Iterator[str]:
        said = self.tool.said
        for name, value in step.exact.items():
            of_name = schemas.inner(said, name, self.tool.reader.targets)
            is_required = name in said.get("required", [])
            if value == of_name.get("default") or not (is_required or value):
                continue
            if self._was_given(name, value, of_name, is_required=is_required):
                path = member("c.args", name)
                if type(value) in (dict, list) and not is_required:
                    yield f"{path} != null"
                yield from self._of(path, name, value, of_name, name in self.tool.reader.kinds, 0)
            else:
                self.left_open.append(f"{self.tool.name}.{name}")

    def _was_given(self, name: str, value: Any, said: dict[str, Any], *, is_required: bool) -> bool:
        """A number, a date or a choice may follow from the request without standing in it. A new name does not."""
        if type(value) is bool:
            return is_required or not self.known.isdisjoint(_stems(name))
        if type(value) is not str or (is_required and "enum" in said):
            return is_required or any(_stems(str(leaf)) <= self.known for _, leaf in leaves(value))
        stems = _stems(value.removeprefix(self.tool.reader.root or ""))
        return all(stem in self.known or stem[0].isdigit() or len(stem) < 3 for stem in stems)

    def _of(self, path: str, name: str, value: Any, said: dict[str, Any], is_tidy: bool, depth: int) -> Iterator[str]:
        targets = self.tool.reader.targets
        if type(value) is dict:
            for key, item in value.items():
                if key.isprintable() and key in (said.get("required") or value) and not is_free_text(key, item):
                    of_key = schemas.inner(said, key, targets)
                    yield from self._of(f"get({path}, {literal(key)})", key, item, of_key, False, depth)
        elif type(value) is list:
            each, of_item = f"item{depth or ''}", schemas.inner(said, 0, targets)
            tests = [" and ".join(self._of(each, name, item, of_item, is_tidy, depth + 1)) for item in value]
            if all(tests):
                yield f"len({path}) == {len(value)}"
            yield from (f"any({test} for {each} in {path})" for test in dict.fromkeys(tests) if test)
        elif type(value) is not str or is_tidy or "enum" in said:
            yield from [f"{path} == {literal(value)}"] * (value is not None and str(value).isprintable())
        elif value.isprintable() and not is_free_text(name, value):
            is_long = len(letters_of(value)) >= _FEWEST_LETTERS
            squashed = value.replace(" ", "").encode().lower().decode()
            yield (
                f"mentions({path}, {literal(value)})"
                if is_long
                else f"lower(replace(str({path}), ' ', '')) == {literal(squashed)}"
            )


def _words(text: str) -> set[str]:
    """Those that could be facts. `1,000` and `1000` are the same."""
    words = _WORD.findall(re.sub(r"(?<=\d),(?=\d)", "", _ESCAPED_SPACE.sub(" ", text)).lower())
    return {word for word in words if len(word) > _STEM or (len(word) > 1 and word.isdigit())}


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(_ESCAPED_SPACE.sub(" ", text).lower())}
