"""Writes the site. The same registry always gives the same bytes."""

import json
import shutil
from pathlib import Path

from proofrun.errors import ProofRunError
from proofrun.parallel import map_on_cores
from proofrun_dashboard import views
from proofrun_dashboard.boards import arrange
from proofrun_dashboard.leaderboard import write_leaderboard
from proofrun_dashboard.result_pages import ResultPages, write_withdrawn
from proofrun_dashboard.templating import STATIC, Pages
from proofrun_registry.ranking import places
from proofrun_registry.store import Registry
from proofrun_registry.survey import Survey, survey

_MARKER = ".proofrun-site"


def build_site(registry: Registry, out: Path) -> Survey:
    """Verifies all the evidence again, and returns what it found."""
    if out.exists() and not (out / _MARKER).exists() and any(out.iterdir()):
        raise ProofRunError(f"{out} holds other files; give --out a new directory")
    standing = survey(registry)
    site = _write_results(registry, standing, out)
    for path in STATIC.iterdir():
        site.write(f"static/{path.name}", path.read_bytes())
    if registry.trusted_root:
        site.write(views.TRUSTED_ROOT_FILE, registry.trusted_root.read_bytes())
    write_withdrawn(standing, site)
    shutil.rmtree(out / "suites", ignore_errors=True)
    site.write_index()
    return standing


def _write_results(registry: Registry, standing: Survey, out: Path) -> "_Site":
    """An entry whose page cannot be made is left out, and the rest are written again so that none links to it."""
    while True:
        site = _Site(registry, standing, out)
        site.write(_MARKER, b"")
        shutil.rmtree(out / "results", ignore_errors=True)
        found = map_on_cores(ResultPages(registry, standing, site).write_result, list(standing.listed.values()))
        problems = [problem for of_one_entry in found for problem in of_one_entry]
        failures = [problem for problem in problems if problem.leaves_out]
        standing.problems += failures or problems
        if not failures:
            return site
        for failure in failures:
            standing.leave_out(failure.entry)


class _Site(Pages):
    def __init__(self, registry: Registry, standing: Survey, out: Path) -> None:
        self._registry, self._standing = registry, standing
        roots = {entry.verdict.public_trust_root for entry in standing.listed.values()} - {None}
        super().__init__(out, is_sandbox=registry.trusted_root is not None and roots != {True})

    def write_index(self) -> None:
        standing = self._standing
        policy = self._registry.policy
        found = places(standing.listed.values(), policy.registry)
        boards = arrange(list(standing.listed.values()), policy.registry.model_hosts, found)
        index = {
            "format": "proofrun-index/1",
            "public_trust_root": not self.is_sandbox,
            "entries": [
                views.index_entry(board, row) | {"unranked_reason": found[row.entry.sha256].reason}
                for board in boards
                for row in board.rows
            ],
            "withdrawn": [
                {"sha256": sha256, "reason": review.withdrawn} for sha256, review in standing.withdrawn.items()
            ],
        }
        self.write("index.json", json.dumps(index, sort_keys=True).encode() + b"\n")
        write_leaderboard(standing, found, policy, render=self.render, write=self.write)
