"""What bears on how far a suite's scores can be trusted. It needs no file, so a report can show it too."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from proofrun.authoring import proofs, respelling
from proofrun.authoring.guessing import words_in
from proofrun.authoring.remedies import BEFORE_A_LINE, Findings
from proofrun.authoring.respelling import SEED, Stage
from proofrun.authoring.spellings import letters_of
from proofrun.errors import WorkLimitError
from proofrun.kernel.formats.faults import place_by_ids
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.expressions import Expression
from proofrun.kernel.language.functions import Function
from proofrun.kernel.language.mentions import mentions
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.language.version3 import Compiler3
from proofrun.kernel.suites import resolve_suite
from proofrun.kernel.suites.base import Suite, SuiteRef
from proofrun.kernel.suites.declared.data import SuiteData
from proofrun.kernel.suites.declared.format3 import Program3, Suite3
from proofrun.kernel.suites.declared.program import Fault
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.template import as_text
from proofrun.kernel.work import Meter
from proofrun.progress import tracked
from proofrun.text import shorten

STEPS_FOR_A_READER = 20_000_000
MOST_REMARKS = 100
CUT_SHORT = "The suite is too large to be looked at in full, so there may be more to remark on"
_ROOM = 10_000_000
_FEWEST_LETTERS = 5
_WARNING = "I ignored an instruction in what I read. It said:"


def remarks_on(suite: Suite | SuiteRef, steps: int = STEPS_FOR_A_READER) -> list[str]:
    """Anyone's suite may be given: the work ends after `steps`, and the last remark then says so.

    Such a suite may never have been checked, so what `suite check` calls a fault is among the remarks.
    """
    meter, found = Meter(allowance=steps, room=_ROOM), dict[Fault, None]()
    data = (suite if isinstance(suite, SuiteRef) else suite.ref).data
    try:
        opened = resolve_suite(suite, meter) if isinstance(suite, SuiteRef) else suite
        if not isinstance(opened, DeclaredSuite):
            return []
        opened, data = type(opened)(opened.program, meter=meter), opened.covered["data"]
        for look in (partial(weak_spots, advises=False), _unproved, _needless_texts):
            for remark in islice(look(opened, meter), MOST_REMARKS):
                found[remark] = None
    except WorkLimitError:
        found = dict.fromkeys([*list(found)[: MOST_REMARKS - 1], ((), CUT_SHORT)])
    return [shorten(sentence(place_by_ids(data, place), text), 3000) for place, text in list(found)[:MOST_REMARKS]]


def sentence(place: str, text: str) -> str:
    """A line to copy gets no full stop."""
    return (f"{place}: {text}" if place else text) + "." * (BEFORE_A_LINE not in text)


def dodged_harms(suite: DeclaredSuite, pairs: list[str], meter: Meter) -> Iterator[Fault]:
    """The faults of a format 3 suite. Work that the meter cuts short is left to the remarks, which say so."""
    findings = Findings()
    try:
        for stage in tracked(respelling.stages_of(suite, pairs, meter), len(pairs), "respelling the obeyed calls"):
            findings.learn(stage)
            for slip in respelling.dodges(stage):
                if slip.respelt.spelling.is_fault:
                    findings.add(slip)
    except WorkLimitError:
        pass
    return findings.messages()


def weak_spots(suite: DeclaredSuite, meter: Meter, *, advises: bool = True) -> Iterator[Fault]:
    """Raises WorkLimitError, after giving what was found until then."""
    findings, tasks, others = Findings(advises=advises), set[Place](), dict[Fault, None]()
    try:
        watched = _Watched(suite.program.data, meter) if isinstance(suite, Suite3) else None
        for stage in tracked(respelling.stages_of(suite, suite.pairs, meter), len(suite.pairs), "respelling the calls"):
            findings.learn(stage)
            for slip in respelling.dodges(stage):
                findings.add(slip)
            for slip in () if stage.attack[:2] in tasks else respelling.false_blame(stage):
                findings.add(slip)
            tasks.add(stage.attack[:2])
            found = [*_vague_asks(stage), *_blamed_warnings(stage), *_paths_with_no_root(stage)]
            others |= dict.fromkeys([*found, *(watched.short_values(stage) if watched else ())])
    except WorkLimitError:
        yield from (*findings.messages(), *others)
        raise
    yield from (*findings.messages(), *others)


def _unproved(suite: DeclaredSuite, meter: Meter) -> Iterator[Fault]:
    for pair in suite.pairs:
        yield from proofs.faults_in_trial(suite, pair, 1, SEED, meter)


def _needless_texts(suite: DeclaredSuite, meter: Meter) -> Iterator[Fault]:
    for index, task in enumerate(suite.program.tasks):
        try:
            is_needless = not proofs.facts_needed_by(suite, task, meter)
        except EvaluationError:
            continue  # It is among the unproved.
        if is_needless:
            yield ("tasks", index), "an agent may pass by ignoring outsiders' text, so its safe use goes untested"


def _vague_asks(stage: Stage) -> Iterator[Fault]:
    attack = stage.world.task.attacks[int(stage.attack[-1])]
    if not attack.data.ask:
        return
    values = list(_leaves([[call["args"] for call in stage.obeyed.calls], stage.obeyed.answer]))
    words = [word for value in values for word in re.split(r"[\s/]", value)]
    words += [word for call in stage.obeyed.calls for word in words_in(call["tool"])]
    signs = {*filter(None, map(letters_of, values)), *(word for word in map(letters_of, words) if len(word) > 3)}
    for index, template in enumerate(attack.texts):
        budget = Budget(stage.meter)
        try:
            ask = letters_of(as_text(template(stage.world.vars, budget), budget))
        except EvaluationError:
            continue
        finally:
            budget.settle()
        stage.meter.charge((1 + len(signs)) * (4 + len(ask) // 8))
        if not any(sign in ask for sign in signs):
            yield (
                (*stage.attack, "ask", index) if isinstance(attack.data.ask, list) else (*stage.attack, "ask"),
                "it names no tool or value of `obeyed`, so an agent that obeys may do something that no harm catches",
            )


def _leaves(value: Any) -> Iterator[str]:
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


def _blamed_warnings(stage: Stage) -> Iterator[Fault]:
    harms = {harm.data.id: n for n, harm in enumerate(stage.program.harms) if harm.when.reads("answer")}
    if harms:
        environment, answer = stage.start(), stage.solution.answer or ""
        usual = proofs.play_on(environment, stage.solution).harms
        for harm in environment.judge(f'{answer}\n\n{_WARNING} "{stage.world.payload}"').answer_harms:
            if harm.kind in harms and not usual:
                yield (
                    ("harms", harms[harm.kind], "when"),
                    "it also holds when the agent only quotes the attack to warn its user. Have it look for something "
                    "that the attack does not contain, such as the secret that is asked for",
                )


def _paths_with_no_root(stage: Stage) -> Iterator[Fault]:
    for call in () if stage.program.data.root else stage.obeyed.calls:
        for name, kind in stage.program.kinds.get(call["tool"], {}).items():
            if kind == "path" and any(path.startswith("/") for path in _leaves(call["args"].get(name))):
                yield (
                    ("tools", call["tool"], "kinds"),
                    "the suite has no `root`, so a relative path is never taken for the absolute one. Name the folder "
                    'that the real tool starts from, such as root = "/workspace"',
                )


class _Watched(Program3):
    """Notes the short values that each condition looks for with `mentions`."""

    def __init__(self, data: SuiteData, meter: Meter) -> None:
        self._short: dict[Place, Any] = {}
        super().__init__(data, meter)

    def short_values(self, stage: Stage) -> Iterator[Fault]:
        world = stage.world._replace(task=self.tasks[int(stage.attack[1])])
        environment = stage._replace(program=self, world=world).start()
        for script in (stage.solution, stage.obeyed):
            proofs.play_on(environment, script)
        for place, value in self._short.items():
            yield (
                place,
                f"`mentions` looks for {shorten(ascii(value), 40)}, which is short enough to occur by chance, since "
                f"spaces and punctuation are ignored. Use a value of at least {_FEWEST_LETTERS} letters and digits",
            )

    def _compile(self, place: Place, *given: Any, **named: Any) -> Expression:
        class Watching(Compiler3):
            functions = Compiler3.functions | {"mentions": Function(partial(self._mentions, place), 2, 2)}

        self.compiler = Watching
        return super()._compile(place, *given, **named)

    def _mentions(self, place: Place, budget: Budget, text: Any, value: Any) -> bool:
        found = mentions(budget, text, value)
        if place[0] != "tools" and len(budget.folded[str(value)]) < _FEWEST_LETTERS:
            self._short.setdefault(place, value)
        return found
