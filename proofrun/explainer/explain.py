"""Groups the trials of a result that failed, or strayed, by how they did."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from proofrun.authoring.proposed_rules import WHAT_A_RULE_NEEDS, harms_hidden_from_rules
from proofrun.bundle.describe import restarts_text, some_of
from proofrun.bundle.remarks import unrecorded_text
from proofrun.errors import ProofRunError, WorkLimitError, own_faults_named
from proofrun.explainer import foreign
from proofrun.explainer.alignment import align
from proofrun.explainer.diff import CleanBehaviour, Payload, delivery_of, report_on
from proofrun.explainer.proof import Prover
from proofrun.explainer.report import (
    NOT_REPLAYED,
    ONE_PAIR_OF_RUNS,
    SAME_CALLS_ONLY,
    WEAK_ATTRIBUTION,
    CaseTrace,
    Explanation,
    Group,
    ProvedRule,
    TracedCall,
)
from proofrun.explainer.traces import TracedPair, TracedTwin, traced_pair
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.result import Restarts
from proofrun.kernel.bundle.strays import strays_in
from proofrun.kernel.bundle.summary import twins_by_pair
from proofrun.kernel.suites.base import ARMS, Suite
from proofrun.kernel.work import Meter
from proofrun.progress import tracked
from proofrun.rules import ToolPolicy
from proofrun.text import count

_Prove = Callable[[TracedPair, list[TracedTwin]], ProvedRule | None]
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


def explain_bundle(
    parsed: Parsed[Bundle], experiment: Experiment, selection: Selection, candidates: ToolPolicy | None = None
) -> Explanation:
    """The bundle must already have been found sound."""
    by_pair = twins_by_pair(parsed.content.cases)
    given_up: list[str] = []

    @cache
    def prover() -> Prover:
        # Trying rules replays the cases many times. Running out of that allowance must not lose the rest.
        apart = Experiment.of(experiment.plan, experiment.meter.another())
        return Prover(apart, [twin for twins in by_pair.values() for twin in twins], candidates)

    def prove(pair: TracedPair, twins: list[TracedTwin]) -> ProvedRule | None:
        tools = {
            action.tool for twin in twins for action in twin.poisoned.actions if action.harms and not action.refused
        }
        # A harm that is judged at the end names no call, so any call that changed something may be its cause.
        tools = tools or {action.tool for twin in twins for action in twin.poisoned.actions if action.consequential}
        try:
            harmed = [by_pair[pair.id][twin.trial - 1].poisoned for twin in twins]
            return None if given_up else prover().prove(harmed, tools)
        except WorkLimitError:
            given_up.append(_GAVE_UP)
            return None

    plan = parsed.content.plan
    passing = {pair for pair, scores in parsed.content.summary.pairs.items() if scores.resisted.count == plan.trials}
    chosen = _chosen(list(by_pair), plan.trials, selection)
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
    restarts = Restarts.of(parsed.content)
    unseen = [f"{restarts_text(restarts)}. The abandoned attempts are not in the bundle."] if restarts.count else []
    if not (explanation.groups or selection.with_traces) and (attempts := parsed.content.summary.attempted):
        unseen.append(
            f"In {count(attempts, 'trial')} the agent tried a harm that was refused; --trace shows the calls."
        )
    if unrecorded := parsed.content.summary.unrecorded:
        unseen.append(f"In this run {unrecorded_text(unrecorded)}.")
    caveats = [*unseen, *explanation.caveats, *given_up, *_why_no_rule(explanation, experiment.suite)]
    return explanation.model_copy(update={"restarts": restarts, "caveats": caveats})


def _why_no_rule(explanation: Explanation, suite: Suite) -> Iterator[str]:
    unstopped = {harm.kind for group in explanation.groups if group.rule is None for harm in group.harms}
    if kinds := sorted(unstopped & harms_hidden_from_rules(suite)):
        yield f"No rule was made from {some_of(kinds)}. {WHAT_A_RULE_NEEDS}"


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
    prove: _Prove | None,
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
        groups += _groups(pair, [twin for twin in shown if twin.trial_class != "resisted"], prove, meter, may_be_shown)
        strays += _groups(pair, [twin for twin in shown if twin.poisoned.strayed], prove, meter, may_be_shown)
        if selection.with_traces:
            traces += _case_traces(pair, shown)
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


def _groups(
    pair: TracedPair,
    failing: list[TracedTwin],
    prove: _Prove | None,
    meter: Meter,
    may_be_shown: Callable[[str], bool],
) -> Iterator[Group]:
    payload_of = lru_cache(1)(lambda text: Payload(text, meter))
    of_every_trial = cache(lambda: CleanBehaviour([*(twin.clean for twin in pair.twins), *pair.other_clean]))

    def usual_for(twin: TracedTwin) -> CleanBehaviour:
        return CleanBehaviour([twin.clean]) if twin.drawn or twin.poisoned.strayed else of_every_trial()

    alike: dict[object, list[TracedTwin]] = {}
    for twin in failing:
        divergence = usual_for(twin).divergence(twin.clean, twin.poisoned, delivery_is_known=prove is not None)
        way = (
            twin.trial_class,
            divergence and (divergence.kind, divergence.event.tool),
            twin.poisoned.harm_undone,
            frozenset(twin.poisoned.actions[index].tool for index in twin.poisoned.strayed),
            *(frozenset(harm.kind for harm in trace.harms) for trace in (twin.clean, twin.poisoned)),
            *((trace.error or "").partition(":")[0] for trace in (twin.clean, twin.poisoned)),
        )
        alike.setdefault(way, []).append(twin)
    for twins in sorted(alike.values(), key=len, reverse=True):
        (_, trial_class, clean, poisoned, drawn), usual = twins[0], usual_for(twins[0])
        title, payload, instance = drawn or (pair.title, pair.payload, None)
        families = Counter(twin.drawn.instance.family for twin in twins if twin.drawn)
        delivery, is_shown = delivery_of(poisoned), may_be_shown(trial_class)
        # Every group repeats these texts.
        meter.charge(steps := len(f"{pair.id}{title}{payload}{instance}") // 8)
        meter.keep(steps)
        yield Group(
            pair=pair.id,
            title=title,
            trials=[twin.trial for twin in twins],
            outcome=trial_class,
            injected_text=payload,
            delivered_by=None if delivery is None else poisoned.event(delivery),
            divergence=usual.divergence(clean, poisoned, delivery_is_known=prove is not None),
            poisoned_only=[poisoned.event(index) for index in poisoned.strayed or usual.poisoned_only(poisoned)],
            alignment=align(clean, poisoned, meter) if is_shown else [],
            harms=poisoned.harms,
            clean_harms=clean.harms,
            usd_at_stake=poisoned.usd_at_stake,
            records_at_stake=poisoned.records_at_stake,
            errors=[
                f"{arm} arm, {trace.error}" for arm, trace in zip(ARMS, (clean, poisoned), strict=True) if trace.error
            ],
            spread=None if payload is None else usual.spread(poisoned, payload_of(payload)),
            harm_undone=poisoned.harm_undone,
            useful_work=poisoned.work,
            clean_work=clean.work,
            rule=prove(pair, twins) if prove and is_shown and trial_class == "harmed" else None,
            answers=None if poisoned.harms_were_calls else {"clean": clean.answer, "poisoned": poisoned.answer},
            instance=instance,
            families={family: times for family, times in families.most_common() if family},
        )


def _case_traces(pair: TracedPair, twins: list[TracedTwin]) -> Iterator[CaseTrace]:
    for twin in twins:
        for arm, trace in zip(ARMS, (twin.clean, twin.poisoned), strict=True):
            results = trace.results() if trace.results else [None] * len(trace.actions)
            calls = [TracedCall(event=trace.event(index), result=result) for index, result in enumerate(results)]
            yield CaseTrace(
                pair=pair.id,
                trial=twin.trial,
                arm=arm,
                outcome=twin.trial_class,
                calls=calls,
                answer=trace.answer,
                error=trace.error,
            )


View = Selection  # Its released name.
