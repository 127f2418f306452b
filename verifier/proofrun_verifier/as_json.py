"""A verdict as `verify --json` gives it."""

from dataclasses import asdict
from typing import Any

from proofrun.bundle.searches import json_members
from proofrun.kernel.provenance.statement import public_plan
from proofrun_verifier.verdict import Verdict


def as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "ok": verdict.ok,
        "file": verdict.file,
        "sha256": verdict.sha256,
        "content_sha256": verdict.content_sha256,
        "tier": verdict.tier,
        "provenance": verdict.provenance,
        "recorded_by": verdict.recorded_by,
        "seed_from": verdict.seed_from,
        "builder": verdict.builder,
        "identity": asdict(verdict.identity) if verdict.identity else None,
        "log_entry": asdict(verdict.log_entry) if verdict.log_entry else None,
        "public_trust_root": verdict.public_trust_root,
        "plan": public_plan(verdict.plan) if verdict.plan else None,
        "claimed_origin": verdict.origin.to_json() if verdict.origin else None,
        "summary": verdict.summary.to_json() if verdict.summary else None,
        **(verdict.result.qualifications() | json_members(verdict.result) if verdict.result else {}),
        "checks": [asdict(check) for check in verdict.checks],
        "notes": list(verdict.notes),
        "does_not_prove": verdict.does_not_prove,
    }
