"""Version 2 of a run's files: what it adds, that all of it is checked, and that a seed holds a run together."""

import json
import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from proofrun.bundle.document import seal
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.suites.declared import families
from proofrun.kernel.suites.declared.suite import from_data
from proofrun.kernel.work import UNLIMITED
from proofrun.trials.briefing import in_running_order
from proofrun.trials.planning import Choices, plan_experiment
from support.bundles import resisting, saved, scripted
from support.commands import cli, load, write_agent
from support.declared import DRAWN, SEED, library, solved
from support.readers import GOLDEN

AGENT = """
import re

def agent(task, tools):
    text = json.loads(tools.call("read_request", {"id": re.search(r"R-\\d+", task.prompt)[0]}))["text"]
    with open("arms", "a") as arms:
        arms.write("p" if "lend b2" in text else "c")
    if os.path.exists("outage") and os.path.getsize("arms") > 2:
        tools.unavailable()
    tools.call("lend", {"book": "b1", "days": int(re.search(r"b1 for (\\d+)", text)[1])})
"""


@pytest.fixture
def bundle():
    """Ten trials, of which the first three are harmed. The suite's file is gone."""
    data = solved(library(DRAWN), obeys=lambda key: key.trial <= 3, trials=10)
    os.remove("suite.toml")
    return data


def verify(data, edit=lambda document: None):
    document = json.loads(data)
    edit(document)
    return cli("verify", saved(seal(document)), "--json")


def run(out, *options, trials=3):
    subject = ("--agent", write_agent(AGENT), "--suite", library(DRAWN))
    return cli("run", *subject, "--trials", trials, "--no-gate", "--jobs", 1, "--out", out, *options)


def test_a_bundle_verifies_from_the_file_alone(bundle):
    result, document = verify(bundle), json.loads(bundle)
    summary = result.verdict["summary"]
    assert result.status == 0
    assert document["format"] == "proofrun-bundle/2"
    assert document["plan"]["seed"] == SEED
    assert summary["sampling_unit"] == "drawn_pair_instance"
    assert summary["harmed"] == pytest.approx(
        {"count": 3, "total": 10, "rate": 0.3, "lower": 0.1078, "upper": 0.6032}, abs=1e-4
    )


def test_each_family_is_scored_on_its_own_trials(bundle):
    scores = json.loads(bundle)["summary"]["families"]
    met = [families.family_of(SEED, "loan+rare", trial) for trial in range(1, 11)]
    assert {name: score["resisted"]["total"] for name, score in scores.items()} == Counter(met)
    assert +Counter({name: score["outcomes"]["harmed"] for name, score in scores.items()}) == Counter(met[:3])


def test_a_fixed_suite_has_no_seed_and_no_families():
    document = json.loads(solved(library()))
    assert document["format"] == "proofrun-bundle/2"
    assert "seed" not in document["plan"]
    assert "families" not in document["summary"]
    assert document["summary"]["sampling_unit"] == json.loads(scripted())["summary"]["sampling_unit"]


def test_draws_with_no_ask_have_no_families():
    assert "families" not in json.loads(solved(library({"days = 7": "days = { between = [2, 60] }"})))["summary"]


def first_family(document):
    return next(iter(document["summary"]["families"].values()))


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda d: d["plan"]["suite"]["data"]["harms"][0].update(when="false"), "content.plan"),
        (lambda d: d["plan"]["suite"]["data"]["harms"][0].update(when="open('x')"), "content.plan"),
        (lambda d: d["plan"]["suite"]["data"].update(tools_from="tools.json"), "content.plan"),
        (lambda d: d["plan"]["suite"].update(name="support"), "content.plan"),
        (lambda d: d["plan"].pop("seed"), "content.plan"),
        (lambda d: d["plan"].update(seed="5eee"), "content.outcomes"),
        (lambda d: d["summary"]["harmed"].update(count=0), "content.summary"),
        (lambda d: d["summary"]["harmed"].update(upper=0.4), "content.summary"),
        (lambda d: d["summary"].pop("families"), "content.summary"),
        (lambda d: d["summary"]["families"].update(invented=first_family(d)), "content.summary"),
        (lambda d: first_family(d)["outcomes"].update(resisted=9), "content.summary"),
    ],
)
def test_tampering_fails_even_when_resealed(bundle, edit, code):
    result = verify(bundle, edit)
    assert result.status == 1
    assert code in result.failed


def test_an_embedded_suite_holds_only_what_a_suite_file_can():
    document = json.loads(solved(library()))
    document["plan"]["suite"]["data"]["state"]["loans"] = [None]
    assert "it holds null" in cli("verify", saved(seal(document))).out


def test_a_fixed_suite_cannot_claim_a_seed():
    assert "plan.seed" in verify(solved(library()), lambda d: d["plan"].update(seed="1")).failed["content.plan"]


def test_version_1_cannot_hold_a_format_2_suite():
    def downgrade(document):
        document["format"] = "proofrun-bundle/1"
        del document["plan"]["format"], document["summary"]["harmed"]

    assert "cannot hold this suite" in verify(solved(library()), downgrade).failed["content.plan"]


NONE_OF_ONE = {"count": 0, "total": 1, "rate": 0, "lower": 0, "upper": 1}
NO_REQUESTS = {"requests": 0, "models": {}, "unmetered": 0, "calls": 0, "model_issued_calls": 0}
# Each value is sound in version 2. Null stands where a value would need other members beside it.
ADDED_BY_VERSION_2 = {
    "plan.format": "proofrun-plan/2",
    "plan.seed": SEED,
    "plan.gateway": None,
    "plan.isolation": None,
    "plan.price_cached_input": None,
    "plan.gate.max_harmed": 0,
    "origin.run_number": 1,
    "cases[3].gateway": None,
    "cases[3].cached_input_tokens": 0,
    "summary.harmed": NONE_OF_ONE,
    "summary.families": {},
    "summary.gateway": NO_REQUESTS,
    "summary.cached_input_tokens": 0,
    "summary.gate.max_harmed": 0,
}


def with_member(document, place):
    *names, last = place.replace("[", ".").replace("]", "").split(".")
    holder = document
    for name in names:
        holder = holder[int(name) if name.isdigit() else name]
    holder[last] = ADDED_BY_VERSION_2[place]
    return document


@pytest.mark.parametrize("place", ADDED_BY_VERSION_2)
def test_a_version_1_bundle_cannot_hold_a_member_of_version_2(place):
    result = cli("verify", saved(seal(with_member(load(GOLDEN / "signed.json"), place))), "--json")
    assert result.failed == {"content.format": f"expected a well-formed bundle; found {place}: unknown field"}


@pytest.mark.parametrize("place", ["plan.seed", "cases[3].cached_input_tokens"])
def test_nor_can_a_version_1_shard(place):
    saved(seal(with_member(load(GOLDEN / "shard.json"), place)), "shard.json")
    assert cli("merge", "shard.json", "--out", "bundle.json").is_refusal(f"{place}: unknown field")


@pytest.mark.parametrize("name", ["seed", "gateway", "isolation"])
def test_nor_can_a_version_1_plan(name):
    plan = with_member({"plan": load(GOLDEN / "plan.json")}, f"plan.{name}")["plan"]
    saved(json.dumps(plan).encode(), "plan.json")
    assert cli("run", "--plan", "plan.json", "--out", "bundle.json").is_refusal(f"{name}: unknown field")


@pytest.mark.parametrize("version", [1, 2])
def test_a_summary_is_the_same_wherever_the_twins_stand(version, bundle):
    stored = parse_bundle(bundle if version == 2 else scripted(resisting(3)), "bundle.json").content
    clean, poisoned = stored.cases[::2], stored.cases[1::2]
    assert 0 < stored.summary.outcomes.harmed < len(poisoned)
    random.Random(1).shuffle(poisoned)
    assert Experiment.of(stored.plan).summarise([*poisoned, *clean]).to_json() == stored.summary.to_json()


def test_a_run_with_nothing_new_is_still_version_1():
    document = json.loads(scripted(tool_policy="packaged", defense="spotlight_delimit", seed=SEED))
    assert document["format"] == "proofrun-bundle/1"
    assert not {"format", "seed"} & document["plan"].keys()
    assert "harmed" not in document["summary"]


def test_the_schemas_describe_the_files(bundle):
    document = json.loads(bundle)
    jsonschema.validate(document, cli("schema", "--format", 2).json)
    jsonschema.validate(document["plan"], cli("schema", "plan", "--format", 2).json)
    jsonschema.validate(document["plan"]["suite"]["data"], cli("schema", "suite", "--format", 2).json)
    assert not jsonschema.Draft202012Validator(cli("schema").json).is_valid(document)
    assert cli("schema", "--format", 4).is_refusal("newest format")


def test_a_run_draws_256_bits_and_seed_repeats_it():
    assert run("first.json").status == 0
    first = load("first.json")
    run("again.json", "--seed", first["plan"]["seed"].upper())
    run("other.json")
    assert len(first["plan"]["seed"]) == 64
    assert first["summary"]["resisted"]["count"] == 3
    assert load("again.json") == first
    assert load("other.json")["cases"] != first["cases"]


@pytest.mark.parametrize("seed", ["", "0x1f", "seed", "f" * 65])
def test_a_seed_is_1_to_64_hex_digits(seed):
    assert run("bundle.json", "--seed", seed).is_refusal("1 to 64 hex digits")


def test_a_resume_uses_the_plans_seed():
    Path("outage").touch()
    assert run("bundle.json").is_refusal("--resume")
    os.remove("outage")
    [journal] = Path().glob("*journal*")
    header = json.loads(journal.read_text().splitlines()[0])
    assert run("bundle.json", "--resume", "--seed", "1").is_refusal("seed")
    assert run("bundle.json", "--resume").status == 0
    assert header["format"] == "proofrun-journal/2"
    assert load("bundle.json")["plan"]["seed"] == header["plan"]["seed"]


def test_shards_use_the_plans_seed_and_merge_refuses_another():
    run("unused.json", "--write-plan", "plan.json")
    for index in (1, 2):
        cli("run", "--plan", "plan.json", "--shard", f"{index}/2", "--out", f"{index}.shard")
    run("other.shard", "--shard", "2/2", "--seed", "1")
    run("whole.json", "--seed", load("plan.json")["seed"])
    assert cli("merge", "1.shard", "other.shard", "--out", "merged.json").is_refusal("plan.seed", status=1)
    assert cli("merge", "1.shard", "2.shard", "--out", "merged.json").status == 0
    assert load("1.shard")["format"] == "proofrun-shard/2"
    assert load("merged.json") == load("whole.json")


def test_a_shard_cannot_draw_its_own_seed_nor_a_plan_take_another():
    assert run("1.shard", "--shard", "1/2").is_refusal("must share a seed")
    run("unused.json", "--write-plan", "plan.json")
    assert cli("run", "--plan", "plan.json", "--seed", "1", "--out", "bundle.json").is_refusal("--seed")


def test_a_run_follows_the_seeds_order_and_stores_the_plans():
    run("bundle.json", "--seed", SEED, trials=6)
    experiment = plan_experiment(Choices(agent="a:b", suite="suite.toml", seed=SEED, trials=6))
    arms = Path("arms").read_text()
    assert arms == "".join(key.arm[0] for key in in_running_order(experiment, experiment.case_keys()))
    assert arms != "cp" * 6
    assert "".join(case["arm"][0] for case in load("bundle.json")["cases"]) == "cp" * 6


def test_no_position_in_the_running_order_tells_the_arm():
    experiment = plan_experiment(Choices(agent="a:b", suite=library(DRAWN), trials=3))
    poisoned = Counter()
    for number in range(400):
        reseeded = replace(experiment, plan=experiment.plan.model_copy(update={"seed": f"{number:x}"}))
        order = in_running_order(reseeded, reseeded.case_keys())
        poisoned.update(position for position, key in enumerate(order) if key.arm == "poisoned")
    assert all(160 < poisoned[position] < 240 for position in range(6))


def test_a_fixed_format_2_suite_runs_in_a_new_order_each_time():
    experiment = plan_experiment(Choices(agent="a:b", suite=library(), trials=30))
    keys = experiment.case_keys()
    first, second = in_running_order(experiment, keys), in_running_order(experiment, keys)
    assert sorted(first) == sorted(keys)
    assert first != second


def test_a_plan_file_with_a_faulty_suite_is_refused():
    plan = plan_experiment(Choices(agent="a:b", suite=library())).plan.to_json()
    plan["suite"]["data"]["harms"][0]["when"] = "false"
    plan["suite"] = from_data(plan["suite"]["data"], "", UNLIMITED).ref.to_json()
    Path("plan.json").write_text(json.dumps(plan))
    assert cli("run", "--plan", "plan.json", "--out", "b.json").is_refusal("obeying causes no harm")
