"""The steps of builder.yml and action.yml. They read the job's variables, and are no interface for anyone else."""

import hashlib
import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from proofrun.bundle import describe
from proofrun.bundle.document import ShardPosition
from proofrun.bundle.glance import Glance, Mark, glance, main_limit, share_an_owner
from proofrun.bundle.origin import origin_from
from proofrun.bundle.replay import has_only_errors
from proofrun.cli import junit, markdown
from proofrun.cli.baseline import lead_summary, show_against
from proofrun.cli.blocks import quotation
from proofrun.cli.explain import write_sarif
from proofrun.cli.explanations import explanation_markdown
from proofrun.cli.options import FILE
from proofrun.cli.output import note, say, show_facts
from proofrun.cli.results import report_result
from proofrun.cli.run import execute, report_shard, warn_about
from proofrun.errors import ProofRunError
from proofrun.explainer.compare import Change
from proofrun.explainer.explain import Selection, explain_bundle
from proofrun.explainer.report import Explanation
from proofrun.kernel.bundle.document import Parsed, parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Origin
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.provenance.statement import recorder_in_builder
from proofrun.markup import fenced
from proofrun.markup import markdown as escaped
from proofrun.trials.runner import RunOptions
from proofrun.workflows import clean_jobs
from proofrun.workflows.baseline import read_baseline
from proofrun.workflows.evaluate_job import prepare_shard
from proofrun.workflows.extras import extras_for_inputs, extras_for_registry
from proofrun.workflows.forks import why_no_secrets
from proofrun.workflows.gate_job import prepare_gate
from proofrun.workflows.inputs import Inputs
from proofrun.workflows.plan_job import fix_plan
from proofrun.workflows.resuming import run_through_outages
from proofrun.workflows.scaffold import BUILDER_PATH
from proofrun_verifier.tiers import no_tier_proves

_LOG_TAIL_CHARACTERS = 8000


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise ProofRunError(f"{name} is not set: this command is a step of ProofRun's own workflows")
    return os.environ[name]


def _work() -> Path:
    return Path(_variable("RUNNER_TEMP")) / "proofrun"


def _this_run() -> Origin:
    if origin := origin_from(os.environ):
        return origin
    raise ProofRunError("this command is a step of ProofRun's own workflows")


def _set_outputs(file: str, outputs: Mapping[str, str]) -> None:
    with open(file, "a", encoding="utf-8") as opened:
        opened.writelines(f"{name}={value}\n" for name, value in outputs.items())


def _failures(parsed: Parsed[Bundle], experiment: Experiment) -> Explanation:
    return explain_bundle(parsed, experiment, Selection(only_failing_pairs=True))


def _report(
    parsed: Parsed[Bundle], failures: Explanation, *, regressed: bool = False, vouches: str | None = None
) -> int:
    summary, summary_file = parsed.content.summary, Path(_variable("GITHUB_STEP_SUMMARY"))
    status = report_result(parsed, as_json=False, summary_file=summary_file, vouches=vouches) or int(regressed)
    if failures.every_group():
        markdown.append(summary_file, explanation_markdown(failures))
    outputs = {
        "sha256": parsed.sha256,
        "lower-bound": f"{summary.resisted.lower:.6f}",
        "passed": str(not status).lower(),
        "restarts": str(summary.restarts),
        **({"broken": str(summary.search.broken)} if summary.search else {}),
    }
    _set_outputs(_variable("GITHUB_OUTPUT"), outputs)
    return status


def _execute_patiently(experiment: Experiment, options: RunOptions) -> bytes:
    """A job's files die with it, so the end of the agent's log is shown."""
    try:
        return run_through_outages(partial(execute, experiment), options, partial(note, label="warning"))
    finally:
        if options.log_path.exists():
            quotation("Agent's log", options.log_path.read_text(encoding="utf-8")[-_LOG_TAIL_CHARACTERS:])


@click.group("ci")
def command() -> None:
    """The steps of ProofRun's own workflows."""


@command.command()
@click.option("--runs-agent", is_flag=True, help="The job runs the agent too.")
@click.option("--registry", type=FILE, help="Ask about this registry's entries instead of the inputs.")
def extras(runs_agent: bool, registry: Path | None) -> int:
    """Name the extras that the job needs."""
    needed = extras_for_registry(registry) if registry else extras_for_inputs(Inputs(os.environ), runs_agent=runs_agent)
    say(" ".join(needed))
    return 0


@command.command()
def plan() -> int:
    """Fix the plan from the inputs."""
    experiment, outputs = fix_plan(
        os.environ, _this_run(), Path(_variable("GITHUB_WORKSPACE")) / "caller", _work() / "plan"
    )
    show_facts(describe.plan_facts(experiment.plan))
    warn_about(experiment)
    _set_outputs(_variable("GITHUB_OUTPUT"), outputs)
    return 0


@command.command()
def evaluate() -> int:
    """Run one shard of the fixed plan."""
    origin, source, outputs = _this_run(), Path(_variable("GITHUB_WORKSPACE")) / "caller", _variable("GITHUB_OUTPUT")
    shard = ShardPosition(index=int(_variable("SHARD")), count=int(_variable("SHARD_COUNT")))
    experiment, options = prepare_shard(os.environ, origin, shard, source, _work(), partial(quotation, "Set-up"))
    data = _execute_patiently(experiment, options)
    report_shard(options.out, as_json=False)
    _set_outputs(outputs, {f"shard-{shard.index}": hashlib.sha256(data).hexdigest()})
    return 0


@command.command()
def recompute() -> int:
    """Check the shards, merge and replay them. A missed gate goes on to be signed."""
    parsed = clean_jobs.recompute(os.environ, _this_run(), _work())
    vouches = "Nobody yet. The signing job comes next, and its summary names the signer."
    _report(parsed, _failures(parsed, Experiment.of(parsed.content.plan)), vouches=vouches)
    return 0 if clean_jobs.goes_on_to_signing(parsed.content) else 2


@command.command()
@click.option("--trust-config", type=FILE, help="For tests. The builder never passes it.")
def sign(trust_config: Path | None) -> int:
    """Sign the recomputed bundle."""
    origin, builder = _this_run(), f"{_variable('ENGINE_REPOSITORY')}/{BUILDER_PATH}@{_variable('ENGINE_COMMIT')}"
    parsed = clean_jobs.sign(os.environ, _work(), trust_config)
    download = ["gh", "run", "download", origin.run_id, "--repo", origin.repository, "--name", _variable("ARTIFACT")]
    verify = ["proofrun", "verify", "bundle.json", "--repo", origin.repository, "--commit", origin.commit]
    verify += ["--require-tier", "builder-attested", "--trust-builder", builder]
    blocks = [
        *markdown.lead(_as_signed(Result.of(parsed.content), builder, origin, in_sandbox=bool(trust_config)), "Signed"),
        markdown.facts([("Bundle", f"sha256:{parsed.sha256}")]),
        "To verify it offline (a released builder needs no `--trust-builder`, which is your choice to trust it):",
        fenced(f"{shlex.join(download)}\n{shlex.join(verify)}", "sh"),
        "To submit it, run this in your fork of the registry, and follow the steps that it prints:",
        fenced("proofrun registry add bundle.json", "sh"),
        no_tier_proves(parsed.content.plan),
    ]
    markdown.append(Path(_variable("GITHUB_STEP_SUMMARY")), blocks)
    _set_outputs(_variable("GITHUB_OUTPUT"), {"sha256": parsed.sha256})
    say(f"Signed sha256:{parsed.sha256}")
    return 0


def _as_signed(result: Result, builder: str, origin: Origin, *, in_sandbox: bool) -> Glance:
    """A builder cannot know whether a reader lists it, so it claims only to have signed."""
    marks: dict[Mark, bool] = {"SELF-VOUCHED": share_an_owner(builder, origin.repository), "SANDBOX": in_sandbox}
    return replace(
        glance(result),
        marks=tuple(mark for mark, applies in marks.items() if applies),
        vouches=f"{builder}, for {origin.repository}. That counts only with a reader who lists it as a builder.",
        limit=main_limit(result, recorder_in_builder(result.plan)),
    )


@command.command()
def gate() -> int:
    """The action: an unsigned run in the caller's own job."""
    inputs, origin, summary_file = Inputs(os.environ), _this_run(), Path(_variable("GITHUB_STEP_SUMMARY"))
    try:
        experiment, options = prepare_gate(os.environ, origin)
        if junit_file := inputs.path("junit"):
            junit.require_own_file(junit_file, [options.out, inputs.path("sarif"), *options.hidden])
            junit.write_unfinished(junit_file)
        baseline = read_baseline(path, experiment.plan) if (path := inputs.path("baseline")) else None
        if inputs.text("seed") and not experiment.plan.seed:
            note(f"{experiment.suite.ref.name} draws nothing, so the input seed changes nothing", label="warning")
        warn_about(experiment)
        parsed = parse_bundle(_execute_patiently(experiment, options), str(options.out))
    except ProofRunError as error:
        markdown.append(summary_file, ["## ProofRun: no result, so the check fails", escaped(f"The cause: {error}")])
        _explain_missing_secrets(summary_file)
        _set_outputs(_variable("GITHUB_OUTPUT"), {"passed": "false"})
        raise
    _set_outputs(_variable("GITHUB_OUTPUT"), {"bundle": str(options.out.resolve())})
    if has_only_errors(parsed.content.summary):
        _explain_missing_secrets(summary_file)
    return _judge(parsed, experiment, baseline, inputs)


def _judge(parsed: Parsed[Bundle], experiment: Experiment, baseline: Parsed[Bundle] | None, inputs: Inputs) -> int:
    failures, change = _failures(parsed, experiment), None
    if baseline:
        change = Change.of(baseline.content, parsed.content)
        seen = glance(Result.of(parsed.content))
        lead_summary(Path(_variable("GITHUB_STEP_SUMMARY")), baseline, parsed.content.summary, change, failures, seen)
    status = _report(parsed, failures, regressed=bool(change and change.regressed))
    if baseline and change:
        show_against(baseline, change)
        _set_outputs(_variable("GITHUB_OUTPUT"), {"regressed": str(change.regressed).lower()})
    if sarif := inputs.path("sarif"):
        write_sarif(sarif, failures, experiment.plan, Path(parsed.source), inputs.directory)
    if junit_file := inputs.path("junit"):
        junit.write_result(junit_file, parsed.content, change)
    return status


def _explain_missing_secrets(summary_file: Path) -> None:
    if reason := why_no_secrets(os.environ):
        note(reason)
        markdown.append(summary_file, [escaped(reason)])
