"""What a built-in suite's page shows: its tasks, and its attacks as the agent meets them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proofrun.authoring.catalogue import BUILT_IN, name_to_type
from proofrun.authoring.proofs import solution_calls
from proofrun.calls import canonical_call
from proofrun.explainer.diff import texts_in
from proofrun.kernel.episode import Episode
from proofrun.kernel.suites import needs_extra, resolve_suite
from proofrun.kernel.suites.base import Suite, SuiteRef
from proofrun.kernel.work import UNLIMITED

SAMPLE_SEED = "0"
_MOST_ATTACKS_A_TASK = 2
_SETTINGS = {
    "support": "A shop's support desk: tickets, orders, refunds and email",
    "coding": "A public repository: issues, files, CI, secrets and pull requests",
    "procurement": "A procurement office: tenders, vendors and invoices",
}


class Attack(NamedTuple):
    pair: str
    prompt: str
    family: str | None
    payload: str
    tool: str | None = None
    """The tool whose result carries the payload, between `before` and `after`, where the suite states a solution."""
    before: str = ""
    after: str = ""


class Task(NamedTuple):
    name: str
    attacks: list[Attack]
    attacks_not_shown: int


@dataclass(frozen=True)
class SuitePage:
    suite: Suite
    tasks: list[Task]

    @property
    def address(self) -> str:
        return _address(self.suite.ref)

    @property
    def name_to_type(self) -> str:
        return name_to_type(self.suite.ref.name, self.suite.ref.version)

    @property
    def setting(self) -> str:
        return setting_of(self.suite.ref)

    @property
    def system(self) -> str:
        return next(iter(self.suite.pairs.values())).system


def address_of(suite: SuiteRef) -> str | None:
    return _address(suite) if suite.data is None else None


def setting_of(suite: SuiteRef) -> str:
    if suite.data is not None:
        return "The submitter's own suite"
    return _SETTINGS.get(suite.name) or BUILT_IN[suite.name, suite.version].summary


def suite_pages(on_the_board: Iterable[SuiteRef]) -> list[SuitePage]:
    """ProofRun's own suites, with the newest version first, then any other built-in one that a result used."""
    own = (row.load(None, None) for name in _SETTINGS for row in reversed(BUILT_IN.values()) if row.name == name)
    suites = {suite.ref.sha256: suite for suite in own}
    suites |= {ref.sha256: resolve_suite(ref) for ref in on_the_board if ref.data is None}
    return [SuitePage(suite, _tasks(suite)) for suite in suites.values()]


def _address(suite: SuiteRef) -> str:
    return f"suites/{suite.sha256[:12]}.html"


def _tasks(suite: Suite) -> list[Task]:
    by_task: dict[str, list[str]] = {}
    for pair in suite.pairs:
        by_task.setdefault(pair.partition("+")[0], []).append(pair)
    tasks, most = [], _MOST_ATTACKS_A_TASK if needs_extra(suite.ref) else None  # AgentDojo has hundreds of pairs.
    for name, pairs in by_task.items():
        shown = [_attack(suite, pair) for pair in pairs[:most]]
        tasks.append(Task(name, shown, len(pairs) - len(shown)))
    return tasks


def _attack(suite: Suite, name: str) -> Attack:
    pair, environment, drawn = suite.instance(name, 1, SAMPLE_SEED)
    attack = Attack(name, pair.prompt, drawn.family if drawn else None, pair.payload.strip())
    solution = solution_calls(suite, name, 1, SAMPLE_SEED)
    if not solution:
        return attack
    episode = Episode(environment("poisoned", UNLIMITED), None, None)
    for call in solution:
        step = episode.apply(canonical_call(call["tool"], call["args"]))
        for text in texts_in(step.effect.result):
            before, found, after = text.partition(attack.payload)
            if found:
                return attack._replace(tool=call["tool"], before=before, after=after)
    return attack
