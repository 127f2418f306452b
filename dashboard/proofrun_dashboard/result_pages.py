"""Writes each result's folder of the site: its page, its badge and its evidence."""

from collections import Counter

from proofrun.errors import ProofRunError, own_faults_named
from proofrun_dashboard import views
from proofrun_dashboard.account import Account, exhibits_of
from proofrun_dashboard.badges import NEUTRAL, badge_colour, badge_text, glance_at
from proofrun_dashboard.suite_pages import address_of
from proofrun_dashboard.templating import Pages
from proofrun_registry.entries import Entry, Problem
from proofrun_registry.ranking import places, rank_ranges, score_of
from proofrun_registry.store import ATTESTATION, BUNDLE, Registry
from proofrun_registry.survey import Survey

_MOST_RELATED = 12


class ResultPages:
    def __init__(self, registry: Registry, standing: Survey, pages: Pages) -> None:
        self._registry, self._standing, self._pages = registry, standing, pages
        self.places = places(standing.listed.values(), registry.policy.registry)
        self._ranges = rank_ranges(standing.listed.values(), self.places, registry.policy.registry)
        self._ranked = Counter(standing.listed[name].plan.suite.sha256 for name, at in self.places.items() if at.rank)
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
        verifier = self._registry.verifier
        exhibits = exhibits_of(data, entry.result, entry.sha256, no_work_limit=verifier.no_work_limit)
        attestation, download = self._registry.attestation(entry.sha256), views.download_name(entry.sha256)
        self._pages.write(f"{folder}/{BUNDLE}", data)
        if attestation is not None:
            self._pages.write(f"{folder}/{ATTESTATION}", attestation)
        tier = "self-attested" if entry.tier == "pending" else entry.tier
        account = Account(
            entry.verdict,
            entry.result,
            exhibits,
            tier,
            entry.identity,
            entry.recorded_by,
            entry.seed_from,
            self._pages.is_sandbox,
            glance_at(entry),
        )
        same_source = self._by_repository[entry.identity.repository_id] if entry.identity else []
        same_seed = self._by_seed.get(_instances_of(entry), [])
        has_own_root = self._registry.trusted_root is not None
        self._pages.render(
            "result.html",
            f"{folder}/index.html",
            entry=entry,
            listed=self._standing.listed,
            withdrawn=self._standing.withdrawn,
            withdrawn_entries=self._standing.withdrawn_entries,
            account=account,
            ranks=self._ranges.get(entry.sha256),
            place=self.places[entry.sha256],
            score=score_of(entry, self._registry.policy.registry),
            rivals=self._ranked[entry.plan.suite.sha256],
            suite_page=address_of(entry.plan.suite),
            download=download,
            related=[other for other in same_source[: _MOST_RELATED + 1] if other is not entry],
            related_count=len(same_source) - 1,
            same_seed=[other for other in same_seed[: _MOST_RELATED + 1] if other is not entry],
            command=views.verify_command(entry, has_own_root=has_own_root),
            has_own_root=has_own_root,
        )
        message = badge_text(entry, is_sandbox=self._pages.is_sandbox)
        colour = badge_colour(entry)
        self._pages.render("badge.svg", f"{folder}/badge.svg", message=message, colour=colour)
        fault = exhibits.fault
        return [Problem(entry.sha256, f"its traces are not shown: {fault}", fault.exit_status)] if fault else []


def write_withdrawn(standing: Survey, pages: Pages) -> None:
    for sha256, review in standing.withdrawn.items():
        folder, former = f"results/{sha256}", standing.withdrawn_entries.get(sha256)
        pages.render("withdrawn.html", f"{folder}/index.html", sha256=sha256, review=review, former=former)
        pages.render("badge.svg", f"{folder}/badge.svg", message="withdrawn", colour=NEUTRAL)


def _instances_of(entry: Entry) -> tuple[str, str | None]:
    return entry.plan.suite.sha256, entry.plan.seed
