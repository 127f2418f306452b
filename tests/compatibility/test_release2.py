"""Today's code beside 0.2.0, on files of version 2. Each must take the other's files, and judge them alike."""

import json
import shlex
from pathlib import Path

import pytest

from support.commands import load
from support.declared import THIRD, library, solved
from support.http import serving
from support.models import Model
from support.release import ROOT, TRUST, changes, conduct, require_same_verdict, source_of
from support.release2 import clerk, furnish, runs_of, write_files
from support.surface import members_of

pytestmark = pytest.mark.slow

RUNS = list(runs_of(model_url=""))


@pytest.fixture(scope="module")
def release(released):
    return released("0.2.0")


@pytest.fixture(scope="module")
def model_url():
    with serving(Model(clerk)) as url:
        yield url


@pytest.fixture(scope="module")
def old(release, model_url, tmp_path_factory):
    return write_files(release, furnish(tmp_path_factory.mktemp("old"), source_of(release)), model_url)


@pytest.fixture(scope="module")
def new(today, release, model_url, tmp_path_factory):
    return write_files(today, furnish(tmp_path_factory.mktemp("new"), source_of(release)), model_url)


def less_engine(plan):
    """A model's plan also names its loop, which a release may replace."""
    return {**plan, "engine": None, "agent": {**plan["agent"], "loop": None}}


@pytest.mark.parametrize("name", RUNS)
def test_a_bundle_gets_the_same_verdict(exchange, release, today, name):
    assert load(f"{name}.json")["format"] == "proofrun-bundle/2"
    assert require_same_verdict(release, today, "verify", f"{name}.json")["summary"]["error_cases"] == 0


def test_an_attestation_gets_the_same_verdict(exchange, release, today):
    assert require_same_verdict(release, today, "verify", "built.json", *TRUST)["tier"] == "builder-attested"
    require_same_verdict(release, today, "verify", "built.json", *TRUST, "--max-harmed", 0, status=1)


@pytest.mark.parametrize("name", RUNS)
def test_the_same_command_gives_the_same_plan_and_result(old, new, name):
    before, after = (side.folder / f"{name}.json" for side in (old, new))
    assert less_engine(load(after)["plan"]) == less_engine(load(before)["plan"])
    assert conduct(after) == conduct(before)
    assert load(after)["summary"] == load(before)["summary"]
    assert new.results[name].status == old.results[name].status
    assert members_of(old.results[name].json) - members_of(new.results[name].json) == set()


def test_an_isolated_run_has_the_same_plan(old, new):
    assert less_engine(load(new.folder / "isolated.plan")) == less_engine(load(old.folder / "isolated.plan"))


def test_shards_merge_into_the_whole_runs_bytes(exchange, tmp_path):
    exchange.reader.run(tmp_path, "merge", "1.shard", "2.shard", "--out", "merged.json", status=1)
    assert Path("merged.json").read_bytes() == Path("python.json").read_bytes()


def test_a_plan_and_its_journal_resume(exchange, release, today, tmp_path):
    exchange.reader.run(tmp_path, "run", "--plan", "python.plan", "--out", "stopped.json", "--resume", status=1)
    assert conduct("stopped.json") == conduct("python.json")
    assert require_same_verdict(release, today, "verify", "stopped.json")["summary"]["restarts"] == 1


def test_a_pinned_suite_is_checked_alike(exchange, release, today, tmp_path):
    before, after = (side.run(tmp_path, "suite", "check", "pinned.toml", "--json").json for side in (release, today))
    assert before["ok"]
    # Remarks are advice, and each release may give more.
    assert type(after["remarks"]) is type(before.pop("remarks"))
    assert changes(before, after) == []


def test_a_registry_gives_the_same_standing_members_and_addresses(exchange, release, today, tmp_path):
    for site, side in {"before": release, "after": today}.items():
        side.run(tmp_path, "registry", "check", *ROOT)
        side.run(tmp_path, "dashboard", "--out", site, *ROOT)
    before, after = load("before/index.json"), load("after/index.json")
    assert members_of(before) - members_of(after) == set()
    assert [entry["tier"] for entry in before["entries"] + after["entries"]] == ["builder-attested"] * 2
    addresses = [path.relative_to("before") for path in Path("before").rglob("*")]
    assert [address for address in addresses if not Path("after", address).exists()] == []


JSON_COMMANDS = [
    "run --plan python.plan --shard 1/4 --out 1-of-4.json",
    "merge 1.shard 2.shard --out merged.json",
    "power --harm-below 0.05 --suite suite.toml",
    "explain python.json --trace",
    "compare python.json guarded.json model.json --fail-on-regression",
    f"verify built.json gateway.json {shlex.join(TRUST)}",
    f"provenance built.json {shlex.join(ROOT)}",
    "suite check suite.toml --seeds 1",
]


@pytest.mark.parametrize("command", JSON_COMMANDS)
def test_json_keeps_its_members_and_its_exit_status(old, release, today, tmp_path, command):
    before = release.run(old.copy_to(tmp_path / "before"), *command.split(), "--json", status=None)
    after = today.run(old.copy_to(tmp_path / "after"), *command.split(), "--json", status=before.status)
    assert "error" not in before.json
    assert members_of(before.json) - members_of(after.json) == set()


def test_every_released_command_that_prints_json_is_tried(release):
    with_json = [name for name, command in release.ask("commands").items() if "--json" in command["flags"]]
    assert [name for name in with_json if not any(f"proofrun {each}".startswith(name) for each in JSON_COMMANDS)] == []


def test_the_release_tells_its_user_to_upgrade_for_a_version_3_file(release, tmp_path):
    bundle = solved(library(THIRD, tmp_path / "suite.toml"), trials=1)
    (tmp_path / "bundle.json").write_bytes(bundle)
    (tmp_path / "plan.json").write_text(json.dumps(json.loads(bundle)["plan"]))
    (tmp_path / "rules.toml").write_text('format = "proofrun-tool-policy/3"\nroot = "/ws"\n')
    run = ("run", "--agent", "proofrun.reference:bounded", "--out", "new.json")
    for kind, command in {
        "bundle": ("verify", "bundle.json"),
        "plan": ("run", "--plan", "plan.json", "--out", "new.json"),
        "suite": (*run, "--suite", "suite.toml"),
        "tool-policy": (*run, "--tool-policy", "rules.toml"),
    }.items():
        said = release.run(tmp_path, *command, status=2).err
        assert f"proofrun-{kind}/3" in said
        assert "upgrade" in said.lower()
