"""Files passed between the builder's jobs. Any job in the run can replace an artifact, so each is hostile data."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from proofrun import left_behind
from proofrun.bundle.document import read_plan
from proofrun.errors import EvidenceError
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.bundle.plan import Plan

MAX_SHARDS = 8
PLAN_FILE, BUNDLE_FILE = "plan.json", "bundle.json"


def shard_file(index: int) -> str:
    return f"shard-{index}.json"


def require_exactly(directory: Path, digests: Mapping[str, str | None]) -> None:
    """The download must be these files and no others, each with the digest that its job gave as an output."""
    found_paths = sorted(directory.iterdir()) if directory.is_dir() else []
    if planted := [path for path in found_paths if path.name not in digests or path.is_symlink() or not path.is_file()]:
        raise EvidenceError(f"the artifact holds {planted[0].name}, which was planted there")
    for name, expected in digests.items():
        if not expected or not (directory / name).exists():
            raise EvidenceError(f"{name} is missing: its job gave no digest, or its artifact is gone")
        if (found := hashlib.sha256(read_bytes(directory / name, MAX_BUNDLE_BYTES)).hexdigest()) != expected:
            raise EvidenceError(f"{name} was replaced: its job gave sha256 {expected}, but the artifact has {found}")


def fixed_plan(environment: Mapping[str, str], work: Path) -> Plan:
    require_exactly(work / "plan", {PLAN_FILE: environment.get("PLAN_SHA256")})
    return read_plan(work / "plan" / PLAN_FILE)


__getattr__ = left_behind(__name__)
