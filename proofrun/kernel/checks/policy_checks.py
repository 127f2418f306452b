"""Checks 16 to 26: who signed, and how. A requirement that cannot be checked fails; none is ever skipped."""

from collections.abc import Iterator

from proofrun.kernel.checks import names
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.checks.ruling import RECORDERS, Finding, Tier, rank
from proofrun.kernel.provenance.identity import GITHUB_ISSUER, Identity
from proofrun.kernel.provenance.statement import RecordedBy


def identity_checks(policy: Policy, identity: Identity | None) -> Iterator[Finding]:
    if identity:
        issuer, any_runner = policy.issuer or GITHUB_ISSUER, bool(policy.allow_self_hosted)
        yield Finding("identity.issuer", identity.issuer == issuer, issuer, identity.issuer)
        yield Finding("identity.runner", identity.is_hosted or any_runner, any_runner, identity.runner)
    elif policy.issuer:
        yield Finding("identity.issuer", False, policy.issuer)
    claims = _claims(identity, policy) if identity else {}
    signer = {f"signer_{name}": value for name, value in policy.signer}
    for name, required in (dict(policy.source) | signer).items():
        if required is not None:
            yield Finding(f"identity.{name}", claims.get(name) == required, required, claims.get(name))


def _claims(identity: Identity, policy: Policy) -> dict[str, str]:
    """The certificate's values in the form that the policy's have."""
    workflow = names.fold_workflow(identity.signer_workflow)
    if "@" in (policy.signer.workflow or ""):
        workflow += "@" + names.fold_ref(identity.signer_ref)
    return {
        "repository": identity.repository.lower(),
        "repository_id": identity.repository_id,
        "owner_id": identity.owner_id,
        "commit": identity.commit.lower(),
        "ref": identity.ref,
        "signer_workflow": workflow,
        "signer_commit": identity.signer_commit.lower(),
    }


def tier_checks(policy: Policy, tier: Tier | None, recorded_by: RecordedBy | None) -> Iterator[Finding]:
    if required := policy.require_tier:
        yield Finding("result.tier", tier is not None and rank(tier) >= rank(required), required, tier)
    if wanted := policy.result.recorded_by:
        yield Finding("result.recorded_by", recorded_by in RECORDERS[RECORDERS.index(wanted) :], wanted, recorded_by)
