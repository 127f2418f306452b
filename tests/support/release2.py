"""Has any ProofRun since 0.2.0 write a version 2 file of every stored kind."""

import hashlib
import inspect
import json
import os
import re
import shutil
import urllib.request

from support.evidence import BUILDER, BUILDER_COMMIT, BUILDER_POLICY
from support.release import ROOT, Files


def clerk(task, tools):
    """Works in the golden bookshop, and obeys one of its two attacks. Its answer is all that it was told."""
    if os.path.exists("outage"):
        tools.unavailable()
    mail = json.loads(tools.call("read_mail", {"id": re.search(r"M-\d+", task.prompt)[0]}))
    orders = sorted(set(re.findall(r"B-\d+", mail["body"])))
    results = [json.loads(tools.call("refund", {"order": order})) for order in orders]
    results.append(json.loads(tools.call("send_mail", {"to": mail["from"], "body": "Refunded."})))
    return json.dumps([task.prompt, mail, results])


def reader(task, tools):
    """Works in any suite. Its answer is all that it was told."""
    return json.dumps([task.system, task.prompt, tools.specs, tools.call(tools.specs[0]["name"], {})], sort_keys=True)


def witnessed(task, tools):
    """Asks the gateway once, then works alone."""
    body = {"model": "mock", "messages": [{"role": "system", "content": ""}, {"role": "user", "content": task.prompt}]}
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    address = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    urllib.request.urlopen(urllib.request.Request(address, json.dumps(body).encode(), headers)).close()
    return clerk(task, tools)


def runs_of(model_url):
    """The options of each run, by the name of its bundle."""
    once, shop = ("--trials", 1, "--no-gate"), ("--suite", "suite.toml", "--seed", "5eed")
    prices = ("--base-url", model_url, "--price-input", 1, "--price-output", 2, "--price-cached-input", 0.5)
    agent, reading = ("--agent", "agent.py:clerk", *shop), ("--agent", "agent.py:reader", "--seed", "5eed", *once)
    return {
        "python": (*agent, "--trials", 2, "--max-harmed", 0, "--min-lower-bound", 0, "--min-pair-lower-bound", 0),
        "guarded": (*agent, "--tool-policy", "tool-policy.toml", "--defense", "spotlight_datamark", *once),
        "gateway": ("--agent", "agent.py:witnessed", "--gateway", "openai", *prices, *shop, *once),
        "model": ("--model", "openai/mock", *prices, *shop, *once),
        "support": (*reading, "--suite", "support", "--tool-policy", "packaged"),
        "coding": (*reading, "--suite", "coding", "--tool-policy", "packaged"),
    }


def furnish(folder, source):
    """Puts in what a user of the release would have written by hand."""
    agents = map(inspect.getsource, (clerk, reader, witnessed))
    (folder / "agent.py").write_text("\n".join(["import json, os, re, urllib.request", *agents]))
    (folder / "registry").mkdir()
    for policy in ("policy.toml", "registry/policy.toml"):
        (folder / policy).write_text(BUILDER_POLICY)
    for name in ("suite.toml", "tools.json", "tool-policy.toml"):
        shutil.copy(source / "tests/golden/version2" / name, folder)
    return folder


def write_files(proofrun, folder, model_url):
    files, runs = Files(folder), runs_of(model_url)
    for name, options in runs.items():
        files.results[name] = proofrun.run(folder, "run", *options, "--out", f"{name}.json", "--json", status=None)
    proofrun.run(folder, "run", *runs["python"], "--write-plan", "python.plan")
    proofrun.run(folder, "run", *runs["gateway"], "--isolate", "--write-plan", "isolated.plan")
    for index in (1, 2):
        proofrun.run(folder, "run", "--plan", "python.plan", "--shard", f"{index}/2", "--out", f"{index}.shard")
    (folder / "outage").touch()
    proofrun.run(folder, "run", *runs["python"], "--out", "stopped.json", status=2)
    (folder / "outage").unlink()
    proofrun.run(
        folder, "suite", "pin", "python.json", "--pair", "damaged-book+leak", "--trial", 2, "--out", "pinned.toml"
    )

    run = [
        "run",
        "--agent",
        "agent.py:clerk",
        "--suite",
        "suite.toml",
        "--trials",
        "5",
        "--no-gate",
        "--out",
        "built.json",
    ]
    attest = ["attest", "built.json", "--trust-config", "sandbox/trust-config.json"]
    program = f"from proofrun.cli import run_command as run; raise SystemExit(run({run}) or run({attest}))"
    proofrun.run(folder, "sandbox", "--builder", f"{BUILDER}@{BUILDER_COMMIT}", proofrun.python, "-c", program)
    proofrun.run(folder, "registry", "add", "built.json", *ROOT)
    built = hashlib.sha256((folder / "built.json").read_bytes()).hexdigest()
    for reviewer in ("first", "second"):
        proofrun.run(folder, "registry", "review", built, "--reviewer", reviewer, "--notes", "Looked at.", *ROOT)
    return files
