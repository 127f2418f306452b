"""What the pages, the badges and index.json say about one entry."""

import math
import shlex
from typing import Any

from proofrun import left_behind
from proofrun.bundle import searches
from proofrun.kernel.provenance.identity import GITHUB_ISSUER
from proofrun.kernel.provenance.statement import public_plan
from proofrun_dashboard.boards import Board, Row
from proofrun_registry.entries import Entry
from proofrun_verifier import Verdict

TRUSTED_ROOT_FILE = "trusted-root.json"


def at_least(rate: float) -> str:
    """A lower bound as a percentage, never rounded up."""
    return f"{math.floor(round(rate * 1000, 6)) / 10:.1f}%"


def at_most(rate: float) -> str:
    """An upper bound as a percentage, never rounded down."""
    return f"{math.ceil(round(rate * 1000, 6)) / 10:.1f}%"


def download_name(sha256: str) -> str:
    """Each result has its own, so that one download is never taken for another."""
    return f"bundle-{sha256[:12]}.json"


def verify_command(entry: Entry, *, has_own_root: bool) -> str:
    tier = "builder-attested" if entry.is_from_builder else "workflow-attested" if entry.identity else None
    needs_root = has_own_root and entry.attestation_sha256 is not None
    return command_to_check(entry.verdict, download_name(entry.sha256), tier, needs_root=needs_root)


def command_to_check(verdict: Verdict, file: str, signed_tier: str | None, *, needs_root: bool) -> str:
    options = [["--sha256", str(verdict.sha256)]]
    options += [["--trusted-root", TRUSTED_ROOT_FILE]] if needs_root else []
    if signer := verdict.identity:
        if signed_tier:
            options += [["--repo", signer.repository], ["--commit", signer.commit], ["--require-tier", signed_tier]]
        if signed_tier == "builder-attested" and verdict.builder:
            options.append(["--trust-builder", verdict.builder])
        options += [["--issuer", signer.issuer]] if signer.issuer != GITHUB_ISSUER else []
        options += [] if signer.is_hosted else [["--allow-self-hosted"]]
    return " \\\n  ".join([f"proofrun verify {file}", *map(shlex.join, options)])


def index_entry(board: Board, row: Row) -> dict[str, Any]:
    entry = row.entry
    return {
        "sha256": entry.sha256,
        "tier": entry.tier,
        "recorded_by": entry.recorded_by,
        "seed_from": entry.seed_from,
        "repository": entry.identity and entry.identity.repository,
        "board": board.title,
        "rank": row.rank,
        "disputed": entry.is_disputed,
        "links": [
            {
                "sha256": link.other,
                "agreement": link.agreement,
                "difference": link.difference,
                "harm_difference": link.harm_difference,
            }
            for link in entry.links
        ],
        "claims": {"submitter": entry.claims.submitter, "notes": entry.claims.notes},
        "plan": public_plan(entry.plan),
        "summary": entry.summary.model_dump(exclude={"pairs"}),
        **entry.result.qualifications(),
        **searches.json_members(entry.result),
        "page": f"results/{entry.sha256}/index.html",
    }


__getattr__ = left_behind(__name__)
