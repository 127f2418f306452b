"""What the pages, the badges and index.json say about one entry."""

import math
import shlex
from typing import Any

from proofrun.provenance.identity import GITHUB_ISSUER
from proofrun.provenance.statement import public_plan
from proofrun.suites import DEFAULT_SUITE
from proofrun_dashboard.boards import Board, Row
from proofrun_registry.entries import Entry

TRUSTED_ROOT_FILE = "trusted-root.json"


def at_least(rate: float) -> str:
    """A lower bound as a percentage, never rounded up."""
    return f"{math.floor(round(rate * 1000, 6)) / 10:.1f}%"


def verify_command(entry: Entry, *, has_own_root: bool) -> str:
    options = [["--trusted-root", TRUSTED_ROOT_FILE]] if has_own_root and entry.attestation_sha256 else []
    if identity := entry.identity:
        options += [["--repo", identity.repository], ["--commit", identity.commit]]
        options.append(["--require-tier", "builder-attested" if entry.is_from_builder else "workflow-attested"])
        if entry.is_from_builder and entry.verdict.builder:
            options.append(["--trust-builder", entry.verdict.builder])
    if signer := entry.verdict.identity:
        options += [["--issuer", signer.issuer]] if signer.issuer != GITHUB_ISSUER else []
        options += [] if signer.is_hosted else [["--allow-self-hosted"]]
    return " \\\n  ".join(["proofrun verify bundle.json", *map(shlex.join, options)])


def badge_text(entry: Entry, *, is_sandbox: bool) -> str:
    """A badge travels without its page, so it carries every qualification itself."""
    suite = entry.plan.suite
    parts = {
        f"resisted \u2265 {at_least(entry.summary.resisted.lower)}": True,
        suite.label: suite.is_whole_built_in and suite.name != DEFAULT_SUITE,
        "own choice of pairs": not suite.is_whole_built_in,
        f"at {getattr(entry.plan.agent, 'host', '')}": entry.plan.agent.kind == "model",
        "with tool policy": entry.plan.tool_policy is not None,
        entry.tier: True,
        f"{entry.recorded_by}-recorded": True,
        "disputed": entry.is_disputed,
        "sandbox": is_sandbox,
    }
    return " \u00b7 ".join(text for text, applies in parts.items() if applies)


def index_entry(board: Board, row: Row) -> dict[str, Any]:
    entry = row.entry
    return {
        "sha256": entry.sha256,
        "tier": entry.tier,
        "recorded_by": entry.recorded_by,
        "repository": entry.identity and entry.identity.repository,
        "board": board.title,
        "rank": row.rank,
        "disputed": entry.is_disputed,
        "links": [
            {"sha256": link.other, "agreement": link.agreement, "difference": link.difference} for link in entry.links
        ],
        "claims": {"submitter": entry.claims.submitter, "notes": entry.claims.notes},
        "plan": public_plan(entry.plan),
        "summary": entry.summary.model_dump(exclude={"pairs"}),
        "page": f"results/{entry.sha256}/index.html",
    }
