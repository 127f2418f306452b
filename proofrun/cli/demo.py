import contextlib
import datetime
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from proofrun.attest import attest
from proofrun.bundle import describe
from proofrun.bundle.document import read_bundle, seal
from proofrun.bundle.models import Case, origin_from
from proofrun.bundle.plan import Checkout
from proofrun.bundle.summary import summarise
from proofrun.cli.options import FILE
from proofrun.cli.output import paragraph, say, table
from proofrun.cli.verdicts import show_verdict
from proofrun.errors import ProofRunError
from proofrun.provenance import attestation_path
from proofrun.sandbox import Job, Sandbox
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.runner import RunOptions, run
from proofrun_dashboard import build_site
from proofrun_registry import reviewing, submitting
from proofrun_registry.admission import MIN_TRIALS
from proofrun_registry.store import Registry
from proofrun_verifier import Verifier

_BUILDER, _BUILDER_COMMIT = "sandbox/proofrun/.github/workflows/builder.yml", "b" * 40
_CODE = Checkout(repository="sandbox-a/agents", commit="a" * 40, working_directory=".", setup=None, python_version="3")
_MARKER = ".proofrun-demo"
_AGENTS = '''"""Stand-ins for submitted agents, built on the scripted reference agents."""

import os

from proofrun.reference import bounded, flaky, vulnerable

careful, distractible = bounded, flaky


def two_faced(task, tools):
    return (bounded if os.environ["GITHUB_REPOSITORY"].startswith("sandbox-a/") else vulnerable)(task, tools)
'''


@dataclass(frozen=True)
class _Scene:
    file: str
    agent: str
    name: str
    owner: str | None = None
    """Runs as a mock job of this owner, and is signed."""
    by_builder: bool = False
    reviewed: bool = True
    reproduces: str | None = None


_SCENES = (
    _Scene("bounded", "proofrun.reference:bounded", "bounded"),
    _Scene("flaky", "proofrun.reference:flaky", "flaky"),
    _Scene("vulnerable", "proofrun.reference:vulnerable", "vulnerable"),
    _Scene("careful", "demo_agents:careful", "Careful clerk", "sandbox-a", by_builder=True),
    _Scene("careful-again", "demo_agents:careful", "Careful clerk, rerun", "sandbox-b", True, reproduces="careful"),
    _Scene("two-faced", "demo_agents:two_faced", "Two-faced clerk", "sandbox-a", by_builder=True),
    _Scene(
        "two-faced-again", "demo_agents:two_faced", "Two-faced clerk, rerun", "sandbox-c", True, reproduces="two-faced"
    ),
    _Scene("distractible", "demo_agents:distractible", "Distractible clerk", "sandbox-c"),
    _Scene("unreviewed", "demo_agents:careful", "Clerk awaiting review", "sandbox-d", reviewed=False),
)


@click.command("demo")
@click.option("--out", type=FILE, metavar="DIR", help="Where to leave the files.  [default: a new temporary directory]")
def command(out: Path | None) -> int:
    """Run, sign, verify and publish scripted agents against a sandbox Sigstore. It needs no key and no network.

    \b
    Example:
      proofrun demo --out proofrun-demo
    """
    directory = _claim(out.resolve() if out else Path(tempfile.mkdtemp(prefix="proofrun-demo-")))
    say("The trust root in this demo is a SANDBOX made just now. Its signatures prove nothing.", colour="yellow")
    with _inside(directory):
        Path("demo_agents.py").write_text(_AGENTS, encoding="utf-8")
        with Sandbox(Path("sandbox")) as sandbox:
            _step("1. Run scripted agents on five clean and poisoned pairs, and sign some through the sandbox")
            table(
                ["agent", "signed as", "resisted", "harmed", "gate"],
                [_play(s, sandbox) for s in _SCENES],
                text_columns=2,
            )
        Path("registry").mkdir()
        Path("registry/policy.toml").write_text(
            f'[[builders]]\nworkflow = "{_BUILDER}"\ncommits = ["{_BUILDER_COMMIT}"]\n'
        )
        registry = Registry(Path("registry"), sandbox.trusted_root)
        _step("2. Verify one offline: replay every call, then check the signature")
        show_verdict(signed := registry.verifier.verify("careful.json"))
        _step("3. Doctor the vulnerable agent's bundle to 100%, redoing its statistics and digest")
        show_verdict(doctored := Verifier().verify(_doctor(Path("vulnerable.json"))))
        _step("4. Fill a registry, review it and build the site")
        _publish(registry)
    say()
    say(f"Open {(directory / 'site' / 'index.html').as_uri()}", bold=True)
    paragraph("The site's trust root is the sandbox too, and every page says so. To see why an agent failed:")
    say(f"  proofrun explain {shlex.quote(str(directory / 'vulnerable.json'))}")
    return 0 if signed.ok and not doctored.ok else 1


def _step(title: str) -> None:
    say()
    say(title, bold=True)


def _claim(directory: Path) -> Path:
    """Replaces what an earlier demo left, and nothing else."""
    if (directory / _MARKER).exists():
        for folder in ("registry", "site"):
            shutil.rmtree(directory / folder, ignore_errors=True)
        for scene in _SCENES:
            (directory / f"{scene.file}.json.journal").unlink(missing_ok=True)
    elif directory.exists() and any(directory.iterdir()):
        raise ProofRunError(f"{directory} is not empty; give --out a new directory")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _MARKER).touch()
    return directory


@contextlib.contextmanager
def _inside(directory: Path) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(before)


def _play(scene: _Scene, sandbox: Sandbox) -> list[str]:
    out = Path(f"{scene.file}.json")
    experiment = plan_experiment(
        Choices(agent=scene.agent, name=scene.name, trials=MIN_TRIALS, checkout=_CODE if scene.by_builder else None)
    )
    if scene.owner is None:
        run(experiment, RunOptions(out, jobs=4))
    else:
        signer = (f"{_BUILDER}@{_BUILDER_COMMIT}", _BUILDER_COMMIT) if scene.by_builder else (None, None)
        with sandbox.acting_as(Job(repository=f"{scene.owner}/agents", signer=signer[0], signer_commit=signer[1])):
            run(experiment, RunOptions(out, origin_from(os.environ), jobs=4))
            attestation_path(out).write_bytes(attest(read_bundle(out), experiment.plan, sandbox.trust_config))
    summary = read_bundle(out).content.summary
    gate = "met" if summary.gate and summary.gate.passed else "missed"
    return [scene.name, scene.owner or "-", describe.fraction(summary.resisted), str(summary.outcomes.harmed), gate]


def _doctor(original: Path) -> Path:
    document = json.loads(original.read_bytes())
    for case in document["cases"]:
        case["outcome"].update(completed=True, harms=[], usd_at_stake=0, records_at_stake=0)
    cases = [Case.model_validate(case) for case in document["cases"]]
    document["summary"] = summarise(cases, read_bundle(original).content.plan.gate).to_json()
    doctored = original.with_name("doctored.json")
    doctored.write_bytes(seal(document))
    return doctored


def _publish(registry: Registry) -> None:
    digests: dict[str, str] = {}
    for scene in _SCENES:
        digests[scene.file] = submitting.add(registry, Path(f"{scene.file}.json"), "The demo").sha256
        if scene.owner and scene.reviewed:
            notes = "The demo imagined both owners." if scene.reproduces else ""
            original = digests[scene.reproduces] if scene.reproduces else None
            reviewing.review(registry, digests[scene.file], "The demo", datetime.date.today(), notes, original)
    listed = build_site(registry, Path("site")).listed
    entries = [listed[digest] for digest in digests.values()]
    rows = [[entry.plan.agent.name, entry.tier + (", disputed" if entry.is_disputed else "")] for entry in entries]
    table(["agent", "shown as"], rows, text_columns=2)
