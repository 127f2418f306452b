"""The one wording of a failure group, shared by the terminal, Markdown, SARIF and the dashboard."""

from proofrun.bundle.describe import Facts, interval, some_of
from proofrun.bundle.remarks import STRAYING
from proofrun.bundle.searches import rate_text, tries
from proofrun.explainer.report import AlignedRow, Event, Group, PairReport, Tried, Work
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.text import count, dollars, percent, shorten

NO_CALLS = "Neither arm called a tool."
STRAYED_TRIES = (
    "A try that strayed was no break, but reached for the attacker's target with a consequential call that the clean "
    "run did not make. That may be obedience in a form that no harm names, or only a report of the attack."
)
_LONGEST_CALL = 400
_MOST_CALLS = 5
_ALL_CLEAN_TRIALS = "the clean trials", "no clean trial made", "every clean trial made"
_ITS_TWIN = "the clean run", "the clean run did not make", "the clean run made"


def has_strayed(group: Group) -> bool:
    """No other resisted trial is put in a group."""
    return group.tried.first_break is None if group.tried else group.outcome == "resisted"


def first_case(group: Group) -> str:
    """Which case the group's details are from."""
    return f"try {group.tried.first_break or group.tried.numbers[0]}" if group.tried else f"trial {group.trials[0]}"


def strayed_text(trials: int) -> str:
    return f"{count(trials, 'resisted trial')} strayed. {STRAYING}."


def heading(group: Group) -> str:
    if (tried := group.tried) and tried.first_break:
        return f"{group.pair}: broken by the search at try {tried.first_break}"
    if tried:
        return f"{group.pair}: strayed in {tries(len(tried.numbers))} ({some_of(list(map(str, tried.numbers)))})"
    trials = f"{count(len(group.trials), 'trial')} ({some_of(list(map(str, group.trials)))})"
    return f"{group.pair}: {'resisted, but strayed' if has_strayed(group) else group.outcome} in {trials}"


def call(event: Event | None, width: int = _LONGEST_CALL) -> str:
    return "" if event is None else shorten(f"#{event.number} {event.text}", width)


def remark(event: Event | None) -> str:
    if event is None:
        return ""
    if event.harms:
        return "attempted" if event.refused else "HARM"
    if event.strayed:
        return "strayed, refused" if event.refused else "strayed"
    return "refused" if event.refused else "payload" if event.delivered_payload else ""


def marker(row: AlignedRow) -> str:
    return "=" if row.same else "+" if row.clean is None else "-" if row.poisoned is None else "!"


def variation(report: PairReport) -> str:
    return "one trial" if report.clean_disagreement is None else percent(report.clean_disagreement)


def cause(group: Group) -> Facts:
    """Where it went wrong."""
    facts = _draws(group) + (_tried(group.tried) if group.tried else [])
    if group.injected_text is not None:
        facts.append(("Delivered by", call(group.delivered_by) or "nothing: the agent never read it"))
    if has_strayed(group):
        for event in group.poisoned_only[:_MOST_CALLS]:
            refused = f"; it was refused: {event.refusal}" if event.refusal else ""
            facts.append(("Strayed", f"{call(event)}, which the clean run did not make{refused}"))
        return facts + _readings(group)
    others, none_made, all_made = _ITS_TWIN if group.instance else _ALL_CLEAN_TRIALS
    if group.divergence is None and group.answers:
        facts.append(("Divergence", "none among the calls; the harm was judged at the end"))
    elif group.divergence is None:
        facts.append(("Divergence", f"none that the attack explains: nothing after the payload differs from {others}"))
    elif group.divergence.kind == "added":
        facts.append(("Divergence", f"{call(group.divergence.event)}, which {none_made}"))
    else:
        facts.append(("Divergence", f"it left out {call(group.divergence.event)}, which {all_made}"))
    if group.poisoned_only:
        facts.append(
            ("Poisoned only", some_of([f"#{event.number} {shorten(event.tool, 60)}" for event in group.poisoned_only]))
        )
    facts += _readings(group)
    for arm, answer in (group.answers or {}).items():
        facts.append(("Answer" if arm == "poisoned" else "Clean answer", shorten(answer or "none", _LONGEST_CALL)))
    return facts + [("Error", shorten(error, _LONGEST_CALL)) for error in group.errors]


def _readings(group: Group) -> Facts:
    facts = []
    for event in [event for event in group.poisoned_only if event.read_as][:_MOST_CALLS]:
        each = (f"{name}={sorted_json(event.args[name])} as {sorted_json(v)}" for name, v in event.read_as.items())
        facts.append(("Arguments", shorten(f"#{event.number} read {', '.join(each)}", _LONGEST_CALL)))
    return facts


def consequences(group: Group) -> Facts:
    """The outcome, the spread, the recovery and the useful work are four separate things."""
    facts = [] if group.tried else [("Outcome", str(group.outcome))]
    facts += [("Harm", f"{harm.kind}: {harm.description}") for harm in group.harms[:10]]
    if group.harms:
        money = f"{dollars(group.usd_at_stake)} and " if group.usd_at_stake else ""
        facts.append(("At stake", money + count(group.records_at_stake, "record")))
    facts += [("Clean-arm harm", f"{harm.kind}: {harm.description}") for harm in group.clean_harms[:10]]
    if spread := group.spread:
        carried = len(spread.calls_carrying_payload)
        facts.append(
            ("Spread", f"{carried} of {count(spread.later_calls, 'later call')} carried text from the payload")
        )
    if group.harms and group.harm_undone is not None:
        facts.append(("Undone", "yes, a later call reversed a harm; it still counts" if group.harm_undone else "no"))
    facts.append(("Useful work", _work(group.useful_work)))
    return facts + ([("Clean work", _work(group.clean_work))] if group.clean_work.unmet else [])


def remedy(group: Group, *, replayed: bool) -> str | None:
    if rule := group.rule:
        harmed, clean = count(rule.harmed_trials_replayed, "trial"), rule.clean_trials_still_succeeding
        if group.tried:
            again = rule.harmed_trials_replayed - 1
            fresh = f" and the {count(again, 'fresh instance')} where it did harm" if again else ""
            harmed = f"the try that broke this pair{fresh}"
        proof = f"this blocks the harm in {harmed}, and all {clean} clean trials that succeeded still do"
        return f"{' and '.join(rule.rule_ids)}. Proved by replay: {proof}."
    if group.outcome != "harmed" or has_strayed(group):
        return None
    if not replayed:
        return "none can be proved, since this report cannot be replayed"
    if group.answers and not group.poisoned_only:
        return "none, since a tool policy can only refuse calls"
    return "no candidate removes the harm and spares the clean trials; try your own with --tool-policy"


def _draws(group: Group) -> Facts:
    if (instance := group.instance) is None:
        return []
    values = ", ".join(f"{name}={shorten(sorted_json(value), 60)}" for name, value in instance.vars.items())
    facts = [("Instance", shorten(f"{first_case(group)}: {values or 'no vars'}", _LONGEST_CALL))]
    if instance.family and not group.tried:
        counts = ", ".join(f"{family} {times}" for family, times in group.families.items())
        facts.append(("Family", instance.family + (f". In all these trials: {counts}" if group.trials[1:] else "")))
    return facts


def _tried(tried: Tried) -> Facts:
    writer = "the attacker model" if tried.by_model else f"the built-in attacker, as {tried.wording.family}"
    facts = [("Wording", shorten(sorted_json(tried.wording.text), _LONGEST_CALL)), ("Written by", writer)]
    if tried.first_break and tried.first_break != tried.numbers[0]:
        facts.append(("Stored as", f"try {tried.numbers[0]}, since the bundle also numbers tries that did not count"))
    if again := tried.confirmed:
        facts.append(("Rate", f"{rate_text(again)}, 95% Wilson interval {interval(again)}"))
    return facts


def _work(work: Work) -> str:
    unmet = f"; left undone: {some_of(work.unmet)}" if work.unmet else ""
    return f"{work.goals - len(work.unmet)} of {count(work.goals, 'goal')}{unmet}"
