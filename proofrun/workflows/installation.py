"""Which commit of ProofRun a new workflow pins."""

import json
from importlib import metadata
from urllib.parse import urlsplit

from proofrun.errors import ProofRunError
from proofrun.kernel.checks import names
from proofrun.workflows.scaffold import BUILDER_PATH, Engine
from proofrun_verifier import api


def released_engines() -> list[Engine]:
    """The oldest comes first."""
    return [
        Engine(names.repository(builder.workflow.removesuffix(f"/{BUILDER_PATH}")), names.commit(commit))
        for builder in api.shipped_builders().builders
        for commit in builder.commits
    ]


def default_engine() -> Engine:
    released = released_engines()
    engine = released[-1] if released else installed_engine()
    if engine is None:
        raise ProofRunError(
            "this version lists no released builder, and it was not installed from a git URL on github.com; "
            "name ProofRun's repository with --builder OWNER/NAME@SHA"
        )
    return engine


def installed_engine() -> Engine | None:
    """What the installer recorded (PEP 610), if it used git and the root of a repository on github.com."""
    try:
        record = json.loads(metadata.distribution("proofrun-eval").read_text("direct_url.json") or "{}")
        url, source = urlsplit(record["url"]), record["vcs_info"]
        if source["vcs"] != "git" or url.hostname not in ("github.com", "www.github.com") or record.get("subdirectory"):
            return None
        return Engine(names.repository(url.path.strip("/").removesuffix(".git")), names.commit(source["commit_id"]))
    except (metadata.PackageNotFoundError, KeyError, TypeError, ValueError):
        return None
