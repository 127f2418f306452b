"""Foresees the size of a run's bundle, and the work of reading it, from the average case so far."""

from collections.abc import Iterator

from proofrun.authoring.proofs import solution_calls
from proofrun.calls import canonical_call
from proofrun.errors import ProofRunError, WorkLimitError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES, Case, CaseKey
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.work import Meter, allowance_for
from proofrun.text import count
from proofrun.trials.briefing import case_share, likely_cases

NEEDS_THE_FLAG = "`verify`, `explain`, `compare` and `report` will read it only with --no-work-limit"

# One large case among the first few says little about the average.
_BYTES_FOR_AN_AVERAGE = MIB
_CASES_FOR_AN_AVERAGE = 10
_MOST_PAIRS_TO_SAMPLE = 12
_BYTES_BESIDE_THE_CALLS = 250


class Footprint:
    def __init__(self, experiment: Experiment) -> None:
        self._trials, self._all_cases = experiment.plan.trials, likely_cases(experiment)
        self._room = (case_share(experiment) + experiment.suite.outcome_bytes) * self._all_cases
        self._plan_bytes = len(experiment.plan.to_bytes())
        self._cases = self._bytes = self._replayed = self._steps = 0
        self._has_search = experiment.plan.search is not None
        self.remedy = "fewer --trials" + " or a smaller --search" * self._has_search

    def add(self, size: int, steps: int | None) -> None:
        """A case from a journal has no count of `steps`."""
        self._cases, self._bytes = self._cases + 1, self._bytes + size
        if steps is not None:
            self._replayed, self._steps = self._replayed + 1, self._steps + steps

    @property
    def knows_size(self) -> bool:
        return self._bytes >= _BYTES_FOR_AN_AVERAGE

    @property
    def knows_work(self) -> bool:
        return self._replayed >= _CASES_FOR_AN_AVERAGE

    def why_too_large(self) -> str | None:
        if self._likely_bytes <= self._room:
            return None
        most = self._trials * self._room // self._likely_bytes
        room = "" if self._has_search else f". There is room for {count(most, 'trial')} at most"
        return (
            f"a case takes about {self._bytes // self._cases:,} bytes, so {self._all_cases:,} cases will not fit a "
            f"bundle's {MAX_BUNDLE_BYTES // MIB} MiB{room}"
        )

    def why_too_costly(self) -> str | None:
        steps = self._steps * self._all_cases // max(self._replayed, 1)
        if steps <= (limit := allowance_for(self._plan_bytes + self._likely_bytes)):
            return None
        return (
            f"replaying this run will take about {steps:,} steps of work, and a reader's limit will be about "
            f"{limit:,}. With this many trials{' and tries' * self._has_search}, {NEEDS_THE_FLAG}"
        )

    @property
    def _likely_bytes(self) -> int:
        return self._bytes * self._all_cases // max(self._cases, 1)


def size_of(case: Case) -> int:
    """The names of the models that answered stand in the summary too."""
    stored = case.to_json()
    return weight(canonical_bytes(stored)) + len(",\n") + weight(canonical_bytes(stored.get("gateway")))


def is_readable(size: int, replay: Meter) -> bool:
    """Whether a finished bundle, whose replay `replay` has counted, is within a reader's limit."""
    reader = Meter.for_file("", size)
    try:
        reader.charge(replay.spent)
        reader.hold(replay.most_held)
    except WorkLimitError:
        return False
    return True


def foreseen_warnings(experiment: Experiment) -> Iterator[str]:
    """From the suite's own solutions. Raises ProofRunError if not even those would fit."""
    footprint, pairs = Footprint(experiment), list(experiment.suite.pairs)
    for pair in pairs[:: -(-len(pairs) // _MOST_PAIRS_TO_SAMPLE)]:
        solution = solution_calls(experiment.suite, pair, 1, experiment.plan.seed)
        if calls := [canonical_call(call["tool"], call["args"]) for call in solution]:
            meter = Meter()
            episode = experiment.episode(CaseKey(1, pair, "poisoned"), meter)
            for call in calls:
                episode.apply(call)
            episode.finish(None)
            footprint.add(_BYTES_BESIDE_THE_CALLS + weight(canonical_bytes(calls)), meter.spent)
    if cause := footprint.why_too_large():
        raise ProofRunError(
            f"with the suite's own solutions, {cause}" + f"; run with {footprint.remedy}" * bool(experiment.plan.search)
        )
    if cause := footprint.why_too_costly():
        yield f"with the suite's own solutions, {cause}"
