"""Writes the site. The same registry always gives the same bytes."""

import base64
import gzip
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
from proofrun_registry.entries import Entry
from proofrun_registry.ranking import Place, RankRange, rank_ranges, score_of
from proofrun_registry.store import ATTESTATION, BUNDLE, Registry
from proofrun_registry.survey import Survey, survey

_MARKER = ".proofrun-site"


def build_site(registry: Registry, out: Path) -> Survey:
    """Verifies all the evidence again, and returns what it found."""
    if out.exists() and not (out / _MARKER).exists() and any(out.iterdir()):
        raise ProofRunError(f"{out} holds other files; give --out a new directory")
    standing = survey(registry)
    site, ranks = _write_results(registry, standing, out)
    for path in STATIC.iterdir():
        site.write(f"static/{path.name}", path.read_bytes())
    if registry.trusted_root:
        site.write(views.TRUSTED_ROOT_FILE, registry.trusted_root.read_bytes())
    _write_packed_copies(out)
    write_withdrawn(standing, site)
    shutil.rmtree(out / "suites", ignore_errors=True)
    boards = arrange(list(standing.listed.values()), registry.policy.registry.model_hosts, ranks)
    ranges = rank_ranges(standing.listed.values(), ranks, registry.policy.registry)
    index = {
        "format": "proofrun-index/1",
        "public_trust_root": not site.is_sandbox,
        "entries": [
            views.index_entry(board, row)
            | _standing(row.entry, ranks[row.entry.sha256], ranges.get(row.entry.sha256), registry)
            for board in boards
            for row in board.rows
        ],
        "withdrawn": [{"sha256": sha256, "reason": review.withdrawn} for sha256, review in standing.withdrawn.items()],
    }
    site.write("index.json", json.dumps(index, sort_keys=True).encode() + b"\n")
    write_leaderboard(standing, ranks, registry.policy, render=site.render, write=site.write)
    return standing


def _standing(entry: Entry, place: Place, ranks: RankRange | None, registry: Registry) -> dict[str, object]:
    score = score_of(entry, registry.policy.registry)
    return {
        "unranked_reason": place.reason,
        "rank_range": ranks and ranks._asdict(),
        "score": score._asdict() | {"resisted": score.resisted.to_json()},
    }


def _write_packed_copies(out: Path) -> None:
    """static/save.js needs them to save a file from a site that was opened from disk."""
    for pattern in (f"results/*/{BUNDLE}", f"results/*/{ATTESTATION}", views.TRUSTED_ROOT_FILE):
        for path in list(out.glob(pattern)):
            packed = base64.b64encode(gzip.compress(path.read_bytes(), compresslevel=1, mtime=0))
            path.with_name(f"{path.name}.js").write_bytes(b'receiveFile("%s");\n' % packed)


def _write_results(registry: Registry, standing: Survey, out: Path) -> tuple[Pages, dict[str, Place]]:
    """An entry whose page cannot be made is left out, and the rest are written again so that none links to it."""
    while True:
        entries = list(standing.listed.values())
        roots = {entry.verdict.public_trust_root for entry in entries} - {None}
        site = Pages(out, is_sandbox=registry.trusted_root is not None and roots != {True})
        site.write(_MARKER, b"")
        shutil.rmtree(out / "results", ignore_errors=True)
        pages = ResultPages(registry, standing, site)
        problems = [problem for of_one_entry in map_on_cores(pages.write_result, entries) for problem in of_one_entry]
        failures = [problem for problem in problems if problem.leaves_out]
        standing.problems += failures or problems
        if not failures:
            return site, pages.places
        for failure in failures:
            standing.leave_out(failure.entry)
