"""The builder's recompute and sign jobs. They run nothing of the caller's, and believe nothing that they download."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from proofrun.attest import attest, attest_recomputed, require_plan
from proofrun.bundle.document import read_bundle, read_shard
from proofrun.bundle.origin import origin_for
from proofrun.bundle.replay import first_difference, status_of
from proofrun.bundle.shards import merge
from proofrun.errors import EvidenceError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.models import Bundle, Origin
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.suites import needs_extra
from proofrun.provenance import attestation_path
from proofrun.workflows.handover import BUNDLE_FILE, fixed_plan, require_exactly, shard_file


def recompute(environment: Mapping[str, str], this_run: Origin, work: Path) -> Parsed[Bundle]:
    plan = fixed_plan(environment, work)
    this_run = origin_for(plan, environment) or this_run
    reported = parse_json(environment.get("SHARD_DIGESTS", "").encode(), "SHARD_DIGESTS")
    indexes = range(1, int(environment["SHARD_COUNT"]) + 1)
    require_exactly(work / "shards", {shard_file(index): reported.get(f"shard-{index}") for index in indexes})
    shards = [read_shard(work / "shards" / shard_file(index)) for index in indexes]
    for parsed in shards:
        require_plan(parsed.source, parsed.content.plan, plan)
        origin = parsed.content.origin
        if found := first_difference("origin.run_number", origin and origin.run_number, this_run.run_number):
            raise EvidenceError(f"{parsed.source}: {found.place} is {found.left}, but this run's is {found.right}")
        # Running only this job again is fine, so the shards' attempt may be an earlier one.
        if not origin or origin != this_run.model_copy(
            update={"run_attempt": min(origin.run_attempt, this_run.run_attempt)}
        ):
            raise EvidenceError(f"{parsed.source}: it is from {origin or 'no run'}, but this is {this_run}")
    # The caller pays for this job, and must not lose a finished run to a limit that protects readers.
    write_atomically(work / "result" / BUNDLE_FILE, merge(shards, no_work_limit=True))
    return read_bundle(work / "result" / BUNDLE_FILE)


def goes_on_to_signing(bundle: Bundle) -> bool:
    """A missed gate is a result, and is signed. A run with nothing to judge is not."""
    return status_of(bundle.summary) != 2


def sign(environment: Mapping[str, str], work: Path, trust_config: Path | None) -> Parsed[Bundle]:
    plan, path = fixed_plan(environment, work), work / "result" / BUNDLE_FILE
    require_exactly(work / "result", {BUNDLE_FILE: environment.get("BUNDLE_SHA256")})
    parsed = read_bundle(path)
    # An extra's many packages never meet the token, so for its suites the recompute job's digest has to do.
    signer = attest_recomputed if needs_extra(plan.suite) else partial(attest, no_work_limit=True)
    write_atomically(attestation_path(path), signer(parsed, plan, trust_config))
    return parsed
