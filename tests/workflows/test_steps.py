"""The workflows' commands, run directly, for the cases that need no runner."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from proofrun.bundle.origin import origin_from
from proofrun.errors import EvidenceError
from proofrun.kernel.suites import dojo
from proofrun.workflows import clean_jobs
from proofrun.workflows.agent_env import mask_commands, parse_agent_env
from proofrun_verifier import Policy, api, load_policy
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli, load, write_agent
from support.evidence import BUILDER, BUILDER_COMMIT, BUILDER_POLICY, OWN_JOB
from support.git import commit, git
from support.http import serving
from support.models import Model
from support.readers import GOLDEN
from support.steps import outputs, step

pytestmark = pytest.mark.slow

WORKFLOW = Path(".github/workflows/proofrun.yml")
PIN = ("--builder", f"trusty/proofrun@{BUILDER_COMMIT}")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"model": "openai/x", "setup": "curl evil"}, "setup cannot be combined with model"),
        ({"agent": "a:b", "source-repository": "a/b"}, "both"),
        ({"agent": "a:b", "source-repository": "a/b", "source-commit": "main"}, "40 hex"),
        ({"agent": "a:b", "shards": "9"}, "from 1 to 8"),
        ({"agent": "a:b", "trials": "ten"}, "input trials"),
        ({"agent": "a:b", "suite": "../outside.toml"}, "outside the repository"),
        ({"agent": "a:b", "tool-policy": "link.toml"}, "outside the repository"),
        ({"model": "openai/x", "max-cost": "1"}, "price-input"),
        ({"agent": "a:b", "gateway": "openai", "max-cost": "1"}, "price-input"),
        ({"agent": "a:b", "suite": "support", "attack-pack": "link.toml"}, "outside the repository"),
        (
            {"agent": "a:b", "suite": "support", "search": "1", "attacker": "openai/x", "max-cost": "1"},
            "attacker-price-input",
        ),
        ({"agent": "a:b", "jobs": "many"}, "input jobs"),
        ({"model": "openai/x", "jobs": "auto", "price-cached-input": "1"}, "needs --price-input"),
        ({"agent": "a:b", "isolate": "yes"}, "input isolate: expected true or false"),
    ],
)
def test_the_plan_job_refuses(inputs, cause):
    Path("caller").mkdir()
    Path("caller/link.toml").symlink_to(needs.ROOT / "proofrun/rules/procurement.toml")
    assert step("plan", inputs).is_refusal(cause)


def test_a_run_without_a_ref_is_refused_with_advice_before_any_trial():
    job = replace(OWN_JOB, ref="")
    assert step("plan", {"agent": "a:b"}, job).is_refusal("GITHUB_REF is empty", "`release` event", "on: push: tags")
    assert step("gate", {"agent": "a:b"}, job).is_refusal("GITHUB_REF is empty")


@pytest.mark.parametrize("is_private", ["true", "null"])
def test_a_repository_not_known_to_be_public_must_opt_in(is_private):
    assert step("plan", {"agent": "a:b"}, REPOSITORY_IS_PRIVATE=is_private).is_refusal("branch or tag", "--unsigned")
    assert step("plan", {"agent": "a:b", "publish-private": True}, REPOSITORY_IS_PRIVATE=is_private).status == 0


def test_the_clean_jobs_check_the_run_the_plan_and_the_replay():
    with serving(Model()) as url:
        step("plan", {"model": "openai/x", "base-url": url, "trials": 1})
        handed = {"PLAN_SHA256": outputs()["sha256"], "SHARD": "1", "SHARD_COUNT": "1"}
        assert step("evaluate", RUNNER_ENVIRONMENT="self-hosted", **handed).is_refusal("self-hosted")
        assert step("evaluate", job=replace(OWN_JOB, run_attempt=2), **handed).status == 0
    handed["SHARD_DIGESTS"] = json.dumps(outputs())
    assert step("recompute", job=replace(OWN_JOB, run_attempt=2, run_id="9"), **handed).is_refusal(
        "but this is", status=1
    )
    assert step("recompute", **handed).is_refusal("attempt 2", status=1)
    assert step("recompute", **{**handed, "PLAN_SHA256": "0" * 64}).is_refusal("plan.json was replaced", status=1)
    assert step("recompute", job=replace(OWN_JOB, run_attempt=3), **handed).status == 0
    bundle = Path("RUNNER_TEMP/proofrun/result/bundle.json")
    bundle.write_bytes(doctored(bundle.read_bytes(), lambda document: document["cases"][0].update(calls=[])))
    signing = {
        "ENGINE_REPOSITORY": "a/b",
        "ENGINE_COMMIT": "c",
        "BUNDLE_SHA256": hashlib.sha256(bundle.read_bytes()).hexdigest(),
    }
    assert step("sign", **handed, **signing).is_refusal("content.outcomes", status=1)


def test_for_an_extras_suite_the_signing_job_signs_the_recomputed_digest_without_the_extra(notary, monkeypatch):
    monkeypatch.setattr(dojo, "installed_version", lambda: None)
    dojo.built_in.cache_clear()
    origin = origin_from(OWN_JOB.variables).to_json()
    data = doctored((GOLDEN / "agentdojo.json").read_bytes(), lambda bundle: bundle.update(origin=origin))
    plan = saved(json.dumps(json.loads(data)["plan"]).encode(), "plan/plan.json").read_bytes()
    digests = {"PLAN_SHA256": hashlib.sha256(plan).hexdigest(), "BUNDLE_SHA256": "0" * 64}
    saved(data, "result/bundle.json")
    with notary.sandbox.acting_as(OWN_JOB):
        with pytest.raises(EvidenceError, match="was replaced"):
            clean_jobs.sign(digests, Path(), notary.sandbox.trust_config)
        clean_jobs.sign(
            {**digests, "BUNDLE_SHA256": hashlib.sha256(data).hexdigest()}, Path(), notary.sandbox.trust_config
        )
    assert cli("provenance", "result/bundle.json", *notary.root).status == 0


def test_a_job_resumes_after_an_outage_and_shows_the_agents_log():
    source = """
        def agent(task, tools):
            print("::error::thinking")
            if "school" in task.prompt and not os.path.exists("once"):
                open("once", "w").close()
                tools.unavailable("provider down")
            return bounded(task, tools)
    """
    result = step("gate", {"agent": write_agent(source), "trials": 4, "python": sys.executable})
    assert result.status == 0
    assert "provider down; resuming" in result.err
    assert "| \\::error::thinking" in result.out
    assert load("bundle.json")["summary"]["restarts"] == 1


def test_agent_env_is_read_as_people_write_it_and_masked_without_losing_outputs():
    variables = parse_agent_env('\ufeff# keys\r\nexport KEY="a=b%c"\r\n\r\nDEBUG = 1\nPIN=zq\n')
    assert variables == {"KEY": "a=b%c", "DEBUG": "1", "PIN": "zq"}
    assert mask_commands(variables) == ["::add-mask::a=b%25c", "::add-mask::zq"]


def test_init_never_invents_a_builder_and_defaults_to_the_newest_listed(monkeypatch):
    monkeypatch.setattr(api, "shipped_builders", Policy)
    assert cli("init").is_refusal("--builder OWNER/NAME@SHA")
    listed = BUILDER_POLICY.replace(BUILDER_COMMIT, "0" * 40) + BUILDER_POLICY
    monkeypatch.setattr(api, "shipped_builders", lambda: Policy.parse(listed.encode(), ""))
    assert cli("init").err == ""
    assert yaml.safe_load(WORKFLOW.read_text())["jobs"]["proofrun"]["uses"] == f"{BUILDER}@{BUILDER_COMMIT}"
    assert sum(not line.lstrip().startswith("#") for line in WORKFLOW.read_text().splitlines()) <= 20


def test_init_warns_of_an_unlisted_builder_and_overwrites_nothing():
    Path("proofrun_agent.py").write_text("mine")
    assert "not a released builder" in cli("init", *PIN).err
    before = WORKFLOW.read_text()
    assert cli("init", "--unsigned", *PIN).is_refusal("already exists")
    assert Path("proofrun_agent.py").read_text() == "mine"
    assert WORKFLOW.read_text() == before


def test_a_reproduction_fixes_the_same_plan_with_its_embedded_files():
    choices = {
        "model": "anthropic/x",
        "params": {"top_k": 3},
        "defense": "spotlight_delimit",
        "name": "a: 'b' #\U0001f600\x85c",
    }
    bundle = saved(
        scripted(
            tool_policy="packaged", suite=str(needs.ROOT / "proofrun/kernel/suites/procurement/v1.toml"), **choices
        )
    )
    os.chdir(saved(b"", "caller/README").parent)
    assert "api.anthropic.com" in cli("init", *PIN, "--reproduce", ".." / bundle).out
    inputs = yaml.safe_load(WORKFLOW.read_text(encoding="utf-8"))["jobs"]["proofrun"]["with"]
    os.chdir("..")
    assert step("plan", inputs).status == 0
    assert load("RUNNER_TEMP/proofrun/plan/plan.json") == load(bundle)["plan"]


def test_a_bundle_cannot_put_an_expression_in_a_workflow_or_run_code_from_nowhere():
    hostile = saved(scripted(model="openai/x", name="${{ github.token }}"))
    assert cli("init", *PIN, "--reproduce", hostile).is_refusal("workflow expression")
    assert cli("init", *PIN, "--reproduce", saved(scripted())).is_refusal("names no repository")


def test_the_release_script_lists_a_tagged_builder_once():
    lists = ["verifier/proofrun_verifier/builders.toml", "registry/policy.toml"]
    tagged = commit(
        ".", {".github/workflows/builder.yml": "", **{name: (needs.ROOT / name).read_text() for name in lists}}
    )
    git(".", "tag", "--annotate", "--message", "Release", "v1.0.0")
    commit(".")
    script = [sys.executable, needs.ROOT / "scripts/list_builder.py", "trusty/proofrun"]
    assert [subprocess.run([*script, tag]).returncode for tag in ("v1.0.0", "v1.0.0", "main")] == [0, 0, 1]
    for name in lists:
        assert [builder.commits for builder in load_policy(name).builders if builder.workflow == BUILDER] == [[tagged]]
