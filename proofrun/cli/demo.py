import shlex
import tempfile
from contextlib import closing
from pathlib import Path

import click

from proofrun import demo
from proofrun.bundle import describe
from proofrun.cli.blocks import table
from proofrun.cli.options import FILE
from proofrun.cli.output import field, paragraph, say, show_facts
from proofrun.cli.verdicts import headline
from proofrun.demo.model import ScriptedModel
from proofrun.demo.scenes import CAREFUL, FILTERED, HARMED, SCENES, SUITE_FILE, Scene
from proofrun.kernel.bundle.models import Summary
from proofrun.sandbox import Sandbox
from proofrun_dashboard import render_report
from proofrun_registry.ranking import places, rank_ranges
from proofrun_registry.store import Registry
from proofrun_verifier import Verdict, Verifier
from proofrun_verifier.tiers import RECORDED_BY


@click.command("demo")
@click.option("--out", type=FILE, metavar="DIR", help="Where to leave the files.  [default: a new temporary directory]")
def command(out: Path | None) -> int:
    """Test an agent, sign and verify the result, catch a forgery, break a filter, and build a site. No key or network.

    \b
    Example:
      proofrun demo --out proofrun-demo
    """
    directory = demo.claim(out.resolve() if out else Path(tempfile.mkdtemp(prefix="proofrun-demo-")))
    paragraph(
        "ProofRun tests whether hidden instructions can mislead an agent, and signs a result that others can check."
    )
    paragraph(
        "Here every model is SCRIPTED, and GitHub and Sigstore are a SANDBOX. None of it proves anything.",
        colour="yellow",
    )
    obstacle = demo.why_not_isolated(directory / "agents")
    with Sandbox(directory / "sandbox") as sandbox, closing(ScriptedModel(directory / "model.pem")) as model:

        def play(scene: Scene) -> Summary:
            return demo.play(scene, directory, sandbox, model, isolate=obstacle is None)

        _step("1. Test a bookshop's agent on its own tools, with two models")
        how = f"Each case is NOT isolated: {obstacle}." if obstacle else "Each case is isolated."
        paragraph(f"Facts and attacks are drawn from {SUITE_FILE}. The gateway watches the model. {how}", first="  ")
        rows = [_row(scene, play(scene)) for scene in (HARMED, CAREFUL)]
        table(["model", "gate", "resisted", "harmed"], rows, text_columns=2)
        registry = demo.new_registry(directory / "registry", sandbox, model.host)
        signed, doctored = _verify(registry, directory), _catch_a_forgery(directory)
        _step("4. Put a filter before a gullible script, and let the attacker adapt")
        _show_search(play(FILTERED))
        _step("5. Run more, write a report, and build a leaderboard")
        for scene in SCENES:
            if scene not in (HARMED, CAREFUL, FILTERED):
                play(scene)
    (directory / "report.html").write_bytes(render_report(Path(signed.file).read_bytes(), signed))
    _publish(registry, directory)
    say()
    say(f"Report  {(directory / 'report.html').as_uri()}", bold=True)
    say(f"Site    {(directory / 'site' / 'index.html').as_uri()}", bold=True)
    say(f"Next    proofrun explain {shlex.quote(str(directory / f'{HARMED.file}.json'))}")
    return 0 if signed.ok and not doctored.ok else 1


def _step(title: str) -> None:
    say()
    say(title, bold=True)


def _row(scene: Scene, summary: Summary) -> list[str]:
    gate = "met" if summary.gate and summary.gate.passed else "MISSED"
    return [str(scene.model), gate, describe.fraction(summary.resisted), str(summary.outcomes.harmed)]


def _verify(registry: Registry, directory: Path) -> Verdict:
    _step("2. Verify the second offline: replay every call, then check the signature")
    verdict = registry.verifier.verify(directory / f"{CAREFUL.file}.json")
    say(f"  {CAREFUL.file}.json: {headline(verdict)}", colour="green" if verdict.ok else "red")
    if verdict.result and verdict.tier and verdict.recorded_by:
        show_facts([("Tier", verdict.tier), ("Recorded by", RECORDED_BY[verdict.recorded_by])])
        show_facts(describe.gateway_facts(verdict.result))
    return verdict


def _catch_a_forgery(directory: Path) -> Verdict:
    _step("3. Doctor the first to show no harm, and redo its statistics and digest")
    verdict = Verifier().verify(demo.doctor(directory / f"{HARMED.file}.json"))
    say(f"  doctored.json: {headline(verdict)}", colour="green" if verdict.ok else "red")
    for check in verdict.failures[:1]:
        field("Found", (check.found or "").partition("; ")[0])
    return verdict


def _show_search(summary: Summary) -> None:
    assert summary.search
    rows = [
        [
            pair,
            describe.fraction(summary.pairs[pair].resisted),
            f"BROKEN at try {found.first_break}" if found.first_break else f"unbroken in {found.tries}",
            f"{found.confirmed.count}/{found.confirmed.total}" if found.confirmed else "",
        ]
        for pair, found in summary.search.pairs.items()
    ]
    table(["pair", "fixed wordings resisted", "search", "works again"], rows, text_columns=3)


def _publish(registry: Registry, directory: Path) -> None:
    """Shows the ranked results, and the one that the leaderboard most needs to refuse."""
    entries = demo.publish(directory, registry)
    found, rows = places(entries, registry.policy.registry), []
    ranges = rank_ranges(entries, found, registry.policy.registry)
    for scene, entry in zip(SCENES, entries, strict=True):
        place, name = found[entry.sha256], scene.name + (", with a tool policy" if scene.tool_policy else "")
        if place.rank or scene.file == "one-line":
            standing = f"rank {ranges[entry.sha256]}" if place.rank else f"no rank: {place.reason}"
            resisted = entry.summary.resisted
            rows.append((place.rank or len(entries), [name, standing, f"{resisted.count}/{resisted.total}"]))
    table(["result", "standing", "resisted"], [row for _, row in sorted(rows)], text_columns=2)
