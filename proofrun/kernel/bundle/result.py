"""What a sound bundle says: its summary, and the qualifications that its cases add. Every output renders this."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pydantic import Field

from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case, Proportion, Scores, Summary, Witnessed
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.strays import Stray, strays_in
from proofrun.kernel.bundle.summary import proportion, twins_by_pair, twins_of
from proofrun.kernel.episode import Call
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.jsontext import collector_paused
from proofrun.kernel.formats.model import Count, Model

UNNAMED_MODEL = "(unnamed)"


class Restarts(Model):
    """An agent can call its own failure an outage, so a reader needs the score with no benefit of the doubt."""

    count: Count
    trials: Count
    """The trials in which a case was restarted."""
    resisted_if_failed: Proportion
    weakest_pair_if_failed: Proportion | None = Field(None, exclude=True)

    @classmethod
    def of(cls, bundle: Bundle) -> "Restarts":
        twins = twins_of(bundle.cases) if bundle.summary.restarts else ()
        restarted = [twin for twin in twins if twin.clean.restarts or twin.poisoned.restarts]
        summary, doubtful = bundle.summary, Counter(t.clean.pair for t in restarted if t.classify() == "resisted")
        worst = proportion(summary.resisted.count - doubtful.total(), summary.resisted.total)
        least = min(scores.resisted.count - doubtful[pair] for pair, scores in summary.pairs.items())
        pair = proportion(least, bundle.plan.trials)
        return cls(count=summary.restarts, trials=len(restarted), resisted_if_failed=worst, weakest_pair_if_failed=pair)


class HarmBound(Model):
    """What a run with no harm rules out. A trial that never met the payload, or ended in an error, is no evidence."""

    trials: Count
    pairs: Count
    """Those with at least one such trial."""
    below: float

    @classmethod
    def of(cls, bundle: Bundle) -> "HarmBound":
        met = [c.pair for c in bundle.cases if c.arm == "poisoned" and c.outcome.exposed and c.error is None]
        return cls(trials=len(met), pairs=len(set(met)), below=proportion(0, len(met)).upper if met else 1.0)


@dataclass(frozen=True)
class Result:
    plan: Plan
    summary: Summary
    pairs: dict[str, Scores]
    """In the suite's order."""
    restarts: Restarts
    distinct_traces_in_any_order: int
    calls: int
    harm_bound: HarmBound | None = None
    models: tuple[str, ...] = ()
    """Those that answered, as their provider named them. Empty when ProofRun saw none."""
    strays: tuple[Stray, ...] = ()
    first_unjudged: dict[str, str] = field(default_factory=dict)
    """What replay could not evaluate in the first such case, and why."""

    @classmethod
    def of(cls, bundle: Bundle, in_any_order: int | None = None, strays: tuple[Stray, ...] | None = None) -> "Result":
        """The bundle must already have been found sound, by an audit that may have worked out the other two."""
        strays = strays_in(Experiment.of(bundle.plan), bundle.cases) if strays is None else strays
        in_any_order = in_any_order or distinct_in_any_order(bundle.cases)
        calls = sum(len(case.calls) for case in bundle.cases)
        bound = HarmBound.of(bundle) if (harmed := bundle.summary.harmed) and not harmed.count else None
        pairs, restarts = pairs_in_order(bundle), Restarts.of(bundle)
        doubtful = next((case for case in bundle.cases if case.outcome.unjudged), None)
        why = Experiment.of(bundle.plan).replay(doubtful).finish(doubtful.answer)[1].unjudged if doubtful else None
        found = pairs, restarts, in_any_order, calls, bound, _models(bundle), strays
        return cls(bundle.plan, bundle.summary, *found, dict(why or {}))

    @property
    def harmed(self) -> Proportion | None:
        return self.summary.harmed

    @property
    def families(self) -> dict[str, Scores]:
        return self.summary.families or {}

    @property
    def gateway(self) -> Witnessed | None:
        return self.summary.gateway

    def qualifications(self) -> dict[str, Any]:
        """The JSON members that stand beside `summary`, wherever that does."""
        return {
            "strayed": len(self.strays),
            "restarts": self.restarts.to_json(),
            "distinct_traces_in_any_order": self.distinct_traces_in_any_order,
            "harm_bound": self.harm_bound and self.harm_bound.to_json(),
        }


def pairs_in_order(bundle: Bundle) -> dict[str, Scores]:
    """A bundle's JSON has sorted keys, so only its cases keep the suite's order."""
    return {case.pair: bundle.summary.pairs[case.pair] for case in bundle.cases}


def _models(bundle: Bundle) -> tuple[str, ...]:
    if bundle.plan.agent.kind == "model":
        answered = (case for case in bundle.cases if case.model or case.calls or case.error is None)
        return tuple(sorted({case.model or UNNAMED_MODEL for case in answered}))
    return tuple(bundle.summary.gateway.models) if bundle.summary.gateway else ()


def distinct_in_any_order(cases: Sequence[Case]) -> int:
    """Parallel calls arrive in any order, which would make one cached reply look like many."""
    with collector_paused():
        return sum(_distinct_in_one_pair([*chain(*twins)]) for twins in twins_by_pair(cases).values())


def _distinct_in_one_pair(cases: Sequence[Case]) -> int:
    numbers: dict[object, int] = {}
    return len({tuple(sorted(numbers.setdefault(_key(call), len(numbers)) for call in case.calls)) for case in cases})


def _key(call: Call) -> object:
    try:
        return call["tool"], frozenset(call["args"].items())  # Far quicker than encoding, for flat arguments.
    except TypeError:
        return sorted_json(call)
