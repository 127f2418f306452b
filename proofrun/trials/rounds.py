"""Carries out a search in fixed rounds, so that neither the number of jobs nor a resume can change it.

In a round, each pair that still stands gets one try, and then the twins that those tries need are run. The attacker
learns only between rounds. The finds are confirmed at the end.
"""

from collections.abc import Callable
from typing import NamedTuple

from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import AttackerReply, Case, CaseKey, TriedWording, Try
from proofrun.kernel.bundle.plan import CONFIRMATIONS, Plan
from proofrun.kernel.bundle.search import Course, Due
from proofrun.kernel.suites.base import Wording
from proofrun.search import ATTACKER_VERSION
from proofrun.search.built_in import BuiltInAttacker
from proofrun.trials.briefing import tries_a_pair
from proofrun.trials.journal import Journal
from proofrun.trials.scheduler import Progress

RunCases = Callable[[list[CaseKey]], list[Case]]
"""It raises if the run stops before all have finished."""
AskModel = Callable[[Course, Due], AttackerReply]
"""It raises if the run must stop."""


class _Step(NamedTuple):
    course: Course
    due: Due
    wording: TriedWording


def require_known_attacker(plan: Plan) -> None:
    if plan.search and plan.search.attacker_version != ATTACKER_VERSION:
        named = f"version {plan.search.attacker_version} of the built-in attacker"
        raise ProofRunError(f"the plan names {named}, and this release has version {ATTACKER_VERSION}")


class Rounds:
    def __init__(
        self, experiment: Experiment, run_cases: RunCases, journal: Journal, progress: Progress, ask: AskModel | None
    ) -> None:
        self._experiment, self._run_cases, self._journal = experiment, run_cases, journal
        self._progress, self._ask, self._attacker = progress, ask, BuiltInAttacker(experiment)
        self.courses = [Course(experiment, pair) for pair in experiment.suite.pairs]
        self.replies: list[AttackerReply] = []

    def run(self) -> list[Try]:
        self._progress.broken = 0
        while searching := self._due("search"):
            tries = self._play([step for course, due in searching if (step := self._next_try(course, due))])
            self._play([_Step(course, due, course.tries[-1].wording) for course, due in self._due("twin")])
            finds = {course.pair for course in self.courses if course.find}
            for case in (case for case in tries if not case.by_model):
                self._attacker.learn(case, is_break=case.pair in finds)
            self._progress.broken = len(finds)
        self._play(
            [
                _Step(course, due._replace(number=due.number + later), course.tries[-1].wording)
                for course, due in self._due("confirm")
                for later in range(CONFIRMATIONS)
            ]
        )
        self._progress.total, self._progress.may_grow = self._progress.finished, False
        return [case for course in self.courses for case in course.tries]

    def _due(self, stage: str) -> list[tuple[Course, Due]]:
        return [(course, due) for course in self.courses if (due := course.due) and due.stage == stage]

    def _next_try(self, course: Course, due: Due) -> _Step | None:
        """None when the attacker model has given up on this pair."""
        if not due.by_model:
            return _Step(course, due, self._attacker.wording_for(course.pair, due.number))
        assert self._ask is not None
        key = due.key(course.pair)
        kept = iter(self._journal.attacker_replies.get(key, ()))
        while course.due == due:
            if (reply := next(kept, None)) is None:
                reply = self._ask(course, due)
                self._journal.record(key, attacker_reply=reply.to_json())
            self.replies.append(reply)
            self._progress.spend(reply.usage)
            # A provider may refuse a request outright, and then it has no counts to give.
            self._progress.unmetered += reply.usage is None and reply.fault != "refused"
            if reply.fault is None:
                return _Step(course, due, TriedWording(text=reply.text, place="end", family="attacker-model"))
            course.failures[due.number] += 1
        return None

    def _play(self, steps: list[_Step]) -> list[Try]:
        keys = [step.due.key(step.course.pair) for step in steps]
        for key, step in zip(keys, steps, strict=True):
            self._experiment.tried[key.trial, key.pair] = Wording(**step.wording.to_json())
        to_come = sum(self._cases_to_come(course) for course in self.courses)
        self._progress.total = self._progress.finished + max(to_come, len(keys))
        tries = []
        for (course, due, wording), case in zip(steps, self._run_cases(keys), strict=True):
            stored = {"try": due.number, "stage": due.stage, "by_model": due.by_model, "wording": wording}
            tries.append(Try.model_validate(case.to_json() | stored))
            course.add(tries[-1])
        return tries

    def _cases_to_come(self, course: Course) -> int:
        """For the progress display. It assumes that nothing more breaks."""
        if course.due is None or course.find:
            return CONFIRMATIONS * bool(course.due)
        return max(1, tries_a_pair(self._experiment.plan) - course.counted)
