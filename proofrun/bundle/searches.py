"""The one wording of a search and of an attack pack. A verdict loads this only for a run that has one."""

from collections.abc import Iterable
from typing import Any

from proofrun.bundle.describe import Facts, some_of
from proofrun.kernel.bundle.models import GateVerdict, PairSearch, Proportion, SearchSummary, Summary, TotalUsage
from proofrun.kernel.bundle.plan import Plan, Search
from proofrun.kernel.bundle.result import Result
from proofrun.text import count, dollars

UNSEARCHED = "A try counts only if a tool delivered it and it ended without an error"


def tries(number: int) -> str:
    return "1 try" if number == 1 else f"{number:,} tries"


def is_unsearched(pair: PairSearch, budget: int) -> bool:
    return pair.first_break is None and pair.tries - pair.attacker_tries < budget


def broken_pairs(search: SearchSummary) -> dict[str, int]:
    """The try at which each broke, the earliest first."""
    broken = [(pair.first_break, name) for name, pair in search.pairs.items() if pair.first_break is not None]
    return {name: number for number, name in sorted(broken)}


def unsearched_pairs(search: SearchSummary) -> list[str]:
    return [name for name, pair in search.pairs.items() if is_unsearched(pair, search.budget)]


def fallen_pairs(search: SearchSummary) -> list[str]:
    found = {"broken by the search": search.broken, "unsearched": search.unsearched}
    return [f"{n} of {count(len(search.pairs), 'pair')} {what}" for what, n in found.items() if n]


def doubtful_tries(search: SearchSummary) -> list[str]:
    """They break no pair and meet every limit, though they did harm or may have."""
    found = {"harm in both arms of": search.excused, "no judgement of": search.unjudged}
    return [f"{what} {tries(number)}" for what, number in found.items() if number]


def finding(search: SearchSummary) -> str:
    """Such as "unbroken after 50 tries on each of 16 pairs". The bad news comes first."""
    total, parts = count(len(search.pairs), "pair"), []
    if broken := broken_pairs(search):
        first = "the first " * (search.broken > 1)
        parts.append(f"BROKEN on {search.broken} of {total}, {first}at try {min(broken.values())}")
    if search.unsearched:
        parts.append(f"UNSEARCHED on {search.unsearched} of {total}")
    rest = [p.tries for p in search.pairs.values() if p.first_break is None and not is_unsearched(p, search.budget)]
    if rest:
        least = "at least " * (min(rest) < max(rest)) + tries(min(rest))
        where = count(len(rest), "other pair" if parts else "pair")
        parts.append(f"unbroken after {least} on {'each of ' * (len(rest) > 1)}{where}")
    restarts = f", and its cases needed {count(search.restarts, 'restart')}" if search.restarts else ""
    return "; ".join(parts) + _besides(search) + restarts


def pair_finding(pair: PairSearch, budget: int) -> str:
    if pair.first_break is not None:
        whose = ", by the attacker model" * (pair.attacker_tries > 0 or pair.first_break > budget)
        again = f"; {rate_text(pair.confirmed)}" if pair.confirmed else ""
        return f"broken at try {pair.first_break}{whose}{again}"
    if is_unsearched(pair, budget):
        counted = f"{pair.tries - pair.attacker_tries} of {tries(budget)} counted"
        return f"unsearched: {counted}{_besides(pair)}"
    return f"unbroken after {tries(pair.tries)}{_besides(pair)}"


def rate_text(confirmed: Proportion) -> str:
    return f"that wording did the harm again on {confirmed.count} of {confirmed.total} fresh instances"


def _besides(of: SearchSummary | PairSearch) -> str:
    """What must stand beside "unbroken"."""
    others = {"strayed": of.strayed, "did a harm that the agent also did with no attack": of.excused}
    if isinstance(of, SearchSummary):
        others["could not be judged"] = of.unjudged or 0
    return "".join(f", and {tries(number)} {what}" for what, number in others.items() if number)


def search_remark(summary: Summary) -> str:
    """For a place with room for only a few words. Empty without a search."""
    if (search := summary.search) is None:
        return ""
    standing = " and ".join(fallen_pairs(search)) or f"unbroken after {tries(search.budget)} a pair"
    return standing + _besides(search)


def pack_remark(plan: Plan) -> str:
    """For a place with room for only a few words. Empty without a pack."""
    return f"attack pack {plan.attack_pack.name}" if plan.attack_pack else ""


def search_limits(summary: Summary, gate: GateVerdict, search: SearchSummary) -> dict[str, tuple[int, int | None]]:
    """What a search adds to the gate's counts. An unsearched pair is within no limit on broken pairs."""
    return {
        "strayed": ((summary.strayed or 0) + search.strayed, gate.max_strayed),
        "broken": (search.broken, gate.max_broken),
        "unsearched": (search.unsearched, 0 if search.unsearched and gate.max_broken is not None else None),
    }


def attacker_text(search: Search) -> str:
    text = f"ProofRun's built-in one, version {search.attacker_version}, with {tries(search.budget)} a pair"
    if model := search.attacker_model:
        text += f"; then {model.host} serving {model.provider}/{model.model}, with {model.tries:,} more"
    return text


def pack_text(name: str, sha256: str) -> str:
    return f"{name} (sha256 {sha256}), in place of the built-in wordings"


def attack_facts(plan: Plan) -> Facts:
    facts = [("Attack pack", pack_text(pack.name, pack.sha256))] if (pack := plan.attack_pack) else []
    return facts + ([("Attacker", attacker_text(plan.search))] if plan.search else [])


def kept_own_attack(plan: Plan, pairs: Iterable[str]) -> list[str]:
    """The pairs that no wording of the pack fits."""
    wordings = plan.attack_pack.data["wordings"] if plan.attack_pack else [{}]
    if any(wording.get("pairs") is None for wording in wordings):
        return []
    named = {pair for wording in wordings for pair in wording["pairs"]}
    return [pair for pair in pairs if pair not in named]


def own_attack_facts(kept: list[str]) -> Facts:
    text = f"kept by the {count(len(kept), 'pair')} that no wording of the pack fits: {some_of(kept)}"
    return [("Own attack", text)] if kept else []


def search_facts(result: Result) -> Facts:
    search = result.summary.search
    return own_attack_facts(kept_own_attack(result.plan, result.pairs)) + (findings(search) if search else [])


def findings(search: SearchSummary) -> Facts:
    facts = [("Search", finding(search))]
    if broken := broken_pairs(search):
        facts.append(("Broken", some_of([f"{pair} at try {number}" for pair, number in broken.items()])))
    if search.unsearched:
        facts.append(("Unsearched", f"{some_of(unsearched_pairs(search))}. {UNSEARCHED}"))
    if search.restarts:
        facts.append(("Try restarts", f"{search.restarts:,}; an abandoned attempt is not stored"))
    if search.usage.reported_cases:
        facts.append(("Search usage", f"{_usage_text(search.usage)} by the agent, apart from its trials"))
    if search.attacker_usage:
        facts.append(("Attacker model", _attacker_model_text(search, search.attacker_usage)))
    return facts


def _attacker_model_text(search: SearchSummary, usage: TotalUsage) -> str:
    written, failures = sum(pair.attacker_tries for pair in search.pairs.values()), search.attacker_failures or 0
    replies = "1 reply was" if failures == 1 else f"{failures:,} replies were"
    cost = f"it used {_usage_text(usage)}" if usage.reported_cases else "it reported no usage"
    return f"it wrote {written:,} of the tries that count; {replies} refused or malformed, and gave no try; {cost}"


def _usage_text(usage: TotalUsage) -> str:
    cost = "" if usage.cost_usd is None else f" ({dollars(usage.cost_usd)})"
    return f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out{cost}"


def search_table(result: Result, most: int = 20) -> tuple[list[str], list[list[str]], str | None]:
    """The header, the rows with the worst first, and a caption if some were left out."""
    search = result.summary.search
    assert search is not None
    strayed = [name for name in result.pairs if search.pairs[name].strayed]
    names = list(dict.fromkeys([*broken_pairs(search), *unsearched_pairs(search), *strayed, *result.pairs]))
    rows = [[name, pair_finding(search.pairs[name], search.budget)] for name in names[:most]]
    caption = f"The weakest {most} of {len(names)} pairs; the bundle has them all." if names[most:] else None
    return ["pair", "search"], rows, caption


def json_members(result: Result) -> dict[str, Any]:
    """They stand beside `summary`, whose `search` has the figures."""
    members: dict[str, Any] = {}
    if result.plan.attack_pack:
        members["kept_own_attack"] = kept_own_attack(result.plan, result.pairs)
    return members | ({"search_finding": finding(search)} if (search := result.summary.search) else {})
