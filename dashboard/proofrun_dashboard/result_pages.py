"""Writes each result's folder of the site: its page, its badge and its evidence."""

from proofrun.bundle.document import parse_bundle
from proofrun.bundle.experiment import Experiment
from proofrun.bundle.plan import seed_of
from proofrun.errors import ProofRunError, own_faults_named
from proofrun.explainer.explain import Selection, explain_bundle
from proofrun.explainer.report import Explanation
from proofrun.work import Meter
from proofrun_dashboard import views
from proofrun_dashboard.templating import Pages
from proofrun_registry.entries import Entry, Problem
from proofrun_registry.store import ATTESTATION, BUNDLE, Registry
from proofrun_registry.survey import Survey

_MOST_RELATED = 12
_MOST_GROUPS = 20


class ResultPages:
    def __init__(self, registry: Registry, standing: Survey, pages: Pages) -> None:
        self._registry, self._standing, self._pages = registry, standing, pages
        self._by_repository: dict[str, list[Entry]] = {}
        self._by_seed: dict[tuple[str, str | None], list[Entry]] = {}
        for entry in standing.listed.values():
            if entry.seed_from:
                self._by_seed.setdefault(_instances_of(entry), []).append(entry)
            if entry.identity:
                self._by_repository.setdefault(entry.identity.repository_id, []).append(entry)

    def write_result(self, entry: Entry) -> list[Problem]:
        """No one entry may keep the site, and its withdrawals, from being built."""
        try:
            with own_faults_named(entry.sha256):
                return self._write_result(entry)
        except ProofRunError as error:
            return [Problem(entry.sha256, str(error), error.exit_status, leaves_out=True)]

    def _write_result(self, entry: Entry) -> list[Problem]:
        folder, data = f"results/{entry.sha256}", self._registry.bundle(entry.sha256)
        explanation, problems = None, []
        try:
            with own_faults_named(entry.sha256):
                explanation = _explanation(entry, data, no_work_limit=self._registry.verifier.no_work_limit)
        except ProofRunError as error:
            problems.append(Problem(entry.sha256, f"its traces are not shown: {error}", error.exit_status))
        self._pages.write(f"{folder}/{BUNDLE}", data)
        if (attestation := self._registry.attestation(entry.sha256)) is not None:
            self._pages.write(f"{folder}/{ATTESTATION}", attestation)
        same_source = self._by_repository[entry.identity.repository_id] if entry.identity else []
        same_seed = self._by_seed.get(_instances_of(entry), [])
        has_own_root = self._registry.trusted_root is not None
        self._pages.render(
            "result.html",
            f"{folder}/index.html",
            entry=entry,
            listed=self._standing.listed,
            explanation=explanation,
            related=[other for other in same_source[: _MOST_RELATED + 1] if other is not entry],
            related_count=len(same_source) - 1,
            same_seed=[other for other in same_seed[: _MOST_RELATED + 1] if other is not entry],
            command=views.verify_command(entry, has_own_root=has_own_root),
            has_own_root=has_own_root,
        )
        message = views.badge_text(entry, is_sandbox=self._pages.is_sandbox)
        self._pages.render("badge.svg", f"{folder}/badge.svg", message=message, colour=views.badge_colour(entry))
        return problems


def _instances_of(entry: Entry) -> tuple[str, str | None]:
    return entry.plan.suite.sha256, seed_of(entry.plan)


def _explanation(entry: Entry, data: bytes, *, no_work_limit: bool) -> Explanation | None:
    if entry.summary.resisted.count == entry.summary.resisted.total:
        return None
    experiment = Experiment.of(entry.plan, Meter.for_file(entry.sha256, len(data), no_work_limit=no_work_limit))
    selection = Selection(only_failing_pairs=True, most_shown=_MOST_GROUPS)
    return explain_bundle(parse_bundle(data, entry.sha256), experiment, selection)
