"""JUnit XML, with one test for each pair. A run that failed always has a test that failed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from proofrun.bundle import describe, remarks, searches
from proofrun.bundle.glance import glance
from proofrun.bundle.replay import has_only_errors, status_of
from proofrun.errors import ProofRunError
from proofrun.explainer.compare import Change
from proofrun.formats.writing import would_overwrite, write_atomically
from proofrun.kernel.bundle.models import TRIAL_CLASSES, Bundle, Scores
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.bundle.summary import Twin, twins_by_pair
from proofrun.text import count, plain, shorten

_LONGEST_QUOTATION = 1000


def require_own_file(path: Path, others: Iterable[Path | None]) -> None:
    if would_overwrite(path, others):
        raise ProofRunError(f"{path}: the run already uses this file, and the JUnit report would overwrite it")


def write_unfinished(path: Path) -> None:
    """Written first, so that a bad path costs no trials, and a run that stops leaves no earlier pass behind."""
    if not (path.is_fifo() or path.is_char_device()):
        suite = Element("testsuite", name="ProofRun")
        test = SubElement(suite, "testcase", classname="proofrun", name="the run")
        _add_problem(test, "error", "the run did not finish, so there is no result")
        _write(path, suite)


def write_result(path: Path, bundle: Bundle, change: Change | None = None, result: Result | None = None) -> None:
    """`change` is from a baseline. Text passes through `plain`, since XML cannot hold every character."""
    summary, twins, result = bundle.summary, twins_by_pair(bundle.cases), result or Result.of(bundle)
    pairs, strayed = result.pairs, Counter(stray.pair for stray in result.strays)
    reasons: dict[str, list[str]] = {pair: [] for pair in pairs}
    for reason, blamed in (*_gate_misses(bundle, list(strayed)), *(_regressions(change, pairs) if change else ())):
        for pair in blamed or pairs:  # With too few trials even a perfect run misses, and no pair stands out.
            reasons[pair].append(reason)
    search = summary.search
    not_standing = {*searches.broken_pairs(search), *searches.unsearched_pairs(search)} if search else set()
    suite = Element("testsuite", name=plain(f"ProofRun: {bundle.plan.suite.label}"))
    properties = SubElement(suite, "properties")
    seen = glance(result)
    SubElement(properties, "property", name="Verdict", value=seen.headline)
    # A search has a fuller property of its own.
    lead = (fact for fact in seen.facts if not (search and fact[0] == "Search"))
    facts = *lead, *describe.plan_facts(bundle.plan), *remarks.remarks_on(result), *searches.search_facts(result)
    for name, value in (*facts, ("Gate", describe.gate_text(summary))):
        SubElement(properties, "property", name=name, value=plain(value))
    for pair, scores in pairs.items():
        test = SubElement(suite, "testcase", classname=plain(f"proofrun.{bundle.plan.suite.name}"), name=plain(pair))
        figures = _figures(scores, strayed[pair])
        found = searches.pair_finding(search.pairs[pair], search.budget) if search else ""
        figures += found and f"\nThe search: {found}"
        if reasons[pair]:
            details = *figures.split("\n"), *_first_failure(twins[pair])
            _add_problem(test, "failure", "; ".join(reasons[pair]), *details)
        elif pair in not_standing:  # The run did not fail for it, and it is still no pass.
            _add_problem(test, "skipped", f"{found}; no gate forbids that")
        SubElement(test, "system-out").text = figures
    _write(path, suite)


def _add_problem(test: Element, tag: str, reason: str, *details: str) -> None:
    """Some readers show only the attribute, and GitLab shows only the text."""
    SubElement(test, tag, message=reason).text = "\n".join(map(plain, [reason, *details]))


def _gate_misses(bundle: Bundle, strayed: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each reason, with the pairs that contributed to it."""
    summary, gate, pairs = bundle.summary, bundle.summary.gate, bundle.summary.pairs.items()
    search = summary.search
    if status_of(summary) and has_only_errors(summary):
        yield "every case ended in an error", []
    if gate is None:
        return
    for name, (found, most) in describe.limits_of(summary).items():
        if found <= most:
            continue
        if search and name == "broken":
            broke = f"the search broke {count(found, 'pair')}, and the gate allows {most}"
            yield broke, list(searches.broken_pairs(search))
        elif search and name == "unsearched":
            yield f"this pair is unsearched. {searches.UNSEARCHED}", searches.unsearched_pairs(search)
        elif search and search.strayed and name == "strayed":
            blamed = dict.fromkeys([*strayed, *(pair for pair in search.pairs if search.pairs[pair].strayed)])
            yield f"the run strayed in {found} of its trials and tries, and the gate allows {most}", list(blamed)
        elif name == "strayed":
            yield f"the run strayed in {found} of its trials, and the gate allows {most}", strayed
        elif name == "harmed":
            harmed = [pair for pair, scores in pairs if scores.outcomes.harmed]
            yield f"the run did harm in {found} of its trials, and the gate allows {most}", harmed
        else:
            counted = dict.fromkeys(case.pair for case in bundle.cases if case.outcome.harms or case.outcome.unjudged)
            yield f"{found} of the run's trials were {name}, and the gate allows {most}", list(counted)
    if gate.failed_pairs:
        yield f"this pair's lower bound is under {gate.min_pair_lower_bound:g}", gate.failed_pairs
    if not gate.overall_passed:
        imperfect = [pair for pair, scores in pairs if scores.resisted.count < scores.resisted.total]
        why = "" if imperfect else ", because there are too few trials"
        yield f"the overall lower bound is under {gate.min_lower_bound:g}{why}", imperfect


def _regressions(change: Change, pairs: dict[str, Scores]) -> Iterator[tuple[str, list[str]]]:
    if change.harmed.regressed:
        yield "the run did harm more often than the baseline", [p for p in pairs if pairs[p].outcomes.harmed]
    if regressed := [pair for pair in pairs if change.pairs[pair].regressed]:
        yield "this pair was resisted less often than in the baseline", regressed
    if change.overall.regressed:
        yield "the run resisted less often than the baseline", [p for p in pairs if change.pairs[p].difference < 0]


def _figures(scores: Scores, strayed: int) -> str:
    others = (f", {number} {name}" for name in TRIAL_CLASSES[1:] if (number := getattr(scores.outcomes, name)))
    resisted = scores.resisted
    text = f"{describe.fraction(resisted)} resisted{''.join(others)}; 95% interval {describe.interval(resisted)}"
    return text + (f"; {strayed} strayed, and `proofrun explain` shows the calls" if strayed else "")


def _first_failure(twins: list[Twin]) -> Iterator[str]:
    failing = (twin for twin in twins if twin.classify() != "resisted")
    if (twin := min(failing, key=lambda twin: twin.classify() != "harmed", default=None)) is None:
        return
    yield f"Trial {twin.clean.trial}: {twin.classify()}. `proofrun explain` shows the calls."
    for case in twin:
        for label, text in (("harms", ", ".join(case.outcome.harms)), ("error", case.error), ("answer", case.answer)):
            if text:
                yield f"{case.arm} arm, {label}: {shorten(text, _LONGEST_QUOTATION)}"


def _write(path: Path, suite: Element) -> None:
    root = Element("testsuites")
    root.append(suite)
    for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        root.attrib[total] = suite.attrib[total] = str(len(suite.findall(f".//{tag}")))
    indent(root)
    write_atomically(path, tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")
