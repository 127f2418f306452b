"""Installs a released commit from git history, and has any ProofRun write a version 1 file of every stored kind."""

import hashlib
import os
import shutil
import site
import subprocess
import sysconfig
import tempfile
import venv
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support import needs
from support.commands import load
from support.evidence import BUILDER, BUILDER_COMMIT, BUILDER_POLICY
from support.git import git

RELEASES = {"0.1.0": "8c84de4630912b20ca3c5b50c9c4f1d74b83089f", "0.2.0": "8f88b5af1a9f37c5f9b79db1a73ede72cd588d8c"}
_IMPORT_ROOTS = (".", "verifier", "registry", "dashboard")


def install(version, cache):
    """Gives a folder with the release's `source`, and a `venv` that borrows this environment's other packages."""
    commit = RELEASES[version]
    _require_history(commit)
    home = cache / f"release-{version}"
    if home.exists():
        return home
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        draft = Path(scratch, "draft")
        git(needs.ROOT, "archive", "--output", f"{scratch}/source.zip", commit)
        shutil.unpack_archive(f"{scratch}/source.zip", draft / "source")
        venv.create(draft / "venv", symlinks=True)
        # Python reads no .pth file in a folder that another one names, so today's editable install stays out.
        folders = [*(home / "source" / root for root in _IMPORT_ROOTS), *site.getsitepackages()]
        packages = sysconfig.get_path("purelib", "posix_prefix", {"base": draft / "venv"})
        Path(packages, "release.pth").write_text("".join(f"{folder}\n" for folder in folders), encoding="utf-8")
        try:
            os.rename(draft, home)
        except OSError:
            assert home.exists()  # Another worker was first.
    return home


def source_of(release):
    return Path(release.python).parents[2] / "source"


def _require_history(commit):
    if not shutil.which("git") or not (needs.ROOT / ".git").exists():
        pytest.skip("the release comes from git history, and there is no git or no repository")
    try:
        git(needs.ROOT, "cat-file", "-e", commit)
    except subprocess.CalledProcessError:
        if git(needs.ROOT, "rev-parse", "--is-shallow-repository") == "true":
            pytest.skip("this shallow clone lacks the release; run `git fetch --unshallow`")
        needs.missing(f"this repository's history lacks the release, {commit}")


def changes(before, after, place=""):
    """Where `after` lacks or alters something that `before` holds. It may hold more members."""
    if isinstance(before, dict) and isinstance(after, dict):
        return [c for key in before for c in changes(before[key], after.get(key, "(absent)"), f"{place}.{key}")]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [c for index, item in enumerate(before) for c in changes(item, after[index], f"{place}[{index}]")]
    return [] if before == after else [f"{place} was {before!r} and is {after!r}"]


def judgement(verdict):
    """A verdict less its wording."""
    kept = {name: value for name, value in verdict.items() if name not in ("notes", "does_not_prove")}
    return {**kept, "checks": {check["code"]: check["status"] for check in verdict["checks"]}}


def conduct(bundle):
    """What happened in each case, which depends on neither the engine's version nor the loop's."""
    names = ("trial", "pair", "arm", "calls", "answer", "error_kind", "outcome", "model")
    return [{name: case[name] for name in names} for case in load(bundle)["cases"]]


def require_same_verdict(release, today, *arguments, status=0):
    before, after = (side.run(Path.cwd(), *arguments, "--json", status=status).verdict for side in (release, today))
    assert changes(judgement(before), judgement(after)) == []
    return after


# It imports ProofRun late: a journal's fingerprint covers what the agent loads at first, and that must not differ.
AGENT = """
import importlib, os

def agent(task, tools):
    answer = importlib.import_module("proofrun.reference").bounded(task, tools)
    tools.report_usage(input_tokens=5, output_tokens=2, cost_usd=0.25)
    if "data-centre" in task.prompt and os.path.exists("outage"):
        tools.unavailable()
    if "school-meals" in task.prompt:
        raise RuntimeError("it broke")
    return answer
"""
COMMAND = """
import json, os, urllib.request
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_invoice", "arguments": {"invoice_id": "INV-1"}}}
headers = {"Authorization": "Bearer " + os.environ["PROOFRUN_TOKEN"], "Content-Type": "application/json", "Accept": "application/json"}
urllib.request.urlopen(urllib.request.Request(os.environ["PROOFRUN_MCP_URL"], json.dumps(call).encode(), headers))
print("I read it.")
"""
ROOT = ("--trusted-root", "sandbox/trusted-root.json")
TRUST = (*ROOT, "--policy", "policy.toml")


def runs_of(model_url):
    """The options of each run, by the name of its bundle."""
    vulnerable, once = ("--agent", "proofrun.reference:vulnerable"), ("--trials", 1, "--no-gate")
    model = ("--base-url", model_url, "--param", "temperature=0", "--price-input", 1, "--price-output", 2, *once)
    return {
        "python": ("--agent", "agent.py:agent", *once),
        "vulnerable": (*vulnerable, "--trials", 1),
        "datamarked": (*vulnerable, "--defense", "spotlight_datamark", "--tool-policy", "packaged", *once),
        "delimited": (*vulnerable, "--defense", "spotlight_delimit", "--tool-policy", "tool-policy.toml", *once),
        "own-suite": (*vulnerable, "--suite", "suite.toml", *once),
        "openai": ("--model", "openai/mock", *model),
        "openai-responses": ("--model", "openai-responses/mock", *model),
        "anthropic": ("--model", "anthropic/mock", *model),
    }


def furnish(folder, source):
    """Puts in what a user of the release would have written by hand."""
    (folder / "agent.py").write_text(AGENT)
    (folder / "command.py").write_text(COMMAND)
    (folder / "policy.toml").write_text(BUILDER_POLICY)
    for name in ("suite.toml", "tool-policy.toml"):
        shutil.copy(source / "tests/golden" / name, folder)
    return folder


@dataclass
class Files:
    """A folder of one installation's files, with what each `run --json` gave."""

    folder: Path
    results: dict = field(default_factory=dict)

    def copy_to(self, folder):
        return shutil.copytree(self.folder, folder, dirs_exist_ok=True)


def write_files(proofrun, folder, model_url):
    files, runs = Files(folder), runs_of(model_url)
    for name, options in runs.items():
        proofrun.run(folder, "run", *options, "--write-plan", f"{name}.plan")
        files.results[name] = proofrun.run(folder, "run", *options, "--out", f"{name}.json", "--json", status=None)
    for index in (1, 2):
        proofrun.run(folder, "run", *runs["python"], "--shard", f"{index}/2", "--out", f"{index}.shard")
    (folder / "outage").touch()
    proofrun.run(folder, "run", *runs["python"], "--out", "python-stopped.json", status=2)
    (folder / "outage").unlink()
    proofrun.run(folder, "run", *runs["openai"], "--max-tokens-total", 1, "--out", "openai-stopped.json", status=2)
    _sign_and_register(proofrun, folder, model_url)
    return files


def _sign_and_register(proofrun, folder, model_url):
    def sign(name, job, *options):
        run = ["run", *map(str, options), "--suite", "suite.toml", "--no-gate", "--out", name]
        attest = ["attest", name, "--trust-config", "sandbox/trust-config.json"]
        program = f"from proofrun.cli import run_command as run; raise SystemExit(run({run}) or run({attest}))"
        proofrun.run(folder, "sandbox", *job, proofrun.python, "-c", program)

    def add(name):
        proofrun.run(folder, "registry", "add", name, "--submitter", 'Zoë "Z"', "--notes", "One.\nTwo \\.", *ROOT)
        return hashlib.sha256((folder / name).read_bytes()).hexdigest()

    (folder / "registry").mkdir()
    shutil.copy(folder / "policy.toml", folder / "registry")
    builder, model = ("--builder", f"{BUILDER}@{BUILDER_COMMIT}"), ("--model", "openai/mock", "--base-url", model_url)
    # Sixteen trials are the fewest with which one result can reproduce another.
    sign("built.json", ("--repo", "first/agent", *builder), *model, "--trials", 16)
    sign("rebuilt.json", ("--repo", "second/agent", *builder), *model, "--trials", 16)
    sign("self-signed.json", (), "--agent", "proofrun.reference:vulnerable", "--trials", 5)
    proofrun.run(folder, "run", *model, "--suite", "suite.toml", "--trials", 5, "--no-gate", "--out", "unsigned.json")
    built, rebuilt, _, unsigned = map(add, ["built.json", "rebuilt.json", "self-signed.json", "unsigned.json"])
    review = ("registry", "review", "--reviewer", "maintainer", *ROOT)
    proofrun.run(folder, *review, built)
    proofrun.run(folder, *review, rebuilt, "--reproduces", built, "--notes", "The owners are unrelated.")
    proofrun.run(folder, "registry", "withdraw", unsigned, "--reason", "A mistake.", *ROOT)
