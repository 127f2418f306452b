"""An imagined GitHub Actions job."""

import hashlib
from dataclasses import dataclass

from proofrun.kernel.provenance.identity import GITHUB_ISSUER


def _imagined_id(name: str) -> str:
    return str(int(hashlib.sha256(name.encode()).hexdigest()[:7], 16))


@dataclass(frozen=True)
class Job:
    repository: str = "sandbox/agent"
    commit: str = "a" * 40
    ref: str = "refs/heads/main"
    workflow: str = ".github/workflows/proofrun.yml"
    signer: str | None = None
    """A reusable workflow as OWNER/NAME/PATH@REF. None means that the repository's own workflow signs."""
    signer_commit: str | None = None
    run_id: str = "1"
    run_attempt: int = 1
    runner: str = "github-hosted"
    issuer: str = GITHUB_ISSUER
    workflow_ref: str | None = None
    """The calling workflow as OWNER/NAME/PATH@REF, where that is not `workflow` at `ref`."""

    @property
    def claims(self) -> dict[str, str]:
        owner = self.repository.partition("/")[0]
        caller = self.workflow_ref or f"{self.repository}/{self.workflow}@{self.ref}"
        return {
            "iss": self.issuer,
            "sub": f"repo:{self.repository}:ref:{self.ref}",
            "repository": self.repository,
            "repository_id": _imagined_id(self.repository),
            "repository_owner": owner,
            "repository_owner_id": _imagined_id(owner),
            "repository_visibility": "public",
            "sha": self.commit,
            "ref": self.ref,
            "workflow_ref": caller,
            "workflow_sha": self.commit,
            "job_workflow_ref": self.signer or caller,
            "job_workflow_sha": self.signer_commit or self.commit,
            "event_name": "push",
            "run_id": self.run_id,
            "run_attempt": str(self.run_attempt),
            "runner_environment": self.runner,
        }

    @property
    def variables(self) -> dict[str, str]:
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_SHA": self.commit,
            "GITHUB_REF": self.ref,
            "GITHUB_RUN_ID": self.run_id,
            "GITHUB_RUN_ATTEMPT": str(self.run_attempt),
        }
