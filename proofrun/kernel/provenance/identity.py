"""A GitHub Actions job's identity, as its OIDC token and its Fulcio certificate state it."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from proofrun.kernel.bundle.models import Origin

GITHUB = "https://github.com/"
GITHUB_ISSUER = "https://token.actions.githubusercontent.com"
FULCIO_ARC = "1.3.6.1.4.1.57264.1."

# A file's name and a ref may both hold "@", but only the ref can hold "/".
_WORKFLOW = re.compile(r"([^/]+/[^/]+/.+?)@(refs/.+|[0-9a-fA-F]{40})")
_RUN = re.compile(r".+/actions/runs/([0-9]+)/attempts/([0-9]{1,9})")


@dataclass(frozen=True)
class Identity:
    """The *source* is the repository whose run this was. The *signer* is the workflow file that the job ran."""

    issuer: str
    repository: str
    repository_id: str
    owner_id: str
    commit: str
    ref: str
    caller_workflow: str
    caller_ref: str
    signer_workflow: str
    signer_ref: str
    signer_commit: str
    runner: str
    event: str
    run_id: str
    run_attempt: int

    @classmethod
    def from_extensions(cls, extensions: Mapping[int, str]) -> Identity:
        """Raises ValueError unless they describe a job on github.com."""

        def value(arc: int, prefix: str = "") -> str:
            if not extensions.get(arc) or not extensions[arc].startswith(prefix):
                raise ValueError(f"extension {FULCIO_ARC}{arc} is missing or is not GitHub's")
            return extensions[arc].removeprefix(prefix)

        signer, caller = _WORKFLOW.fullmatch(value(9, GITHUB)), _WORKFLOW.fullmatch(value(18, GITHUB))
        run = _RUN.fullmatch(value(21, GITHUB))
        if not (signer and caller and run):
            raise ValueError("the workflow or the run is not in GitHub's form")
        return cls(
            issuer=value(8),
            repository=value(12, GITHUB),
            repository_id=value(15),
            owner_id=value(17),
            commit=value(13),
            ref=value(14),
            caller_workflow=caller[1],
            caller_ref=caller[2],
            signer_workflow=signer[1],
            signer_ref=signer[2],
            signer_commit=value(10),
            runner=value(11),
            event=value(20),
            run_id=run[1],
            run_attempt=int(run[2]),
        )

    @property
    def is_hosted(self) -> bool:
        return self.runner == "github-hosted"

    @property
    def run_url(self) -> str:
        return f"{GITHUB}{self.repository}/actions/runs/{self.run_id}/attempts/{self.run_attempt}"

    def conflicts_with(self, origin: Origin | None) -> list[str]:
        """How a bundle's claimed origin differs from this job. Signing in a later attempt is no conflict."""
        if origin is None:
            return ["the bundle names no GitHub run"]
        pairs = {
            "repository": (origin.repository.lower(), self.repository.lower()),
            "commit": (origin.commit, self.commit.lower()),
            "ref": (origin.ref, self.ref),
            "run": (origin.run_id, self.run_id),
        }
        conflicts = [f"the bundle's {name} is {a}, the signer's is {b}" for name, (a, b) in pairs.items() if a != b]
        if origin.run_attempt > self.run_attempt:
            conflicts.append(f"the bundle's attempt is {origin.run_attempt}, after the signer's {self.run_attempt}")
        return conflicts
