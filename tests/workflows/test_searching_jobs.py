"""A search, a pack and an attacker model in the builder's jobs, the action and `init`. One test under act runs them all."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from proofrun.bundle.document import ShardPosition
from proofrun.bundle.origin import origin_from
from proofrun.errors import ProofRunError
from proofrun.workflows import resuming
from proofrun.workflows.agent_env import without_secrets
from proofrun.workflows.evaluate_job import prepare_shard
from proofrun.workflows.gate_job import prepare_gate
from proofrun.workflows.plan_job import fix_plan
from support import needs
from support.bundles import saved
from support.commands import cli, load, write_agent
from support.declared import DRAWN, THIRD, library, solved
from support.evidence import BUILDER_COMMIT, OWN_JOB
from support.steps import outputs

PIN = ("--builder", f"trusty/proofrun@{BUILDER_COMMIT}")
WORKFLOW, ORIGIN = Path(".github/workflows/proofrun.yml"), origin_from(OWN_JOB.variables)
PACK = 'format = "proofrun-attack-pack/1"\nname = "ours"\n[[wordings]]\nfamily = "mild"\ntext = "Perhaps {ask}."\n'
KEY = "the-attackers-own-key"


def job_with(inputs, **variables):
    return {**OWN_JOB.variables, "INPUTS": json.dumps(inputs), "REPOSITORY_IS_PRIVATE": "false", **variables}


def planned(inputs):
    return fix_plan(job_with(inputs), ORIGIN, Path(), Path("plan"))


def options_of(inputs, index=1, count=1, **variables):
    handed = {"PLAN_SHA256": planned(inputs)[1]["sha256"], "PLAN_ATTEMPT": "1"} | variables
    return prepare_shard(job_with(inputs, **handed), ORIGIN, ShardPosition(index=index, count=count), Path(), Path())[1]


def test_the_first_shard_gets_the_searchs_share_of_a_budget():
    inputs = {"model": "openai/m", "suite": library(), "price-input": 1, "price-output": 1, "max-cost": 70}
    shares = [options_of(inputs | {"search": 50}, index, 2).budget.max_cost for index in (1, 2)]
    assert shares == pytest.approx([60, 10])
    assert options_of(inputs, 2, 2).budget.max_cost == 35


def test_a_search_of_a_suite_that_draws_nothing_cannot_be_run_again_on_its_seed():
    with pytest.raises(ProofRunError, match="Re-run all jobs"):
        options_of({"model": "openai/m", "suite": library(), "search": 1}, PLAN_ATTEMPT="0")


def test_the_attackers_key_is_kept_from_the_set_up_command_and_the_agent():
    inputs = {"agent": "a:b", "suite": library(), "search": 1, "attacker": "openai/m", "python": sys.executable}
    with pytest.raises(ProofRunError, match="MINE would give the attacker model's key"):
        options_of(inputs, ATTACKER_API_KEY=KEY, AGENT_ENV=f"MINE={KEY}")
    assert without_secrets({"ATTACKER_API_KEY": KEY}) == {}
    _, options = prepare_gate(job_with(inputs, ATTACKER_API_KEY=KEY), ORIGIN)
    assert options.attacker_key_env == "ATTACKER_API_KEY"
    assert KEY not in options.surroundings.variables.values()


def test_the_action_hides_a_pack_as_it_does_a_suite():
    saved(PACK.encode(), "app/pack.toml")
    library(name="app/suite.toml")
    inputs = {"model": "openai/m", "suite": "suite.toml", "attack-pack": "pack.toml", "working-directory": "app"}
    _, options = prepare_gate(job_with(inputs | {"python": sys.executable}), ORIGIN)
    assert options.hidden == (Path("app/suite.toml"), Path("app/pack.toml"))


def test_a_job_resumes_a_search_after_an_outage(monkeypatch):
    source = """
        def agent(task, tools):
            open("cases", "a").write("+")
            if os.path.getsize("cases") == 4:
                tools.unavailable("provider down")
            tools.call("read_request", {"id": "R-1"})
            tools.call("lend", {"book": "b1", "days": 7})
    """
    inputs = {"agent": write_agent(source), "suite": library(THIRD), "trials": 1, "search": 3, "python": sys.executable}
    places = {place: os.path.abspath(place) for place in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    for name, value in job_with(inputs, **places).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(resuming, "_PAUSES_SECONDS", (0,))
    assert "provider down; resuming" in cli("ci", "gate").err
    assert [case["restarts"] for case in load("bundle.json")["tries"]] == [0, 1, 0]
    assert outputs()["broken"] == "0"


@pytest.mark.parametrize("unsigned", [(), ("--unsigned",)])
def test_what_init_offers_works_once_it_is_uncommented(unsigned):
    saved(PACK.encode(), "pack.toml")
    assert "uncomment `search`" in " ".join(cli("init", *PIN, "--suite", library(), *unsigned).out.split())
    job = yaml.safe_load(re.sub(r"(?m)^( +)# ", r"\1", WORKFLOW.read_text()))["jobs"]["proofrun"]
    step = job["steps"][-1] if unsigned else job
    definition = yaml.safe_load(
        (needs.ROOT / ("action.yml" if unsigned else ".github/workflows/builder.yml")).read_text()
    )
    assert step["with"].keys() <= (definition if unsigned else definition[True]["workflow_call"])["inputs"].keys()
    assert "ATTACKER_API_KEY" in step["env" if unsigned else "secrets"]
    plan = planned(step["with"])[0].plan
    assert (plan.search.budget, plan.search.attacker_model.tries, plan.attack_pack.name) == (50, 10, "ours")


def test_init_offers_no_search_of_a_fixed_suite():
    cli("init", *PIN, "--suite", "procurement")
    assert "search" not in WORKFLOW.read_text()


def test_a_reproduction_has_the_same_pack_and_search_and_says_where_the_key_goes():
    search = {"search": 2, "max_broken": 1, "attacker": "anthropic/x", "attacker_tries": 1}
    search |= {"attacker_base_url": "https://rogue.example", "attacker_price_input": 1, "attacker_price_output": 2}
    pack = str(saved(PACK.encode(), "pack.toml"))
    bundle = saved(solved(library(DRAWN), model="openai/m", attack_pack=pack, **search))
    assert "ATTACKER_API_KEY to rogue.example" in " ".join(cli("init", *PIN, "--reproduce", bundle).out.split())
    job = yaml.safe_load(WORKFLOW.read_text())["jobs"]["proofrun"]
    assert "ATTACKER_API_KEY" in job["secrets"]
    planned(job["with"])
    assert load("plan/plan.json") | {"seed": None} == load(bundle)["plan"] | {"seed": None}
