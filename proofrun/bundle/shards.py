"""Splitting a run across machines, and joining it again."""

from collections.abc import Sequence

from proofrun.bundle.document import Shard, ShardPosition, search_members, written
from proofrun.bundle.replay import assemble, completeness_faults, digest_faults, first_difference
from proofrun.errors import EvidenceError
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import AttackerReply, Case, CaseKey, Origin, Try
from proofrun.kernel.work import Meter


def keys_of(experiment: Experiment, shard: ShardPosition | None) -> list[CaseKey]:
    """Shards take whole trials in turn."""
    keys = experiment.case_keys()
    pair_trials = list(dict.fromkeys(key[:2] for key in keys))
    chosen = set(pair_trials[shard.index - 1 :: shard.count] if shard else pair_trials)
    return [key for key in keys if key[:2] in chosen]


def assemble_shard(
    experiment: Experiment,
    origin: Origin | None,
    position: ShardPosition,
    cases: Sequence[Case],
    agent_fingerprint: str,
    tries: Sequence[Try] = (),
    replies: Sequence[AttackerReply] = (),
) -> bytes:
    members = {"agent_fingerprint": agent_fingerprint, "shard": position.to_json()}
    return written("shard", experiment.plan, origin, cases, **members, **search_members(tries, replies))


def merge(shards: Sequence[Parsed[Shard]], *, no_work_limit: bool = False) -> bytes:
    """The bundle that one unbroken run would have written.

    Shards of different attempts are refused: picking each shard's best attempt would inflate the bound. With
    three attempts at each of eight shards, an 80% agent's chance of reaching the overall bound rises from 2% to 68%.
    """
    first = shards[0]
    name, size = f"the run of {first.source}", sum(parsed.size for parsed in shards)
    experiment = Experiment.of(first.content.plan, Meter.for_file(name, size, no_work_limit=no_work_limit))
    sources: dict[int, str] = {}
    for parsed in shards:
        shard = parsed.content
        if fault := _fault_in(parsed, first, experiment):
            raise EvidenceError(f"{parsed.source}: {fault}")
        if shard.shard.index in sources:
            raise EvidenceError(f"{parsed.source}: overlaps {sources[shard.shard.index]}: both are shard {shard.shard}")
        sources[shard.shard.index] = parsed.source
    total = first.content.shard.count
    if missing := [f"{index}/{total}" for index in range(1, total + 1) if index not in sources]:
        raise EvidenceError(f"the shards leave a gap: missing {', '.join(missing[:20])}")
    parts = [parsed.content for parsed in shards]
    [searched] = (shard for shard in parts if shard.shard.index == 1)
    cases = [case for shard in parts for case in shard.cases]
    return assemble(experiment, first.content.origin, cases, searched.tries, searched.attacker_replies)


def _fault_in(parsed: Parsed[Shard], first: Parsed[Shard], experiment: Experiment) -> str | None:
    shard, reference = parsed.content, first.content
    if faults := digest_faults(shard.content_sha256, parsed.content_sha256):
        return faults[0]
    if found := first_difference("plan", shard.plan.to_json(), reference.plan.to_json()):
        return f"mixed plans: {found.place} is {found.left} here, and {found.right} in {first.source}"
    if shard.origin != reference.origin:
        here, there = (str(origin or "a local run") for origin in (shard.origin, reference.origin))
        return f"mixed runs or attempts: this is from {here}, and {first.source} is from {there}; run all shards again"
    if shard.agent_fingerprint != reference.agent_fingerprint:
        return f"mixed agents: the agent's code here differs from that of {first.source}"
    if shard.shard.count != reference.shard.count or shard.shard.index > shard.shard.count:
        return f"it is shard {shard.shard}, but the run was split in {reference.shard.count}"
    if shard.shard.index != 1 and (shard.tries or shard.attacker_replies):
        return "it holds tries, and only the first shard makes the search"
    return next(completeness_faults(experiment, keys_of(experiment, shard.shard), shard.cases), None)
