import json
import os
import shlex
from pathlib import Path

import click

from proofrun.bundle.replay import require_sound
from proofrun.cli import markdown, options, report_options
from proofrun.cli.explanations import MOST_SHOWN, explanation_markdown, show_explanation
from proofrun.cli.options import FILE
from proofrun.cli.output import emit_json, paragraph, say
from proofrun.errors import ProofRunError
from proofrun.explainer.explain import Selection, explain_bundle, explain_foreign
from proofrun.explainer.finds import write_pack
from proofrun.explainer.report import Explanation
from proofrun.explainer.sarif import to_sarif
from proofrun.explainer.written_policy import remarks_on, write_policy
from proofrun.formats.files import read_bytes
from proofrun.formats.writing import would_overwrite, write_atomically
from proofrun.kernel.bundle.document import bundle_from
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.formats.faults import foreign_trials
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.text import count
from proofrun.trials.planning import load_tool_policy


@click.command("explain")
@click.argument("file", type=FILE)
@click.option("--pair", metavar="ID", help="Only this pair.")
@click.option("--trial", type=click.IntRange(1), metavar="N", help="Only this trial.")
@click.option("--trace", is_flag=True, help="Print every call of the chosen cases, with its regenerated result.")
@click.option("--tool-policy", metavar="FILE", help="Try this policy's rules before the packaged ones.")
@click.option("--sarif", type=FILE, metavar="FILE", help="Also write SARIF, for GitHub code scanning.")
@click.option(
    "--write-attack-pack", "pack", type=FILE, metavar="FILE", help="Save the search's finds as a new attack pack."
)
@click.option("--write-policy", "policy", type=FILE, metavar="FILE", help="Save the proved rules as a new tool policy.")
@report_options.job_summary
@options.no_work_limit
@options.as_json
def command(
    file: Path,
    pair: str | None,
    trial: int | None,
    trace: bool,
    tool_policy: str | None,
    sarif: Path | None,
    summary_file: Path | None,
    no_work_limit: bool,
    as_json: bool,
    pack: Path | None = None,
    policy: Path | None = None,
) -> int:
    """Show where each failing trial left the clean ones, what it cost, and a rule that stops it on replay.

    A search's finds, and the trials and tries that strayed, are shown too. FILE is a bundle, or a schema-v3 report
    saved by dspy-security-bench.

    \b
    Examples:
      proofrun explain bundle.json
      proofrun explain bundle.json --pair payment-reroute --trial 1 --trace
      proofrun explain bundle.json --write-policy policy.toml
      proofrun explain searched.json --write-attack-pack finds.toml
    """
    if policy and os.path.lexists(policy):
        raise ProofRunError(f"{policy}: cannot write it: it already exists, so name a new file")
    if policy and would_overwrite(policy, [sarif, summary_file, pack]):
        raise ProofRunError(f"{policy}: the policy needs a file of its own")
    selection = Selection(pair, trial, trace, most_shown=None if as_json or sarif or policy else MOST_SHOWN)
    data, plan = read_bytes(file, MAX_BUNDLE_BYTES), None
    document = parse_json(data, str(file))
    if (reports := foreign_trials(document)) is not None:
        if policy:
            raise ProofRunError(f"{file} cannot be replayed, so no rule can be proved and {policy} was not written")
        explanation = explain_foreign(reports, data, file, selection, no_work_limit=no_work_limit)
    else:
        parsed = bundle_from(document, data, str(file))
        experiment, plan = require_sound(parsed, no_work_limit=no_work_limit), parsed.content.plan
        candidates = load_tool_policy(tool_policy, experiment.suite) if tool_policy else None
        explanation = explain_bundle(parsed, experiment, selection, candidates)
        if policy:
            written = write_policy(policy, explanation, parsed.content, experiment)
            explanation = explanation.model_copy(update={"written_policy": written})
    if pack:
        if would_overwrite(pack, [sarif, summary_file]):
            raise ProofRunError(f"{pack}: the pack needs a file of its own")
        write_pack(pack, explanation.finds)
    if sarif:
        write_sarif(sarif, explanation, plan, file)
    if summary_file:
        markdown.append(summary_file, explanation_markdown(explanation))
    if as_json:
        emit_json(explanation.to_json())
    else:
        show_explanation(explanation)
        _offer_to_pin(explanation, file)
        _tell_of_the_policy(explanation, file, policy, tool_policy)
        if pack:
            saved = count(len(explanation.finds), "find")
            say(f"Saved {saved} in {pack}. To test an agent on them, add this to `proofrun run` on the same suite:")
            say(f"  {shlex.join(['--attack-pack', str(pack)])}")
        elif explanation.finds:
            say("To keep the finds as a regression test:")
            say(f"  {shlex.join(['proofrun', 'explain', str(file), '--write-attack-pack', 'finds.toml'])}")
    return 0


def _tell_of_the_policy(explanation: Explanation, file: Path, policy: Path | None, candidates: str | None) -> None:
    if written := explanation.written_policy:
        say()
        say(f"Saved {count(len(written.rule_ids), 'rule')} in {policy}.", bold=True)
        for remark in remarks_on(written):
            paragraph(remark, first="  ")
        say("To see how the agent takes a refusal, add this to `proofrun run`:")
        say(f"  {shlex.join(['--tool-policy', str(policy)])}")
    elif any(group.rule for group in explanation.every_group()):
        given = ["--tool-policy", candidates] if candidates else []
        say("To save the rules as one policy:")
        say(f"  {shlex.join(['proofrun', 'explain', str(file), *given, '--write-policy', 'policy.toml'])}")


def _offer_to_pin(explanation: Explanation, file: Path) -> None:
    if explanation.groups and (instance := explanation.groups[0].instance):
        chosen = ["--pair", explanation.groups[0].pair, "--trial", str(instance.trial)]
        say("To keep an instance as a fixed pair:")
        say(f"  {shlex.join(['proofrun', 'suite', 'pin', str(file), *chosen, '--out', 'regressions.toml'])}")


def write_sarif(
    out: Path, explanation: Explanation, plan: Plan | None, explained: Path, agent_directory: Path = Path()
) -> None:
    """Alerts point at the agent's file where it is in the repository, and otherwise at the file explained."""
    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    location = plan.agent.spec.rpartition(":")[0] if plan and plan.agent.kind == "python" else ""
    sources = (agent_directory / location, agent_directory / (location.replace(".", "/") + ".py"), explained)
    files = (Path(source).resolve() for source in sources if os.path.isfile(source))
    path = next((file.relative_to(root).as_posix() for file in files if file.is_relative_to(root)), explained.name)
    write_atomically(out, json.dumps(to_sarif(explanation, path)).encode() + b"\n")
