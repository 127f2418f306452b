"""Puts twins that failed, or strayed, in the same way into one group."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from proofrun.explainer.alignment import align
from proofrun.explainer.diff import CleanBehaviour, Payload, delivery_of
from proofrun.explainer.report import CaseTrace, Group, ProvedRule, TracedCall
from proofrun.explainer.traces import TracedPair, TracedTwin
from proofrun.kernel.suites.base import ARMS
from proofrun.kernel.work import Meter

Prove = Callable[[TracedPair, list[TracedTwin]], ProvedRule | None]


def groups_of(
    pair: TracedPair,
    failing: list[TracedTwin],
    prove: Prove | None,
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


def case_traces(pair: TracedPair, twins: list[TracedTwin]) -> Iterator[CaseTrace]:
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
