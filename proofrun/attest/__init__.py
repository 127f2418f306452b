"""Signs a bundle's exact bytes as the current GitHub Actions job."""

from pathlib import Path

from proofrun.bundle.replay import first_difference, require_sound
from proofrun.errors import EvidenceError
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.provenance.statement import RecordedBy, recorder_in_builder
from proofrun.provenance.signer import evaluation_predicate, statement_about


def attest(
    parsed: Parsed[Bundle],
    fixed_plan: Plan | None = None,
    trust_config: Path | None = None,
    *,
    no_work_limit: bool = False,
) -> bytes:
    """The Sigstore bundle. No token is asked for until the result has been recomputed."""
    require_sound(parsed, no_work_limit=no_work_limit)
    return attest_recomputed(parsed, fixed_plan, trust_config)


def attest_recomputed(parsed: Parsed[Bundle], fixed_plan: Plan | None, trust_config: Path | None) -> bytes:
    """The caller must know that these exact bytes recompute."""
    bundle = parsed.content
    if fixed_plan:
        require_plan(parsed.source, bundle.plan, fixed_plan)

    from proofrun.attest import outages, signing  # sigstore is slow to import

    config = signing.read_trust_config(trust_config) if trust_config else None
    recorded_by: RecordedBy = recorder_in_builder(bundle.plan) if fixed_plan else "caller"

    def sign_with_a_fresh_token() -> bytes:
        token = signing.job_token(has_own_trust_config=config is not None)
        identity = signing.identity_of(token)
        if conflicts := identity.conflicts_with(bundle.origin):
            advice = "" if bundle.origin else "; make it again in the job that signs, or under `proofrun sandbox`"
            raise EvidenceError(f"{parsed.source}: it was not made in this run: {conflicts[0]}{advice}")
        predicate = evaluation_predicate(identity, bundle.plan, recorded_by)
        return signing.sign(statement_about(Path(parsed.source).name, parsed.sha256, predicate), token, config)

    return outages.patiently(sign_with_a_fresh_token)


def require_plan(source: str, plan: Plan, fixed: Plan) -> None:
    if found := first_difference("plan", plan.to_json(), fixed.to_json()):
        raise EvidenceError(f"{source}: {found.place} is {found.left}, but the fixed plan says {found.right}")
