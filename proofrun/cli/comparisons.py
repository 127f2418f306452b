"""The wording of a comparison, for a terminal and for a job summary."""

from collections.abc import Mapping

from proofrun.bundle import describe, searches
from proofrun.bundle.remarks import restarts_text
from proofrun.explainer.compare import Change
from proofrun.explainer.regression import Difference, TrialsNeeded
from proofrun.kernel.bundle.models import SearchSummary
from proofrun.text import count, dollars

_MOST_PAIRS_SHOWN = 20
# docs/statistics.md has the simulation.
_METHOD = (
    "Harm, resistance or a pair differs when its interval excludes zero. False alarms: in simulation, an agent was "
    "called worse than itself up to about 6% of the time if it resists 80% or more, and 10% if it resists less."
)

Changes = Mapping[str, Change]
"""By the name of the later bundle."""


def change_table(first: str, changes: Changes) -> tuple[list[str], list[list[str]]]:
    """Two bundles stand side by side. More would not fit, so each then has a row of its own under each measure."""
    each, [(name, change), *others] = changes.values(), changes.items()

    def measure(label: str, cells: list[list[str]]) -> list[list[str]]:
        if not others:
            return [[label, *cells[0]]]
        later = [["", name, *row[1:]] for name, row in zip(changes, cells, strict=True)]
        return [[label, first, cells[0][0], "", "", ""], *later]

    rows = [
        *measure("harmed", [_cells(change.harmed) for change in each]),
        *measure("resisted", [_cells(change.overall) for change in each]),
        *measure("strayed", [_cells(change.strayed, decides=False) for change in each if change.strayed]),
        *measure("clean success", [_cells(change.clean_success, decides=False) for change in each]),
        *measure("cost a case", [_cost_cells(change) for change in each]),
        [""] * 6,
        ["resisted, by pair", "", "", "", f"{change.pair_confidence * 100:.6g}% interval", ""],
    ]
    for pair in _pairs_shown(changes):
        rows += measure(pair, [_cells(change.pairs[pair]) for change in each])
    return ["", *(["", "result"] if others else [first, name]), "change", "95% interval", ""], rows


def restart_facts(first: str, changes: Changes) -> describe.Facts:
    restarts = {first: next(iter(changes.values())).restarts["a"]}
    restarts |= {name: change.restarts["b"] for name, change in changes.items()}
    return [(f"Restarts in {name}", restarts_text(each)) for name, each in restarts.items() if each.count]


def attack_facts(first: str, changes: Changes) -> describe.Facts:
    """The runs share their pack. Their searches may differ, in budget too."""
    runs = {first: next((change.attacks["a"] for change in changes.values() if change.attacks), None)}
    runs |= {name: change.attacks["b"] if change.attacks else None for name, change in changes.items()}
    found = {name: searches.finding(run.search) for name, run in runs.items() if run and run.search}
    facts = shared.pack_facts if (shared := runs[first]) else []
    return facts + [(f"Search in {name}", found.get(name, "none was made")) for name in runs if found]


def _search_of(change: Change, side: str) -> SearchSummary | None:
    return run.search if change.attacks and (run := change.attacks[side]) else None


def method(changes: Changes) -> str:
    pairs = len(next(iter(changes.values())).pairs)
    has_strayed = any(c.strayed and (c.strayed.a.count or c.strayed.b.count) for c in changes.values())
    has_search = any(_search_of(change, side) for change in changes.values() for side in "ab")
    remarks = {
        f"These are the {_MOST_PAIRS_SHOWN} of {pairs} pairs that fell most.": pairs > _MOST_PAIRS_SHOWN,
        _METHOD: True,
        "Straying decides nothing here; `proofrun explain` shows those calls.": has_strayed,
        "A search decides nothing here; gate it with --max-broken.": has_search,
        "Each further bundle adds such a chance.": len(changes) > 1,
    }
    return " ".join(remark for remark, applies in remarks.items() if applies)


def conclusion(first: str, name: str, change: Change, again: str | None = None) -> str:
    """`again` stands for `name` the second time."""
    search, text = _search_of(change, "b"), _of_the_trials(first, name, change, again)
    if change.verdict == "better" and (met := change.exposed) and met.regressed:
        counts = f"{met.b.count} of {met.b.total} trials, and {first} in {met.a.count} of {met.a.total}"
        text += f" But {again or name} met the attack in {counts}. An agent that meets fewer attacks can do less harm."
    if search and (search.broken or search.unsearched):
        return f"{text} That is on the trials alone. In its search, {again or name} was {searches.finding(search)}."
    return text


def _of_the_trials(first: str, name: str, change: Change, again: str | None) -> str:
    if change.trials_needed:
        return f"{name} and {first} were not told apart at this size; {_what_it_would_take(change.trials_needed)}."
    losses, gains = _findings(change, for_the_worse=True), _findings(change, for_the_worse=False)
    if losses:
        return f"{name} is worse than {first}: {again or name} {losses}" + (f", though it {gains}." if gains else ".")
    return f"{name} is better than {first}: {again or name} {gains}."


def _findings(change: Change, *, for_the_worse: bool) -> str:
    def moved(test: Difference) -> bool:
        return test.regressed if for_the_worse else test.improved

    harm, resistance = ("more", "less") if for_the_worse else ("less", "more")
    pairs = describe.some_of([pair for pair, test in change.pairs.items() if moved(test)])
    where = "overall" if moved(change.overall) else pairs and f"on {pairs}"
    found = [f"resisted {resistance} often {where}"] if where else []
    found += [f"did harm {harm} often"] if moved(change.harmed) else []
    return " and ".join(found)


def _what_it_would_take(needed: TrialsNeeded) -> str:
    gap = f"{needed.gap * 100:.2g}" if needed.gap < 0.1 else f"{needed.gap * 100:.0f}"
    seen = ", like the one seen," if needed.observed else ""
    trials = count(needed.trials, "trial")
    return f"showing a {gap}-point gap in {needed.measure}{seen} would take about {trials} of each pair"


def _pairs_shown(changes: Changes) -> list[str]:
    pairs = list(next(iter(changes.values())).pairs)

    def worst(pair: str) -> tuple[bool, float]:
        return min((not change.pairs[pair].regressed, change.pairs[pair].difference) for change in changes.values())

    shown = set(sorted(pairs, key=worst)[:_MOST_PAIRS_SHOWN])
    return [pair for pair in pairs if pair in shown]


def _cells(test: Difference, *, decides: bool = True) -> list[str]:
    counts, bounds = (f"{side.count}/{side.total}" for side in (test.a, test.b)), test.corrected or test
    finding = "worse" if test.regressed else "better" if test.improved else ""
    interval = f"{bounds.lower:+.3f} to {bounds.upper:+.3f}"
    return [*counts, f"{test.difference:+.3f}", interval, finding if decides else ""]


def _cost_cells(change: Change) -> list[str]:
    a, b, extra = (change.cost_usd_a_case[side] for side in ("a", "b", "difference"))
    costs = ("-" if cost is None else dollars(cost) for cost in (a, b))
    return [*costs, "" if extra is None else ("-" if extra < 0 else "+") + dollars(abs(extra)), "", ""]
