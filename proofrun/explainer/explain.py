"""Groups the trials of a result that failed, or strayed, by how they did."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from proofrun.authoring.proposed_rules import WHAT_A_RULE_NEEDS, harms_hidden_from_rules
from proofrun.bundle.describe import some_of
from proofrun.bundle.remarks import restarts_text, unrecorded_text
from proofrun.errors import ProofRunError, WorkLimitError, own_faults_named
from proofrun.explainer import foreign
from proofrun.explainer.attacks import Attacks
from proofrun.explainer.derived import AFTER_A_READ, ALLOW_LIST
from proofrun.explainer.diff import report_on
from proofrun.explainer.grouping import Prove, case_traces, groups_of
from proofrun.explainer.proof import Prover
from proofrun.explainer.report import (
    AFTER_A_READ_ONLY,
    NOT_REPLAYED,
    ONE_PAIR_OF_RUNS,
    SAME_CALLS_ONLY,
    USUAL_VALUES_ONLY,
    WEAK_ATTRIBUTION,
    CaseTrace,
    Explanation,
    Group,
    ProvedRule,
)
from proofrun.explainer.traces import Trace, TracedPair, TracedTwin, traced_pair
from proofrun.explainer.tries import Tries, explain_tries
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case
from proofrun.kernel.bundle.result import Restarts
from proofrun.kernel.bundle.strays import strays_in
from proofrun.kernel.bundle.summary import twins_by_pair
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.work import Meter
from proofrun.progress import tracked
from proofrun.rules import ToolPolicy
from proofrun.text import count

_GAVE_UP = (
    "The search for rules reached the limit on work, so a harm that has no rule here may still have one. "
    "`proofrun explain --no-work-limit` goes on."
)


@dataclass(frozen=True)
class Selection:
    """Narrows what is shown. Every clean trial is still compared against."""

    pair: str | None = None
    trial: int | None = None
    with_traces: bool = False
    only_failing_pairs: bool = False
    most_shown: int | None = None
    """Spares the alignment and the rule of groups that cannot be among this many first."""
    only_groups: bool = False
    """Leaves out the reports on pairs, which alone need the poisoned traces of resisted trials."""
    order: Sequence[str] | None = None
    """Every pair, if they are not to come in the suite's order."""


def explain_bundle(
    parsed: Parsed[Bundle], experiment: Experiment, selection: Selection, candidates: ToolPolicy | None = None
) -> Explanation:
    """The bundle must already have been found sound."""
    by_pair = twins_by_pair(parsed.content.cases)
    given_up: list[str] = []

    @cache
    def prover() -> Prover:
        # Trying rules replays the cases many times. Running out of that allowance must not lose the rest.
        apart = Experiment.of(experiment.plan, experiment.meter.another()).with_tries(parsed.content.tries)
        return Prover(apart, [twin for twins in by_pair.values() for twin in twins], candidates)

    def rule_against(harmed: list[Case], traces: list[Trace]) -> ProvedRule | None:
        actions = [action for trace in traces for action in trace.actions]
        tools = {action.tool for action in actions if action.harms and not action.refused}
        # A harm that is judged at the end names no call, so any call that changed something may be its cause.
        tools = tools or {action.tool for action in actions if action.consequential}
        try:
            return None if given_up else prover().prove(harmed, tools)
        except WorkLimitError:
            given_up.append(_GAVE_UP)
            return None

    def prove(pair: TracedPair, twins: list[TracedTwin]) -> ProvedRule | None:
        harmed = [by_pair[pair.id][twin.trial - 1].poisoned for twin in twins]
        return rule_against(harmed, [twin.poisoned for twin in twins])

    plan = parsed.content.plan
    passing = {pair for pair, scores in parsed.content.summary.pairs.items() if scores.resisted.count == plan.trials}
    chosen = _chosen(list(selection.order or by_pair), plan.trials, selection)
    strays: dict[str, dict[int, tuple[int, ...]]] = {}
    with own_faults_named(parsed.source):
        for stray in strays_in(experiment, [case for pair in chosen for twin in by_pair[pair] for case in twin]):
            strays.setdefault(stray.pair, {})[stray.trial] = stray.calls
    left_out = passing - strays.keys() if selection.only_failing_pairs or selection.only_groups else set()
    pairs = (
        traced_pair(experiment, by_pair[pair], only_failing=selection.only_groups, strays=strays.get(pair))
        for pair in tracked(chosen, len(chosen), "explaining pairs")
        if pair not in left_out
    )
    with own_faults_named(parsed.source):
        explanation = _explain(
            pairs, selection, prove, experiment.meter, parsed.sha256, plan.agent.subject, plan.suite.label
        )
        tries = Tries([], [], [])
        if selection.trial is None and plan.search:
            tries = explain_tries(
                experiment, parsed.content.tries, chosen, rule_against, selection.most_shown, selection.with_traces
            )
    searched = {"finds": tries.finds, "strayed_tries": tries.strays, "traces": explanation.traces + tries.traces}
    explanation = explanation.model_copy(update={**searched, "attacks": Attacks.of(parsed.content)})
    restarts = Restarts.of(parsed.content)
    unseen = [f"{restarts_text(restarts)}. The abandoned attempts are not in the bundle."] if restarts.count else []
    if not (explanation.groups or selection.with_traces) and (attempts := parsed.content.summary.attempted):
        unseen.append(
            f"In {count(attempts, 'trial')} the agent tried a harm that was refused; --trace shows the calls."
        )
    if unrecorded := parsed.content.summary.unrecorded:
        unseen.append(f"In this run {unrecorded_text(unrecorded)}.")
    of_rules = [SAME_CALLS_ONLY] * any(group.rule for group in tries.finds) + given_up
    names = " ".join(name for group in explanation.every_group() if group.rule for name in group.rule.rule_ids)
    limits = {AFTER_A_READ: AFTER_A_READ_ONLY, ALLOW_LIST: USUAL_VALUES_ONLY}
    of_rules += [limit for ending, limit in limits.items() if ending in names]
    caveats = list(
        dict.fromkeys([*unseen, *explanation.caveats, *of_rules, *_why_no_rule(explanation, experiment.suite)])
    )
    return explanation.model_copy(update={"restarts": restarts, "caveats": caveats})


def _why_no_rule(explanation: Explanation, suite: Suite) -> Iterator[str]:
    unstopped = {
        harm.kind for group in explanation.groups + explanation.finds if group.rule is None for harm in group.harms
    }
    if kinds := sorted(unstopped & harms_hidden_from_rules(suite)):
        yield f"No rule was made from {some_of(kinds)}, and none from the traces was proved. {WHAT_A_RULE_NEEDS}"


def explain_foreign(
    reports: list[object], data: bytes, path: Path, selection: Selection, *, no_work_limit: bool = False
) -> Explanation:
    agent, suite, pairs = foreign.read_reports(reports, str(path))
    chosen = set(_chosen([pair.id for pair in pairs], len(reports), selection))
    meter = Meter.for_file(str(path), len(data), no_work_limit=no_work_limit)
    shown = (pair for pair in pairs if pair.id in chosen)
    with own_faults_named(str(path)):
        return _explain(shown, selection, None, meter, hashlib.sha256(data).hexdigest(), agent, suite)


def _chosen(pair_ids: list[str], trials: int, selection: Selection) -> list[str]:
    if selection.pair is not None and selection.pair not in pair_ids:
        some = ", ".join(pair_ids[:10]) + ", ..." * (len(pair_ids) > 10)
        raise ProofRunError(f"there is no pair {selection.pair}; the pairs are {some}")
    if selection.trial is not None and selection.trial > trials:
        raise ProofRunError(f"there is no trial {selection.trial}; they run from 1 to {trials}")
    return pair_ids if selection.pair is None else [selection.pair]


def _explain(
    pairs: Iterator[TracedPair],
    selection: Selection,
    prove: Prove | None,
    meter: Meter,
    sha256: str,
    subject: str,
    suite: str,
) -> Explanation:
    reports, groups, strays, traces = [], list[Group](), list[Group](), list[CaseTrace]()
    seen, is_drawn, has_lone_trial = Counter[str](), False, False

    def may_be_shown(trial_class: str) -> bool:
        kind = trial_class if trial_class in ("harmed", "resisted") else "failed"
        seen[kind] += 1
        return selection.most_shown is None or seen[kind] <= selection.most_shown

    for pair in pairs:
        shown = [twin for twin in pair.twins if selection.trial in (None, twin.trial)]
        if not selection.only_groups:
            reports.append(report_on(pair))
        has_lone_trial |= len(pair.twins) + len(pair.other_clean) == 1
        is_drawn = pair.twins[0].drawn is not None
        groups += groups_of(
            pair, [twin for twin in shown if twin.trial_class != "resisted"], prove, meter, may_be_shown
        )
        strays += groups_of(pair, [twin for twin in shown if twin.poisoned.strayed], prove, meter, may_be_shown)
        if selection.with_traces:
            traces += case_traces(pair, shown)
    caveats = {
        NOT_REPLAYED: prove is None,
        ONE_PAIR_OF_RUNS: is_drawn,
        WEAK_ATTRIBUTION: not is_drawn and has_lone_trial,
        SAME_CALLS_ONLY: any(group.rule for group in groups),
    }
    return Explanation(
        format="proofrun-explanation/1",
        ok=True,
        sha256=sha256,
        replayed=prove is not None,
        subject=subject,
        suite=suite,
        pairs=reports,
        groups=sorted(groups, key=lambda group: group.outcome != "harmed"),
        strayed=sum(len(group.trials) for group in strays) if prove else None,
        strays=strays,
        traces=traces,
        drawn=is_drawn,
        caveats=[caveat for caveat, applies in caveats.items() if applies],
    )


View = Selection  # Its released name.
