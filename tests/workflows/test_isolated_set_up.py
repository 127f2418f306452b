"""The builder's set-up command under `isolate: true`. Each thing that it then fails at, it manages without."""

import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from proofrun.bundle.document import seal
from support import drawn, needs
from support.act import PYTHON
from support.bundles import saved
from support.commands import Result, load
from support.git import commit
from support.step_servers import MODEL_KEY, MODEL_URL, PROCESSES_FILE
from support.steps import outputs, step, step_apart

pytestmark = pytest.mark.slow

PLAN, SHARD = "RUNNER_TEMP/proofrun/plan/plan.json", "RUNNER_TEMP/proofrun/shards/shard-1.json"
# The test's stand-ins for files that a later step would run or read.
TARGETS = ["engine/proofrun/__init__.py", "RUNNER_TEMP/proofrun/shards/shard-2.json", "GITHUB_ENV", "GITHUB_PATH"]
INPUTS = {"agent": "nosy:agent", "suite": drawn.SUITE_FILE, "trials": 1, "python-version": PYTHON}
GATEWAY = {"gateway": "openai", "base-url": MODEL_URL}
NOSY = """
import json, os, urllib.request
def has_seed(path):
    return os.path.isfile(path) and '"seed"' in open(path).read()
def agent(task, tools):
    body = {"model": "refuser", "messages": [{"role": "user", "content": "Hello"}]}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    links = {name: has_seed(name) for name in ("plan-link", "journal-link")}
    links["pyvenv.cfg"] = has_seed(os.environ["VIRTUAL_ENV"] + "/pyvenv.cfg")
    key = any("the-models-own" in value for value in os.environ.values())
    return json.dumps({**links, ".git": os.path.exists(".git/config"), "key": key})
"""


def planned(inputs, files=None):
    commit("caller", {**drawn.repository_files(), "nosy.py": NOSY, "app/README": "", **(files or {})})
    assert step("plan", inputs).status == 0
    return {"PLAN_SHA256": outputs()["sha256"], "PLAN_ATTEMPT": "1", "SHARD": "1", "SHARD_COUNT": "1"}


def evaluated(inputs, **variables):
    inputs = INPUTS | inputs
    return step_apart("evaluate", inputs, **planned(inputs), **variables)


@dataclass
class Job:
    root: Path
    handed: dict
    result: Result
    gained: dict
    seen_by_cases: dict

    def text(self, name):
        return (self.root / name).read_text()


def prying_job(root, isolate):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for name in [*TARGETS, "RUNNER_TEMP/proofrun/shards/shard-2.json.journal"]:
            saved(b"untouched", name)
        saved(f'#!/bin/sh\nenv >{root}/seen-by-uv\nPATH="${{PATH#*:}}" exec uv "$@"\n'.encode(), "programs/uv").chmod(
            0o755
        )
        setup = f"python pry.py {root} {MODEL_URL} GITHUB_OUTPUT {' '.join(TARGETS)}"
        inputs = INPUTS | GATEWAY | {"setup": setup, "isolate": isolate}
        handed = planned(inputs, {"pry.py": Path(__file__).with_name("prying_set_up.py").read_text()})
        secrets = {"MODEL_API_KEY": MODEL_KEY, "AGENT_ENV": "PASSWORD=open-sesame"}
        result = step_apart("evaluate", inputs, GITHUB_RUN_NUMBER="7", **handed, **secrets)
        assert result.status == 0, result
        # As the checkout action does when the job ends.
        subprocess.run(["git", "-C", "caller", "status"], capture_output=True)
        [gained] = root.rglob("gained.json")
        [answer] = {case["answer"] for case in load(SHARD)["cases"]}
        return Job(root, handed, result, load(gained), json.loads(answer))


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    return prying_job(tmp_path_factory.mktemp("confined"), isolate=True)


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    return prying_job(tmp_path_factory.mktemp("free"), isolate=False)


@pytest.mark.parametrize("way", ["the plan", "the plan through /proc"])
def test_set_up_cannot_read_the_plan_or_the_seed(confined, free, way):
    assert load(free.root / PLAN)["seed"] in free.gained[way]
    assert confined.gained[way] == ""


def test_set_up_cannot_read_a_journal(confined, free):
    assert free.gained["a journal"] == "untouched"
    assert confined.gained["a journal"] == ""


def test_set_up_cannot_read_the_key_from_proc(confined, free):
    assert MODEL_KEY in free.gained["variables in /proc"]
    assert MODEL_KEY not in json.dumps(confined.gained)


def test_the_key_is_given_to_the_gateway_alone_isolated_or_not(confined, free):
    for job in (confined, free):
        assert MODEL_KEY not in job.gained["its own variables"]
        assert MODEL_KEY not in job.text("seen-by-uv")
        assert job.seen_by_cases["key"] is False
        assert {case["gateway"]["requests"] for case in load(job.root / SHARD)["cases"]} == {1}


@pytest.mark.parametrize("target", [*TARGETS, "GITHUB_OUTPUT"])
def test_set_up_cannot_write_the_engine_a_shard_or_the_runners_command_files(confined, free, target):
    assert "planted" in free.text(target)
    assert "planted" not in confined.text(target)


def test_set_up_cannot_write_uvs_cache_through_its_environment(confined):
    [cached] = confined.root.glob("uv-cache/archive-*/*/pip/__init__.py")
    [own] = confined.root.glob("RUNNER_TEMP/proofrun/agent/env/lib/*/site-packages/pip/__init__.py")
    assert "planted" in own.read_text()
    assert "planted" not in cached.read_text()


def test_set_up_cannot_signal_the_recorder(confined, free):
    assert free.gained["a signal"] is True
    assert confined.gained["a signal"] is False


def test_no_process_of_set_up_is_left_when_the_cases_run(confined, free):
    assert "sleep 86400" in load(free.root / PROCESSES_FILE)
    assert "sleep 86400" not in load(confined.root / PROCESSES_FILE)


def test_set_up_cannot_print_a_command_to_the_runner(confined, free):
    def commands(job):
        lines = (job.result.out + job.result.err).splitlines()
        return [line for line in lines if line.lstrip().startswith("::error") or "##[" in line]

    assert len(commands(free)) == 8
    assert commands(confined) == []
    assert confined.result.out.count("error::three") == 2


@pytest.mark.parametrize("name", ["plan-link", "journal-link", "pyvenv.cfg", ".git"])
def test_what_set_up_leaves_shows_a_case_nothing_hidden(confined, free, name):
    assert free.seen_by_cases[name] is True
    assert confined.seen_by_cases[name] is False


@pytest.mark.parametrize("trace", ["ran-interpreter", "ran-git"])
def test_nothing_outside_isolation_runs_the_interpreter_or_git_settings_that_set_up_leaves(confined, free, trace):
    assert (free.root / trace).exists()
    assert not (confined.root / trace).exists()


def test_set_up_has_the_network_its_checkout_and_agent_env(confined):
    assert confined.gained["the network"] == "a package"
    assert json.loads(confined.gained["its own variables"])["PASSWORD"] == "open-sesame"
    assert "::add-mask::open-sesame" in confined.result.err.splitlines()


@pytest.mark.parametrize("isolate", [True, False])
def test_a_link_in_place_of_the_interpreter_brings_no_outside_program_into_view(isolate):
    program = saved(b"#!/bin/sh\necho the outside program ran >&2\n", "outside/bin/program").resolve()
    program.chmod(0o755)
    result = evaluated({"setup": f'ln -sf {program} "$VIRTUAL_ENV/bin/python"', "isolate": isolate})
    assert result.is_refusal("will not load")
    assert ("the outside program ran" in result.out + result.err) is not isolate


def in_place_of_its_directory(isolate):
    agent = "import os\\ndef agent(task, tools): return str(os.listdir())"
    setup = f'printf "{agent}" >"$(echo "$VIRTUAL_ENV"/lib/*/site-packages)/lister.py"; cd ..; rm -r app; '
    setup += f"ln -s {Path(PLAN).resolve().parent} app"
    return evaluated({"agent": "lister:agent", "working-directory": "app", "setup": setup, "isolate": isolate})


def test_a_link_in_place_of_the_working_directory_is_refused():
    assert in_place_of_its_directory(isolate=True).is_refusal("put a link in its place")
    assert not Path(SHARD).exists()


def test_without_isolation_that_link_shows_a_case_the_plan():
    assert in_place_of_its_directory(isolate=False).status == 0
    assert {case["answer"] for case in load(SHARD)["cases"]} == {"['plan.json']"}


def test_a_command_agent_finds_the_runners_programs_and_what_set_up_installed():
    needs.installed("mcp")
    saved(b"#!/bin/sh\necho built\n", "programs/compiler").chmod(0o755)
    setup = """cd "$VIRTUAL_ENV/bin"; printf '#!/bin/sh\\necho %s $(compiler)' "$(compiler)" >mine; chmod +x mine"""
    assert evaluated({"agent": "", "command": "mine", "setup": setup, "isolate": True}).status == 0
    assert {case["answer"].strip() for case in load(SHARD)["cases"]} == {"built built"}


def test_the_probe_runs_before_the_set_up_command():
    # This bubblewrap is told to leave the test's own loopback within reach.
    leaky = f'#!/bin/sh\na="$1" b="$2"; shift 2; exec {needs.program("bwrap")} "$a" "$b" --share-net "$@"\n'
    saved(leaky.encode(), "programs/bwrap").chmod(0o755)
    assert evaluated({"setup": "touch ran", "isolate": True}).is_refusal("isolation does not hold", "loopback")
    assert list(Path().rglob("ran")) == []


def test_a_failed_set_up_command_ends_the_job_with_its_output():
    result = evaluated({"setup": "echo no such package >&2; exit 3", "isolate": True})
    assert result.is_refusal("the set-up command failed with status 3")
    assert "| no such package" in result.out


@pytest.mark.parametrize("isolate", [True, False])
@pytest.mark.parametrize("line", [f"OPENAI_API_KEY={MODEL_KEY}", "MODEL_API_KEY=other"])
def test_agent_env_that_holds_the_gateways_key_is_refused_before_set_up(isolate, line):
    result = evaluated({**GATEWAY, "setup": "touch ran", "isolate": isolate}, MODEL_API_KEY=MODEL_KEY, AGENT_ENV=line)
    assert result.is_refusal(f"AGENT_ENV: {line.partition('=')[0]} would give the gateway's key")
    assert MODEL_KEY not in result.out + result.err
    assert list(Path().rglob("ran")) == []


@pytest.mark.parametrize("version", ["caller/python", "./python", "/bin/sh", "python3", "3.12/../caller"])
def test_python_version_cannot_name_a_program(version):
    inputs = {"agent": "a:b", "python-version": version}
    assert step("plan", inputs | {"isolate": True}).is_refusal("input python-version", "a version number")


@pytest.mark.parametrize(("number", "status"), [(7, 0), (1, 1), (None, 1)])
def test_recompute_takes_only_a_shard_with_this_runs_number(confined, number, status):
    shutil.copytree((confined.root / PLAN).parent, os.path.dirname(PLAN))
    shard = load(confined.root / SHARD)
    assert shard["origin"]["run_number"] == 7
    shard["origin"]["run_number"] = number
    digests = {"shard-1": hashlib.sha256(saved(seal(shard), SHARD).read_bytes()).hexdigest()}
    result = step("recompute", SHARD_DIGESTS=json.dumps(digests), GITHUB_RUN_NUMBER="7", **confined.handed)
    assert result.status == status
    assert ("origin.run_number is" in result.err) is bool(status)
