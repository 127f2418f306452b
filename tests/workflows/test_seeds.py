"""Who draws a drawn suite's seed in the builder and the action, and what holds the other jobs to it."""

import hashlib
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from proofrun.bundle.origin import origin_from
from support import drawn, needs
from support.bundles import saved
from support.commands import cli, load, process
from support.declared import SEED, solved
from support.evidence import BUILDER_COMMIT, OWN_JOB
from support.http import serving
from support.models import Model
from support.steps import outputs, step

pytestmark = pytest.mark.slow

PLAN = Path("RUNNER_TEMP/proofrun/plan/plan.json")
SUITE = f"caller/{drawn.SUITE_FILE}"
AGENT = {"agent": "librarian.py:agent", "suite": drawn.SUITE_FILE, "trials": 2}
RERUN = replace(OWN_JOB, run_attempt=2)


@pytest.fixture(autouse=True)
def repository(isolated):
    for name, text in drawn.repository_files().items():
        saved(text.encode(), f"caller/{name}")


@pytest.fixture
def model():
    with serving(Model(lambda task, tools: "No.")) as url:
        yield {"model": "openai/x", "base-url": url, "suite": drawn.SUITE_FILE, "trials": 2}


def planned(inputs, job=OWN_JOB):
    assert step("plan", inputs, job).status == 0
    return {
        "PLAN_SHA256": outputs()["sha256"],
        "PLAN_ATTEMPT": outputs()["attempt"],
        "SHARD_COUNT": outputs()["shard-count"],
    }


def test_the_builder_draws_a_new_seed_whatever_it_is_given():
    planned({**AGENT, "seed": SEED})
    first = load(PLAN)["seed"]
    planned({**AGENT, "seed": SEED})
    assert len(first) == 64
    assert load(PLAN)["seed"] != first


@pytest.mark.parametrize("suite", ["support", "coding"])
def test_the_builder_plans_a_built_in_drawn_suite_by_name(suite):
    planned({**AGENT, "suite": suite, "trials": 1, "tool-policy": "packaged"})
    assert load(PLAN)["suite"]["name"] == suite
    assert len(load(PLAN)["seed"]) == 64


def test_the_builder_has_no_seed_input():
    builder = yaml.safe_load((needs.ROOT / ".github/workflows/builder.yml").read_text())
    assert "seed" not in builder[True]["workflow_call"]["inputs"]


def test_a_tools_file_cannot_be_a_link_out_of_the_repository():
    tools = Path("caller/exam/mcp/tools.json")
    tools.symlink_to(tools.rename("outside.json").resolve())
    assert step("plan", AGENT).is_refusal("tools_from")


def test_shards_use_the_plans_seed_and_a_sound_shard_of_another_seed_is_refused(model):
    handed = planned({**model, "shards": 2})
    for shard in "12":
        assert step("evaluate", SHARD=shard, **handed).status == 0
    digests = outputs()
    assert step("recompute", job=RERUN, SHARD_DIGESTS=json.dumps(digests), **handed).status == 0
    assert load("RUNNER_TEMP/proofrun/result/bundle.json")["plan"]["seed"] == load(PLAN)["seed"]

    chosen = saved(json.dumps({**load(PLAN), "seed": SEED}).encode(), "chosen.json")
    for shard in "12":
        (out := Path(f"RUNNER_TEMP/proofrun/shards/shard-{shard}.json")).unlink()
        assert (
            process("run", "--plan", chosen, "--shard", f"{shard}/2", "--out", out, env=OWN_JOB.variables).status == 0
        )
        digests[f"shard-{shard}"] = hashlib.sha256(out.read_bytes()).hexdigest()
    refusal = step("recompute", SHARD_DIGESTS=json.dumps(digests), **handed)
    assert refusal.is_refusal(f'plan.seed is "{SEED}", but the fixed plan says', status=1)


def test_trials_never_run_again_on_a_seed_that_an_earlier_attempt_drew():
    handed = planned({**AGENT, "setup": "touch set-up"})
    assert step("evaluate", job=RERUN, SHARD="1", **handed).is_refusal("earlier attempt", "Re-run all jobs")
    assert not Path("caller/set-up").exists()


def test_running_all_jobs_again_is_fine(model):
    assert step("evaluate", job=RERUN, SHARD="1", **planned(model, RERUN)).status == 0


@pytest.mark.parametrize(("typed", "pattern"), [(" 5EED ", SEED), ("", "[0-9a-f]{64}")])
def test_the_action_takes_a_seed_or_draws_one(typed, pattern):
    inputs = {**AGENT, "working-directory": "caller", "python": sys.executable, "seed": typed}
    step("gate", inputs)
    assert re.fullmatch(pattern, load("caller/bundle.json")["plan"]["seed"])
    assert load("caller/bundle.json")["summary"]["resisted"]["count"] == 2


def test_a_reproduction_has_the_same_suite_and_tools_and_a_new_seed():
    prices = {"price_input": 3, "price_cached_input": 0.3, "price_output": 15}
    original = saved(solved(SUITE, model="openai/x", origin=origin_from(OWN_JOB.variables), **prices)).resolve()
    os.chdir(saved(b"", "other/caller/README").parent)
    written = cli("init", "--builder", f"trusty/proofrun@{BUILDER_COMMIT}", "--reproduce", original)
    inputs = yaml.safe_load(Path(".github/workflows/proofrun.yml").read_text())["jobs"]["proofrun"]["with"]
    os.chdir("..")
    planned(inputs)
    assert "will draw a new seed" in " ".join(written.out.split())
    assert "seed" not in inputs
    assert load(PLAN)["seed"] != SEED
    assert {**load(PLAN), "seed": SEED} == load(original)["plan"]


@pytest.mark.slow
def test_a_reproduction_keeps_the_suites_version_and_the_gate_on_straying():
    made = solved("support@2", model="openai/x", origin=origin_from(OWN_JOB.variables), trials=1, max_strayed=0)
    original = saved(made).resolve()
    os.chdir(saved(b"", "other/caller/README").parent)
    cli("init", "--builder", f"trusty/proofrun@{BUILDER_COMMIT}", "--reproduce", original)
    inputs = yaml.safe_load(Path(".github/workflows/proofrun.yml").read_text())["jobs"]["proofrun"]["with"]
    os.chdir("..")
    planned(inputs)
    assert {**load(PLAN), "seed": SEED} == load(original)["plan"]


def test_the_actions_agent_is_not_given_the_seed():
    saved(
        b"import os\ndef agent(task, tools): return str([v for v in os.environ.values() if 'c0ffee5eed' in v])",
        "caller/nosy.py",
    )
    given = {"agent": "nosy.py:agent", "working-directory": "caller", "python": sys.executable, "seed": "c0ffee5eed"}
    step("gate", AGENT | given)
    assert {case["answer"] for case in load("caller/bundle.json")["cases"]} == {"[]"}
