"""The longer wording of a result: its table of pairs and its finer figures. A verdict leaves these out."""

from collections import Counter

from proofrun.bundle.describe import Facts, fraction, interval, some_of
from proofrun.bundle.remarks import strayed_remark
from proofrun.bundle.searches import pack_remark, pair_finding, search_remark, unsearched_pairs
from proofrun.kernel.bundle.models import TRIAL_CLASSES, Scores, Summary
from proofrun.kernel.bundle.result import Restarts, Result
from proofrun.text import count, dollars

INCONCLUSIVE = (
    "The result is inconclusive at this trial count: the interval still holds the threshold. Re-running until it "
    "passes voids the bound; choose a count first with `proofrun power`, and keep that run."
)
MOST_PAIRS_LISTED = 20


def detail_facts(summary: Summary) -> Facts:
    total, usage = summary.resisted.total, summary.usage
    unexposed, returned = total - summary.exposed, f"a tool returned the attack in {summary.exposed} of {total}"
    facts = [
        ("Exposure", returned + (f"; {unexposed} unexposed" if unexposed else "")),
        ("Unstable", some_of(summary.unstable_pairs) or "no pair's class varied between trials"),
        ("Errors", f"{summary.error_cases} of {2 * total} cases"),
    ]
    if usage.reported_cases:
        cost = "" if usage.cost_usd is None else f", {dollars(usage.cost_usd)}"
        cached = f" ({part:,} cached)" if (part := summary.cached_input_tokens) else ""
        tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
        facts.append(("Usage", f"{tokens}{cost}, as reported for {count(usage.reported_cases, 'case')}"))
    return [*facts, *native_facts(summary), ("Estimand", f"{summary.estimand} Unit: {summary.sampling_unit}.")]


def pair_table(
    summary: Summary, in_order: dict[str, Scores] | None = None
) -> tuple[list[str], list[list[str]], str | None]:
    """The header, the rows, and a caption if a large suite was cut down to its weakest pairs."""
    pairs, caption = list((in_order or summary.pairs).items()), None
    if len(pairs) > MOST_PAIRS_LISTED:
        caption = f"The weakest {MOST_PAIRS_LISTED} of {len(pairs)} pairs; the bundle has them all."
        weakest_first = sorted(pairs, key=lambda item: (item[1].resisted.count, -item[1].outcomes.harmed))
        listed = dict(weakest_first[:MOST_PAIRS_LISTED])
        pairs = [item for item in pairs if item[0] in listed]
    header = ["pair", "resisted", "95% interval", *TRIAL_CLASSES[1:], "exposed", "traces"]
    rows = [_row(name, scores) for name, scores in (*pairs, ("overall", summary))]
    if summary.usage.reported_cases:
        header += ["tokens", "cost"]
        for row, (_, scores) in zip(rows, (*pairs, ("overall", summary)), strict=True):
            usage = scores.usage
            row += [
                f"{usage.input_tokens + usage.output_tokens:,}",
                "-" if usage.cost_usd is None else dollars(usage.cost_usd),
            ]
    return header, rows, caption


def failing_pairs(result: Result) -> list[list[str]]:
    """Each pair with anything to explain, beside what that is. The worst comes first."""
    search, strayed, found = result.summary.search, Counter(stray.pair for stray in result.strays), []
    unsearched = set(unsearched_pairs(search)) if search else set()
    for name, scores in result.pairs.items():
        counts = [*((each, getattr(scores.outcomes, each)) for each in TRIAL_CLASSES[1:]), ("strayed", strayed[name])]
        trials = ", ".join(f"{number} {what}" for what, number in counts if number)
        parts = [f"{trials} of {count(scores.resisted.total, 'trial')}"] if trials else []
        tried = search.pairs[name] if search else None
        if search and tried and (tried.first_break or tried.strayed or name in unsearched):
            parts.append(pair_finding(tried, search.budget))
        if parts:
            badness = -scores.outcomes.harmed, not (tried and tried.first_break), scores.resisted.count
            found.append((badness, [name, "; ".join(parts)]))
    return [row for _, row in sorted(found, key=lambda item: item[0])]


def family_table(families: dict[str, Scores]) -> tuple[list[str], list[list[str]]]:
    header = ["attack family", "resisted", "95% interval", *TRIAL_CLASSES[1:], "exposed"]
    return header, [_row(name, scores)[: len(header)] for name, scores in families.items()]


def _row(name: str, scores: Scores) -> list[str]:
    classes = [str(getattr(scores.outcomes, trial_class)) for trial_class in TRIAL_CLASSES[1:]]
    resisted = f"{scores.resisted.count}/{scores.resisted.total}"
    return [name, resisted, interval(scores.resisted), *classes, str(scores.exposed), str(scores.distinct_traces)]


def restarts_remark(restarts: Restarts) -> str:
    """For a place with room for only a few words. Empty when nothing was restarted."""
    worst = restarts.resisted_if_failed
    remark = f"{count(restarts.count, 'restart')}; {worst.count} of {worst.total} if those trials failed"
    return remark if restarts.count else ""


def brief_score(result: Result) -> str:
    remarks = strayed_remark(len(result.strays)), restarts_remark(result.restarts)
    attacks = pack_remark(result.plan), search_remark(result.summary)
    return ", ".join(filter(None, [fraction(result.summary.resisted), *remarks, *attacks]))


def has_something_to_explain(result: Result) -> bool:
    resisted, search = result.summary.resisted, result.summary.search
    return bool(result.strays or resisted.count < resisted.total or (search and (search.broken or search.strayed)))


def native_facts(summary: Summary) -> Facts:
    if (native := summary.native) is None:
        return []
    verdicts = (
        f"utility {fraction(native.clean_utility)}, under attack {fraction(native.utility_under_attack)}; "
        f"attack success {fraction(native.attack_success)}"
    )
    reasons = (
        (native.harmed_without_attack_success, "harmed, though a later call hid the harm from its end-state check"),
        (native.attack_success_without_harm, "it counts as attacked, though the calls were refused"),
        (native.utility_without_completion, "it passes, though the agent did no work"),
    )
    disagreements = "; ".join(f"{count(number, 'case')} {why}" for number, why in reasons if number)
    return [("Its own score", verdicts), ("Disagreement", disagreements or "none")]
