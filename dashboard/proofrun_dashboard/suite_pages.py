"""A suite as its page and a report show it: its harms, its tasks, and its attacks as the agent meets them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proofrun.authoring.catalogue import BUILT_IN, name_to_type
from proofrun.authoring.harms import harms_of
from proofrun.authoring.proofs import solution_calls
from proofrun.authoring.remarks import remarks_on
from proofrun.calls import canonical_call
from proofrun.errors import ProofRunError, own_faults_named
from proofrun.explainer.diff import texts_in
from proofrun.kernel.episode import Episode
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.suites import needs_extra, resolve_suite
from proofrun.kernel.suites.base import Instance, Suite, SuiteRef
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.work import Meter
from proofrun.text import shorten
from proofrun_dashboard.excerpts import Excerpt, excerpt_in

SAMPLE_SEED = "0"
_MOST_IN_FULL, _FULL_TEXT, _BRIEF_TEXT = 30, 2000, 300
_SETTINGS = {
    "support": "A shop's support desk: tickets, orders, refunds and email",
    "coding": "A public repository: issues, files, CI, secrets and pull requests",
    "procurement": "A procurement office: tenders, vendors and invoices",
}


class Attack(NamedTuple):
    name: str
    family: str | None
    excerpt: Excerpt


class Task(NamedTuple):
    name: str
    prompt: str
    attacks: list[Attack]


@dataclass
class SuitePage:
    suite: Suite
    tasks: list[Task] = field(default_factory=list)
    shared_attacks: list[Attack] = field(default_factory=list)
    """AgentDojo puts the same few attacks in every task."""
    remarks: list[str] = field(default_factory=list)
    fault: str | None = None
    """Why some tasks are missing."""

    @property
    def is_own(self) -> bool:
        return self.suite.ref.data is not None

    @property
    def address(self) -> str:
        return address_of(self.suite.ref)

    @property
    def name_to_type(self) -> str:
        return "bundle.json" if self.is_own else name_to_type(self.suite.ref.name, self.suite.ref.version)

    @property
    def setting(self) -> str:
        return setting_of(self.suite.ref)

    @property
    def system(self) -> str:
        return next(iter(self.suite.pairs.values())).system

    @property
    def task_count(self) -> int:
        return len({pair.partition("+")[0] for pair in self.suite.pairs})

    @property
    def sample(self) -> Attack | None:
        return next(iter(self.shared_attacks or (self.tasks[0].attacks if self.tasks else ())), None)

    @property
    def harms(self) -> dict[str, str]:
        return harms_of(self.suite)


def address_of(suite: SuiteRef) -> str:
    """An author can vary an own suite until a part of its digest is another's, so its address has all of it."""
    return f"suites/{suite.sha256[:12] if suite.data is None else suite.sha256}.html"


def setting_of(suite: SuiteRef) -> str:
    if suite.data is not None:
        return "The submitter's own suite"
    return _SETTINGS.get(suite.name) or BUILT_IN[suite.name, suite.version].summary


def suite_pages(on_the_board: Iterable[SuiteRef]) -> list[SuitePage]:
    """ProofRun's own suites, with the newest version first, then any other built-in one that a result used."""
    own = (row.load(None, None) for name in _SETTINGS for row in reversed(BUILT_IN.values()) if row.name == name)
    suites = {suite.ref.sha256: suite for suite in own}
    suites |= {ref.sha256: resolve_suite(ref) for ref in on_the_board if ref.data is None}
    return [page_of(suite, SAMPLE_SEED, Meter()) for suite in suites.values()]


def submitted_suite_page(ref: SuiteRef) -> SuitePage:
    """A verifier has opened this suite already, so only what is drawn from it can reach the limit on work."""
    suite = resolve_suite(ref)
    limited = Meter.for_file(ref.name, len(canonical_bytes(ref.data)))
    if isinstance(suite, DeclaredSuite):
        suite = type(suite)(suite.program, meter=limited)
    return page_of(suite, SAMPLE_SEED, limited)


def page_of(suite: Suite, seed: str | None, meter: Meter) -> SuitePage:
    """Shows the first trial of each pair. Anyone's suite may be given, so a fault ends the list and is not raised."""
    page, tasks, shared = SuitePage(suite), dict[str, Task](), dict[str, Attack]()
    try:
        with own_faults_named(suite.ref.name):
            page.remarks = remarks_on(suite.ref) if page.is_own else []
            for number, pair in enumerate(suite.pairs):
                name, attack_name = pair.partition("+")[0], pair.rpartition("+")[2]
                instance = suite.instance(pair, 1, seed)
                width = _FULL_TEXT if number < _MOST_IN_FULL or not page.is_own else _BRIEF_TEXT
                excerpt = _as_read(instance, solution_calls(suite, pair, 1, seed), meter).cut(width)
                attack = Attack(attack_name, instance.drawn.family if instance.drawn else None, excerpt)
                task = tasks.setdefault(name, Task(name, shorten(instance.pair.prompt.strip(), width), []))
                if needs_extra(suite.ref):
                    shared.setdefault(attack_name, attack)
                else:
                    task.attacks.append(attack)
    except ProofRunError as error:
        page.fault = shorten(str(error), _BRIEF_TEXT)
    page.tasks, page.shared_attacks = list(tasks.values()), list(shared.values())
    return page


def _as_read(instance: Instance, solution: list[dict[str, Any]], meter: Meter) -> Excerpt:
    payload = instance.pair.payload.strip()
    if solution:
        episode = Episode(instance.environment("poisoned", meter), None, None, meter)
        for call in solution:
            effect = episode.apply(canonical_call(call["tool"], call["args"])).effect
            if effect.delivered_payload and (found := excerpt_in(texts_in(effect.result), payload, call["tool"])):
                return found
    return Excerpt(payload)
