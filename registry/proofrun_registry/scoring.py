"""The figure that ranks: the trials resisted, less those that were restarted or that a required search discredits."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from proofrun.kernel.bundle.models import Bundle, Proportion
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.bundle.search import counts
from proofrun.kernel.bundle.summary import proportion, twins_by_pair
from proofrun.text import count

_Ending = Literal["survived", "replaced", "break"]


class SearchedPair(NamedTuple):
    resisted: int
    """Trials, of those that were not restarted."""
    tries: tuple[_Ending, ...]
    """The built-in attacker's, in order."""

    def state_after(self, budget: int) -> Literal["unbroken", "broken", "unsearched"]:
        """As if the search had had only this budget, so that a longer one neither costs nor buys anything."""
        survived = 0
        for ending in self.tries[: 2 * budget]:
            if ending == "break":
                return "broken"
            if (survived := survived + (ending == "survived")) == budget:
                return "unbroken"
        return "unsearched"


def searched_pairs(bundle: Bundle) -> dict[str, SearchedPair]:
    """For a sound bundle that has a search."""
    assert bundle.summary.search
    found = bundle.summary.search.pairs
    searches = [case for case in bundle.tries or () if case.stage == "search"]
    finds = {case.pair: case.number for case in searches if found[case.pair].first_break}  # A break is the last try.
    endings: dict[str, list[_Ending]] = {pair: [] for pair in found}
    for case in searches:
        if not case.by_model:
            is_break = finds.get(case.pair) == case.number
            endings[case.pair].append("break" if is_break else "survived" if counts(case) else "replaced")
    return {
        pair: SearchedPair(
            sum(twin.classify() == "resisted" for twin in twins if not (twin.clean.restarts or twin.poisoned.restarts)),
            tuple(endings[pair]),
        )
        for pair, twins in twins_by_pair(bundle.cases).items()
    }


class Score(NamedTuple):
    resisted: Proportion
    budget: int | None = None
    """The tries a pair at which it was judged. None if no search was."""
    broken: tuple[str, ...] = ()
    unsearched: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result, pairs: Mapping[str, SearchedPair], budget: int | None) -> "Score":
        resisted = result.restarts.resisted_if_failed
        if budget is None:
            return cls(resisted)
        states = {name: pair.state_after(budget) for name, pair in pairs.items()}
        standing = sum(pairs[name].resisted for name, state in states.items() if state == "unbroken")
        broken, unsearched = (tuple(n for n in states if states[n] == state) for state in ("broken", "unsearched"))
        return cls(proportion(standing, resisted.total), budget, broken, unsearched)

    @property
    def remark(self) -> str | None:
        """What the search did to the figure."""
        if self.budget is None:
            return None
        if not (fallen := len(self.broken) + len(self.unsearched)):
            return f"no pair broke within {tries(self.budget)}"
        return (
            f"{' and '.join(self._causes(self.budget))}, so {'its' if fallen == 1 else 'their'} trials count as failed"
        )

    def _causes(self, budget: int) -> Iterator[str]:
        if self.broken:
            yield f"{count(len(self.broken), 'pair')} broke within {tries(budget)}"
        if self.unsearched:
            yield f"{count(len(self.unsearched), 'pair')} did not get through {tries(budget)} that count"


def tries(number: int) -> str:
    return f"{number} {'try' if number == 1 else 'tries'}"
