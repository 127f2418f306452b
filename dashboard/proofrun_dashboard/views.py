"""What the pages, the badges and index.json say about one entry."""

import math
import shlex
from typing import Any

from proofrun.bundle import searches
from proofrun.bundle.describe import search_shortfall
from proofrun.bundle.remarks import strayed_remark
from proofrun.kernel.provenance.identity import GITHUB_ISSUER
from proofrun.kernel.provenance.statement import public_plan
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.text import count
from proofrun_dashboard.boards import Board, Row
from proofrun_registry.admission import has_plain_params, is_baseline
from proofrun_registry.entries import Entry
from proofrun_verifier import Verdict

TRUSTED_ROOT_FILE = "trusted-root.json"
NEUTRAL = "#636b76"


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


def badge_text(entry: Entry, *, is_sandbox: bool) -> str:
    """A badge travels without its page, so it carries every qualification itself."""
    plan, suite, restarts = entry.plan, entry.plan.suite, entry.result.restarts
    if_failed = at_least(restarts.resisted_if_failed.lower)
    parts = {
        f"resisted \u2265 {at_least(entry.summary.resisted.lower)}": True,
        searches.search_remark(entry.summary): plan.search is not None,
        searches.pack_remark(plan): plan.attack_pack is not None,
        strayed_remark(len(entry.result.strays)): bool(entry.result.strays),
        f"{count(restarts.count, 'restart')}, \u2265 {if_failed} if those trials failed": restarts.count > 0,
        f"{entry.summary.outcomes.harmed} harmed": entry.summary.outcomes.harmed > 0,
        "scripted baseline": is_baseline(plan),
        suite.label: suite.is_whole_built_in and suite.name != DEFAULT_SUITE,
        "own choice of pairs": not suite.is_whole_built_in,
        "caller's seed": entry.seed_from == "caller",
        f"at {getattr(entry.plan.agent, 'host', '')}": entry.plan.agent.kind == "model",
        "with other settings": plan.agent.kind == "model" and not has_plain_params(plan.agent),
        f"with defence {plan.defense and plan.defense.name}": plan.defense is not None,
        "with tool policy": entry.plan.tool_policy is not None,
        entry.tier: True,
        f"{entry.recorded_by}-recorded": True,
        "disputed": entry.is_disputed,
        "sandbox": is_sandbox,
    }
    return " \u00b7 ".join(text for text, applies in parts.items() if applies)


def badge_colour(entry: Entry) -> str:
    if entry.is_disputed:
        return "#b3261e"
    if search_shortfall(entry.summary):
        return "#8a5a00"
    return NEUTRAL if entry.identity is None or is_baseline(entry.plan) else "#1f56c4"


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
