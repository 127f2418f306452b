"""The measurements. run.py starts this with no network, in an environment that has ProofRun installed."""

import contextlib
import datetime
import hashlib
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from agentdojo_rows import agentdojo_running, agentdojo_verifying
from drafting import drafting
from models import caching, waiting
from timing import PROOFRUN, loopback_model, once, row, side_by_side

from proofrun.attest import attest
from proofrun.bundle.document import seal
from proofrun.bundle.origin import origin_from
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.formats.text import MIB
from proofrun.sandbox import Job, Sandbox
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.runner import RunOptions, run
from proofrun_registry.records import Claims, Review

PEER = ["peer/bin/dspy-security-bench"]
SECOND_RELEASE = ["release2/bin/proofrun"]


def our_run(agent: str, trials: int, out: str, jobs: int = 4) -> list[str]:
    return [
        *PROOFRUN,
        "run",
        f"--agent=bench_agents:{agent}",
        f"--trials={trials}",
        f"--jobs={jobs}",
        "--no-gate",
        f"--out={out}",
    ]


def peer_run(agent: str, trials: int, out: str) -> list[str]:
    about = ["--submitter", "@x", "--agent-source", "https://example.invalid/a"]
    return [*PEER, "proofrun", "run", "--agent", f"peer_agents:{agent}", "--trials", str(trials), *about, "--out", out]


def running() -> None:
    ours, theirs = side_by_side(our_run("sleepy", 10, "s.json", 16), peer_run("sleepy", 10, "ps.json"), repeats=3)
    row("Run 10 trials of an agent that waits 100 ms, `--jobs 16`", "s", ours.seconds, theirs.seconds)
    before, experiment = time.process_time(), plan_experiment(Choices(agent="proofrun.reference:bounded", trials=100))
    children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(experiment, RunOptions(Path("overhead.json")))
    row("The engine's CPU for one case", "ms", time.process_time() - before)
    row(
        "The agent's side: fork, scripted agent and exit",
        "ms",
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - children,
    )


def witnessing() -> None:
    with contextlib.chdir("scratch"):
        plain = ["../ours/bin/proofrun", "run", "--agent=proofrun.reference:bounded", "--jobs=1", "--out=i.json"]
        isolated, fresh = side_by_side([*plain, "--isolate"], [*plain, "--fresh-processes"], repeats=5)
        row("A case, isolated, against a fresh process", "ms", 10 * isolated.seconds, 10 * fresh.seconds)
        with loopback_model() as os.environ["DIRECT_URL"]:
            gateway = ["--gateway=openai", f"--base-url={os.environ['DIRECT_URL']}/v1", "--trials=1", "--no-gate"]
            once([*plain[:2], "--agent=bench_agents:timing_requests", *gateway, "--out=g.json"])
        answers = [json.loads(case["answer"]) for case in json.loads(Path("g.json").read_bytes())["cases"]]
    row(
        "A request through the gateway, against a direct one", "ms", *map(statistics.median, zip(*answers, strict=True))
    )


def verifying() -> None:
    for trials in (10, 100, 1000):
        mine, peers = f"ours-{trials}.json", f"peer-{trials}.json"
        if not (Path(mine).exists() and Path(peers).exists()):
            once(our_run("varied", trials, mine))
            once(peer_run("scripted", trials, peers))
        ours, theirs = side_by_side([*PROOFRUN, "verify", mine], [*PEER, "proofrun", "verify", peers, "--offline"])
        row(f"Verify {trials:,} trials, unsigned: time", "s", ours.seconds, theirs.seconds)
        row(f"Verify {trials:,} trials, unsigned: CPU", "s", ours.cpu, theirs.cpu)
        row(f"Verify {trials:,} trials, unsigned: memory", "MB", ours.megabytes, theirs.megabytes)
    row("Bundle size for one trial", "KB", Path(mine).stat().st_size / 1e6, Path(peers).stat().st_size / 1e6)


def declared() -> None:
    if not Path("ours-1000.json").exists():
        once(our_run("varied", 1000, "ours-1000.json"))
    once([*our_run("at_the_desk", 1000, "desk.json"), f"--suite={Path(__file__).with_name('desk.toml')}"])
    ours, procurement = side_by_side([*PROOFRUN, "verify", "desk.json"], [*PROOFRUN, "verify", "ours-1000.json"])
    row(
        "Verify 1,000 trials of a five-pair format 2 suite, against procurement", "s", ours.seconds, procurement.seconds
    )


def drawn() -> None:
    """The tests' scripted agent follows the suite's solutions, and obeys the attack in every fourth trial."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.declared import solved

    bundle = solved("support", obeys=lambda key: key.trial % 4 == 0, trials=40, tool_policy="packaged")
    Path("support.json").write_bytes(bundle)
    ours, theirs = side_by_side(*([*program, "verify", "support.json"] for program in (PROOFRUN, SECOND_RELEASE)))
    row("Verify 40 trials of `support` under its policy, against 0.2.0: CPU", "s", ours.cpu, theirs.cpu)
    row("The same: memory", "MB", ours.megabytes, theirs.megabytes)


def starting() -> None:
    ours, theirs = side_by_side([*PROOFRUN, "--help"], [*PEER, "--help"])
    row("`--help`", "s", ours.seconds, theirs.seconds)


def signed_registry(directory: Path, size: int, sandbox: Sandbox) -> list[str]:
    """Reviewed, signed ten-trial entries, each from a run of its own."""
    once(our_run("varied", 10, "entry.json"))
    document, bundles = json.loads(Path("entry.json").read_bytes()), []
    (directory / "reviews").mkdir(parents=True)
    for number in range(size):
        with sandbox.acting_as(Job(repository=f"owner-{number // 5}/agent", run_id=str(number))):
            origin = origin_from(os.environ)
            data = seal({**document, "origin": origin and origin.to_json()})
            parsed = parse_bundle(data, "bundle.json")
            signature = attest(parsed, None, sandbox.trust_config)
        folder = directory / "entries" / parsed.sha256
        folder.mkdir(parents=True)
        (folder / "bundle.json").write_bytes(data)
        (folder / "bundle.json.sigstore.json").write_bytes(signature)
        (folder / "entry.toml").write_bytes(Claims(format="proofrun-entry/1").to_toml())
        review = Review(
            format="proofrun-review/1",
            bundle_sha256=parsed.sha256,
            attestation_sha256=hashlib.sha256(signature).hexdigest(),
            tier="workflow-attested",
            reviewer="benchmark",
            date=datetime.date.today().isoformat(),
        )
        (directory / "reviews" / f"{parsed.sha256}.toml").write_bytes(review.to_toml())
        bundles.append(str(folder / "bundle.json"))
    return bundles


def signatures() -> None:
    with Sandbox(Path("scratch/sandbox")) as sandbox:
        bundles = signed_registry(Path("scratch/signed"), 100, sandbox)
    first, root, repository = bundles[0], str(sandbox.trusted_root), "owner-0/agent"
    verify, attestation = [*PROOFRUN, "verify", "--trusted-root", root], ["--bundle", f"{first}.sigstore.json"]
    sigstore = ["ours/bin/sigstore", "--trust-config", str(sandbox.trust_config), "verify", "github", "--offline"]
    one, theirs, hundred, gh = side_by_side(
        [*verify, first, "--repo", repository],
        [*sigstore, *attestation, "--repository", repository, first],
        [*verify, *bundles],
        ["gh", "attestation", "verify", first, *attestation, "--custom-trusted-root", root, "--repo", repository],
    )
    row("Verify one signed bundle, against the sigstore CLI", "s", one.seconds, theirs.seconds)
    row("Verify 100 signed bundles in one call, against 100 times gh", "s", hundred.seconds, 100 * gh.seconds)


def dashboard() -> None:
    for size in (100, 1000):
        registry, site = Path(f"scratch/registry-{size}"), Path(f"scratch/site-{size}")
        with Sandbox(Path("scratch/sandbox")) as sandbox:
            signed_registry(registry, size, sandbox)
        cost = once(
            [
                *PROOFRUN,
                "dashboard",
                f"--registry={registry}",
                f"--trusted-root={sandbox.trusted_root}",
                f"--out={site}",
            ]
        )
        row(f"Verify and build {size:,} signed entries", "s", cost.seconds)
    row(
        "The site's size for one entry",
        "KB",
        sum(path.stat().st_size for path in site.rglob("*") if path.is_file()) / 1e6,
    )


def refusals() -> None:
    opening = b'{"format":"proofrun-bundle/1","cases":['
    hostile = {
        "64 MiB of empty objects": (opening + b"{}," * (64 * MIB // 3 - 20) + b"{}]}", 2),
        "as many empty objects as the limit allows": (opening + b"{}," * 2_090_000 + b"{}]}", 1),
        "64 MiB of short strings": (opening + b'"{",' * (16 * MIB - 20) + b"1]}", 2),
        "64 MiB of nesting": (opening + b"[" * (64 * MIB - 50), 2),
        "a file over the size limit": (opening + b" " * 64 * MIB, 2),
    }
    for name, (data, status) in hostile.items():
        Path("scratch/hostile.json").write_bytes(data)
        cost = once([*PROOFRUN, "verify", "scratch/hostile.json"], status)
        row(f"Refuse {name} ({cost.megabytes:.0f} MB of memory)", "s", cost.seconds)


SECTIONS: dict[str, Callable[[], None]] = {
    section.__name__: section
    for section in (
        *(waiting, caching, running, witnessing, verifying, declared, drawn, starting, signatures, dashboard),
        *(drafting, refusals, agentdojo_running, agentdojo_verifying),
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
