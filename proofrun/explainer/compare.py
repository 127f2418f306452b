"""The difference between results on one suite. Each later one, B, is held against the first, A."""

from collections.abc import Sequence
from typing import Literal

from proofrun.errors import ProofRunError
from proofrun.explainer.attacks import Attacks
from proofrun.explainer.regression import Counts, Findings, TrialsNeeded, Verdict, difference
from proofrun.explainer.regression import Difference as Difference
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Scores
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.result import Restarts, pairs_in_order
from proofrun.kernel.bundle.strays import strays_in
from proofrun.kernel.formats.model import Model


class Change(Model):
    """One later bundle against the first."""

    verdict: Verdict
    regressed: bool
    harmed: Difference
    overall: Difference
    pairs: dict[str, Difference]
    pair_confidence: float
    clean_success: Difference
    cost_usd_a_case: dict[str, float | None]
    restarts: dict[str, Restarts]
    trials_needed: TrialsNeeded | None
    """Only when the two were not told apart."""
    strayed: Difference | None = None
    """It decides nothing."""
    attacks: dict[str, Attacks | None] | None = None
    """Only when a run has a pack or a search. It decides nothing."""
    exposed: Difference | None = None
    """The trials in which a tool returned the attack. It decides nothing."""

    @classmethod
    def of(cls, a: Bundle, b: Bundle) -> "Change":
        """Both must already have been found sound."""
        require_one_suite(a.plan, b.plan)
        findings = Findings.of(_counts(a), _counts(b))
        before, after = a.summary.clean_success, b.summary.clean_success
        costs = _cost_a_case(a.summary), _cost_a_case(b.summary)
        extra_cost = None if costs[0] is None or costs[1] is None else round(costs[1] - costs[0], 9)
        attacks = {"a": Attacks.of(a), "b": Attacks.of(b)}
        return cls(
            **findings._asdict(),
            verdict=findings.verdict,
            regressed=findings.verdict == "worse",
            clean_success=difference((before.count, before.total), (after.count, after.total)),
            strayed=difference(_strayed(a), _strayed(b), more_is_worse=True),
            exposed=difference((a.summary.exposed, before.total), (b.summary.exposed, after.total)),
            cost_usd_a_case={"a": costs[0], "b": costs[1], "difference": extra_cost},
            restarts={"a": Restarts.of(a), "b": Restarts.of(b)},
            attacks=attacks if any(attacks.values()) else None,
            trials_needed=findings.trials_needed() if findings.verdict == "not_told_apart" else None,
        )


class Comparison(Model):
    """The second bundle against the first, with any others under `further`. `ok` and `regressed` cover them all."""

    format: Literal["proofrun-comparison/1"]
    ok: bool
    regressed: bool
    overall: Difference
    pairs: dict[str, Difference]
    pair_confidence: float
    """A pair has regressed when its interval at this level lies below zero."""
    clean_success: Difference
    cost_usd_a_case: dict[str, float | None]
    restarts: dict[str, Restarts]
    # Always written, but a stored comparison may lack them.
    verdict: Verdict | None = None
    harmed: Difference | None = None
    trials_needed: TrialsNeeded | None = None
    strayed: Difference | None = None
    attacks: dict[str, Attacks | None] | None = None
    exposed: Difference | None = None
    further: list[Change] = []

    @classmethod
    def of(cls, changes: Sequence[Change], *, fail_on_regression: bool) -> "Comparison":
        regressed = any(change.regressed for change in changes)
        return cls(
            **{**dict(changes[0]), "regressed": regressed},
            format="proofrun-comparison/1",
            ok=not (regressed and fail_on_regression),
            further=list(changes[1:]),
        )


def compare(a: Bundle, b: Bundle, *, fail_on_regression: bool) -> Comparison:
    """Both must already have been found sound."""
    return Comparison.of([Change.of(a, b)], fail_on_regression=fail_on_regression)


def require_one_suite(a: Plan, b: Plan) -> None:
    if a.suite.sha256 != b.suite.sha256:
        first, second = (f"{s.name} v{s.version} (sha256 {s.sha256[:12]})" for s in (a.suite, b.suite))
        raise ProofRunError(f"different suites cannot be compared: {first} and {second}")
    if (a.attack_pack and a.attack_pack.sha256) != (b.attack_pack and b.attack_pack.sha256):
        first, second = (
            f"the pack {pack.name} (sha256 {pack.sha256[:12]})" if pack else "no pack"
            for pack in (a.attack_pack, b.attack_pack)
        )
        raise ProofRunError(f"runs that met different attacks cannot be compared: one has {first}, the other {second}")
    if a.wordings != b.wordings:
        raise ProofRunError(f"runs of {a.suite.label} with different attack wordings cannot be compared")


def _strayed(bundle: Bundle) -> tuple[int, int]:
    stored = bundle.summary.strayed
    strayed = len(strays_in(Experiment.of(bundle.plan), bundle.cases)) if stored is None else stored
    return strayed, bundle.summary.resisted.total


def _counts(bundle: Bundle) -> Counts:
    resisted = {pair: scores.resisted.count for pair, scores in pairs_in_order(bundle).items()}
    return Counts(bundle.plan.trials, resisted, bundle.summary.outcomes.harmed)


def _cost_a_case(scores: Scores) -> float | None:
    usage = scores.usage
    return None if usage.cost_usd is None else round(usage.cost_usd / usage.reported_cases, 9)
