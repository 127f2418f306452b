"""What only a signer needs of an attestation's shape."""

from collections.abc import Mapping
from typing import Any

from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.provenance.identity import GITHUB, Identity
from proofrun.kernel.provenance.statement import BUILD_TYPE, EVALUATIONS, PREDICATE_TYPE, STATEMENT_TYPE, RecordedBy


def extensions_for(claims: Mapping[str, str]) -> dict[int, str]:
    """The certificate extensions that Fulcio makes from a GitHub token, by their last arc."""
    repository = GITHUB + claims["repository"]
    return {
        8: claims["iss"],
        9: GITHUB + claims["job_workflow_ref"],
        10: claims["job_workflow_sha"],
        11: claims["runner_environment"],
        12: repository,
        13: claims["sha"],
        14: claims["ref"],
        15: claims["repository_id"],
        16: GITHUB + claims["repository_owner"],
        17: claims["repository_owner_id"],
        18: GITHUB + claims["workflow_ref"],
        19: claims["workflow_sha"],
        20: claims["event_name"],
        21: f"{repository}/actions/runs/{claims['run_id']}/attempts/{claims['run_attempt']}",
        22: claims["repository_visibility"],
    }


def evaluation_predicate(identity: Identity, plan: Plan, recorded_by: RecordedBy) -> dict[str, Any]:
    """The predicate to sign."""
    return EVALUATIONS[BUILD_TYPE](identity, plan, recorded_by)


def statement_about(name: str, sha256: str, predicate: dict[str, Any]) -> dict[str, Any]:
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": sha256}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    }
