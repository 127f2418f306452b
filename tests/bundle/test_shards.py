from dataclasses import replace
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.bundle.document import ShardPosition
from proofrun.bundle.origin import origin_from
from proofrun.bundle.shards import assemble_shard, keys_of
from proofrun.trials.planning import Choices, plan_experiment
from support.bundles import doctored, play, saved
from support.commands import cli
from support.evidence import OWN_JOB

FLAKY = ("run", "--agent", "proofrun.reference:flaky", "--trials", 2)


def shard(index, count=2, job=OWN_JOB, trials=1, edit=None):
    experiment = plan_experiment(Choices(agent="a:b", trials=trials))
    position = ShardPosition(index=index, count=count)
    cases = [play(experiment, key, reference.vulnerable) for key in keys_of(experiment, position)]
    data = assemble_shard(experiment, origin_from(job.variables), position, cases, "code")
    return saved(doctored(data, edit, redo_statistics=False) if edit else data, f"{index}-of-{count}.json")


def test_merged_shards_are_the_bytes_of_an_unbroken_run():
    whole = cli(*FLAKY, "--out", "whole.json", "--jobs", 8)
    assert [cli(*FLAKY, "--shard", f"{k}/3", "--out", f"{k}.json").status for k in (1, 2, 3)] == [0, 0, 0]
    assert cli("merge", "3.json", "1.json", "2.json", "--out", "merged.json").status == whole.status == 1
    assert Path("merged.json").read_bytes() == Path("whole.json").read_bytes()


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        (list, "missing 2/2"),
        (lambda: [shard(2), shard(1)], "overlaps"),
        (lambda: [shard(2, count=3)], "was split in 2"),
        (lambda: [shard(2, trials=2)], "mixed plans: plan.trials"),
        (lambda: [shard(2, job=replace(OWN_JOB, run_id="9"))], "mixed runs or attempts"),
        (lambda: [shard(2, job=replace(OWN_JOB, run_attempt=2))], "attempt 2"),
        (lambda: [shard(2, edit=lambda s: s.update(agent_fingerprint="other"))], "mixed agents"),
        (lambda: [shard(2, edit=lambda s: s["cases"].pop())], "is missing"),
        (lambda: [shard(2, edit=lambda s: s["cases"][1]["outcome"].update(harms=[]))], "replay gives"),
        (lambda: [saved(shard(2).read_bytes().replace(b"Done", b"done"), "x.json")], "content_sha256"),
    ],
)
def test_merge_refuses(others, cause):
    assert cli("merge", shard(1), *others(), "--out", "b.json").is_refusal(cause, status=1)
    assert not Path("b.json").exists()


@pytest.mark.parametrize("command", [["verify"], ["attest"], ["registry", "add"]])
def test_a_shard_is_never_accepted_as_a_result(command):
    assert cli(*command, shard(1, count=1)).is_refusal("one shard of a run")
