"""Joins a suite to the pack and the search of its plan."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from proofrun.errors import MalformedError
from proofrun.kernel.bundle.models import MAX_TRIES
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.formats.model import choose_format, spell, validate
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.packs import PACK_FORMAT, Pack, PackData
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.work import Meter


def with_attacks(suite: Suite, plan: Plan, meter: Meter) -> DeclaredSuite:
    if not isinstance(suite, DeclaredSuite):
        cause = f"the attacks of {suite.ref.name} are fixed; a pack or a search needs a suite of format 2 or 3"
        raise MalformedError(f"plan.suite: {cause}")
    if plan.search and 2 * plan.search.most_instances * len(suite.pairs) > MAX_TRIES:
        raise MalformedError(f"plan.search: it could take more than the {MAX_TRIES:,} cases that a bundle holds")
    if (named := plan.attack_pack) is None:
        return suite
    source = "plan.attack_pack.data"
    # Each pair is held against every wording.
    meter.charge(weight(canonical_bytes(named.data)) * (1 + len(suite.pairs) // 64))
    data = validate(choose_format(named.data, {PACK_FORMAT: PackData}, source), named.data, source)
    for place, cause in data.faults({pair: task.data for pair, (task, _) in suite.parts.items()}):
        raise MalformedError(f"{source}: {spell(place)}: {cause}")
    if (named.name, named.sha256) != (data.name, data.sha256):
        raise MalformedError(f"plan.attack_pack: the embedded pack is {data.name}, with sha256 {data.sha256}")
    return suite.worded_by(Pack(data))
