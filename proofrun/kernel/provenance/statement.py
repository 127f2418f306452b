"""The in-toto statement with its SLSA v1 provenance. Signer and verifier both build its predicate here."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Any, Literal

from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.provenance.identity import GITHUB, Identity

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:proofrun:build-type:evaluation:v1"
GITHUB_BUILD_TYPE = "https://actions.github.io/buildtypes/workflow/v1"

RecordedBy = Literal["builder", "isolated", "caller"]


def recorder_in_builder(plan: Plan) -> RecordedBy:
    """Who records the calls when the builder carries this plan out."""
    if not plan.runs_caller_code:
        return "builder"
    return "isolated" if plan.isolation and plan.checkout else "caller"


def public_plan(plan: Plan) -> dict[str, Any]:
    """The plan with its embedded suite, tool policy and pack left as digests, since the log publishes it for good."""
    return plan.model_dump(
        exclude_unset=True, exclude={name: {"data"} for name in ("suite", "tool_policy", "attack_pack")}
    )


def workflow_predicate(identity: Identity, claimed_ref: object = None) -> dict[str, Any]:
    """What actions/attest says about a job.

    It names the run's ref, and its older versions name the workflow file's (actions/toolkit#1969). The certificate
    holds both, and `claimed_ref` can only choose between them.
    """
    ref = identity.caller_ref if claimed_ref == identity.caller_ref else identity.ref
    # A workflow that an organisation requires lies in another repository, whose name then stays in the path.
    path = identity.caller_workflow.removeprefix(f"{identity.repository}/").partition("@")[0]
    return _predicate(identity, ref, path)


def _predicate(identity: Identity, ref: str, path: str) -> dict[str, Any]:
    return {
        "buildDefinition": {
            "buildType": GITHUB_BUILD_TYPE,
            "externalParameters": {"workflow": {"ref": ref, "repository": GITHUB + identity.repository, "path": path}},
            "internalParameters": {
                "github": {
                    "event_name": identity.event,
                    "repository_id": identity.repository_id,
                    "repository_owner_id": identity.owner_id,
                    "runner_environment": identity.runner,
                }
            },
            "resolvedDependencies": [
                {"uri": f"git+{GITHUB}{identity.repository}@{identity.ref}", "digest": {"gitCommit": identity.commit}}
            ],
        },
        "runDetails": {
            "builder": {"id": f"{GITHUB}{identity.signer_workflow}@{identity.signer_ref}"},
            "metadata": {"invocationId": identity.run_url},
        },
    }


def _first_evaluation(identity: Identity, plan: Plan, recorded_by: RecordedBy) -> dict[str, Any]:
    predicate = _predicate(identity, identity.caller_ref, identity.caller_workflow.split("/", 2)[2])
    definition = predicate["buildDefinition"]
    definition["buildType"] = BUILD_TYPE
    definition["externalParameters"]["plan"] = public_plan(plan)
    definition["internalParameters"]["recordedBy"] = recorded_by
    return predicate


# By build type, oldest first. A statement that says anything more, or says it otherwise, is a new row.
EVALUATIONS = {BUILD_TYPE: _first_evaluation}
EVALUATION_PREFIX = BUILD_TYPE.removesuffix("1")
