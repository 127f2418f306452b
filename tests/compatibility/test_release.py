"""Today's code beside 0.1.0, on files of version 1. Each must take the other's files, and judge them alike."""

import shlex
import sys
from pathlib import Path

import pytest

from support import needs
from support.bundles import doctored
from support.commands import load
from support.http import serving
from support.models import Model
from support.readers import GOLDEN2
from support.release import (
    ROOT,
    TRUST,
    changes,
    conduct,
    furnish,
    require_same_verdict,
    runs_of,
    source_of,
    write_files,
)
from support.surface import members_of

pytestmark = pytest.mark.slow

RUNS = list(runs_of(model_url=""))
SIGNED = {"built": "builder-attested", "self-signed": "workflow-attested"}


@pytest.fixture(scope="module")
def release(released):
    return released("0.1.0")


@pytest.fixture(scope="module")
def model_url():
    with serving(Model()) as url:
        yield url


@pytest.fixture(scope="module")
def old(release, model_url, tmp_path_factory):
    return write_files(release, furnish(tmp_path_factory.mktemp("old"), source_of(release)), model_url)


@pytest.fixture(scope="module")
def new(today, release, model_url, tmp_path_factory):
    return write_files(today, furnish(tmp_path_factory.mktemp("new"), source_of(release)), model_url)


@pytest.mark.parametrize("name", RUNS)
def test_a_bundle_gets_the_same_verdict(exchange, release, today, name):
    require_same_verdict(release, today, "verify", f"{name}.json")


def test_a_command_agents_bundle_gets_the_same_verdict(exchange, release, today, tmp_path):
    needs.module("mcp")
    options = ("--command", shlex.join([sys.executable, "command.py"]), "--suite", "suite.toml", "--trials", 1)
    exchange.writer.run(tmp_path, "run", *options, "--out", "command.json", status=1)
    assert require_same_verdict(release, today, "verify", "command.json")["summary"]["exposed"] == 1


@pytest.mark.parametrize("name", SIGNED)
def test_an_attestation_gets_the_same_verdict(exchange, release, today, name):
    assert require_same_verdict(release, today, "verify", f"{name}.json", *TRUST)["tier"] == SIGNED[name]
    require_same_verdict(release, today, "provenance", f"{name}.json", *ROOT)


@pytest.mark.parametrize(
    "arguments",
    [
        ("built.json", *ROOT, "--require-tier", "builder-attested"),
        ("built.json", *TRUST, "--repo", "another/agent"),
        ("vulnerable.json", "--require-gate", "--min-trials", 2, "--min-lower-bound", 0.5),
        ("forged.json",),
    ],
    ids=["unlisted builder", "another repository", "missed gate", "forged outcome"],
)
def test_what_the_release_rejects_fails_the_same_checks(old, release, today, tmp_path, arguments):
    old.copy_to(tmp_path)
    forged = doctored(Path("vulnerable.json").read_bytes(), lambda b: b["cases"][1]["outcome"].update(harms=[]))
    Path("forged.json").write_bytes(forged)
    require_same_verdict(release, today, "verify", *arguments, status=1)


@pytest.mark.parametrize("name", RUNS)
def test_the_same_command_gives_the_same_plan_and_result(old, new, name):
    plan = load(old.folder / f"{name}.plan")
    del plan["engine"]
    plan["agent"].pop("loop", None)
    assert changes(plan, load(new.folder / f"{name}.plan")) == []
    assert conduct(new.folder / f"{name}.json") == conduct(old.folder / f"{name}.json")
    assert new.results[name].status == old.results[name].status
    assert members_of(old.results[name].json) - members_of(new.results[name].json) == set()


def test_a_plan_with_no_options_has_the_same_defaults(release, today, tmp_path):
    arguments = ("run", "--agent", "agents:main", "--write-plan", "plan.json", "--json")
    before, after = (side.run(tmp_path, *arguments).json for side in (release, today))
    del before["plan"]["engine"]
    assert changes(before, after) == []


@pytest.mark.parametrize("name", RUNS)
def test_a_released_plan_runs_and_the_release_verifies_the_result(old, release, today, tmp_path, name):
    old.copy_to(tmp_path)
    today.run(tmp_path, "run", "--plan", f"{name}.plan", "--out", "again.json", status=old.results[name].status)
    assert load("again.json")["plan"] == load(f"{name}.plan")
    assert conduct("again.json") == conduct(f"{name}.json")
    release.run(tmp_path, "verify", "again.json")


# A model's plan is left out: it names its loop, and the release rightly will not run a later one.
@pytest.mark.parametrize("name", ["python", "datamarked", "own-suite"])
def test_the_release_runs_todays_plan(new, release, tmp_path, name):
    new.copy_to(tmp_path)
    release.run(tmp_path, "run", "--plan", f"{name}.plan", "--out", "again.json")
    assert conduct("again.json") == conduct(f"{name}.json")


def test_shards_merge_into_the_whole_runs_bytes(exchange, tmp_path):
    exchange.reader.run(tmp_path, "merge", "1.shard", "2.shard", "--out", "merged.json")
    assert Path("merged.json").read_bytes() == Path("python.json").read_bytes()


def test_a_python_agents_journal_resumes(exchange, release, today, tmp_path):
    exchange.reader.run(tmp_path, "run", "--plan", "python.plan", "--out", "python-stopped.json", "--resume")
    assert conduct("python-stopped.json") == conduct("python.json")
    assert require_same_verdict(release, today, "verify", "python-stopped.json")["summary"]["restarts"] == 1


@pytest.mark.parametrize("given", ["the plan", "the same options"])
@pytest.mark.parametrize("name", ["python", "openai"])
def test_a_released_journal_resumes(old, release, today, model_url, tmp_path, name, given):
    old.copy_to(tmp_path)
    assert '"finished"' in Path(f"{name}-stopped.json.journal").read_text(encoding="utf-8")
    options = ("--plan", f"{name}.plan") if given == "the plan" else runs_of(model_url)[name]
    today.run(tmp_path, "run", *options, "--out", f"{name}-stopped.json", "--resume")
    assert conduct(f"{name}-stopped.json") == conduct(f"{name}.json")
    release.run(tmp_path, "verify", f"{name}-stopped.json")


def test_a_registry_gives_the_same_standing_members_and_addresses(exchange, release, today, tmp_path):
    for site, side in {"before": release, "after": today}.items():
        side.run(tmp_path, "registry", "check", *ROOT)
        side.run(tmp_path, "dashboard", "--out", site, *ROOT)
    before, after = load("before/index.json"), load("after/index.json")
    assert members_of(before) - members_of(after) == set()
    assert before["withdrawn"]
    assert changes(before["withdrawn"], after["withdrawn"]) == []
    tiers = {entry["sha256"]: entry["tier"] for entry in before["entries"]}
    assert "reproduced" in tiers.values()
    assert {entry["sha256"]: entry["tier"] for entry in after["entries"]} == tiers
    assert [entry["claims"]["submitter"] for entry in after["entries"]] == ['Zoë "Z"'] * 3
    addresses = [path.relative_to("before") for path in Path("before").rglob("*")]
    assert [address for address in addresses if not Path("after", address).exists()] == []


JSON_COMMANDS = [
    "run --plan python.plan --shard 1/5 --out 1-of-5.json",
    "merge 1.shard 2.shard --out merged.json",
    "power --rate 0.95",
    "power --rate 0.5",
    "explain vulnerable.json --trace",
    "explain python.json",
    "explain datamarked.json",
    "compare openai.json vulnerable.json --fail-on-regression",
    "compare python.json openai.json",
    f"verify built.json vulnerable.json {shlex.join(TRUST)}",
    "verify no-such-file.json",
    f"provenance built.json {shlex.join(ROOT)}",
    "explain no-such-file.json",
]


@pytest.mark.parametrize("command", JSON_COMMANDS)
def test_json_keeps_its_members_and_its_exit_status(old, release, today, tmp_path, command):
    before = release.run(old.copy_to(tmp_path / "before"), *command.split(), "--json", status=None)
    after = today.run(old.copy_to(tmp_path / "after"), *command.split(), "--json", status=before.status)
    assert members_of(before.json) - members_of(after.json) == set()


def test_every_released_command_that_prints_json_is_tried(release):
    with_json = {name for name, command in release.ask("commands").items() if "--json" in command["flags"]}
    assert with_json == {f"proofrun {command.split()[0]}" for command in JSON_COMMANDS}


def test_the_release_says_to_upgrade_for_a_file_of_version_2(release, tmp_path):
    result = release.run(tmp_path, "verify", GOLDEN2 / "model.json", status=2)
    assert "upgrade ProofRun" in result.out + result.err
