import json
import os
import re
import signal
import threading
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from proofrun.agents.models import ATTACKER_FLAGS, GATEWAYS
from proofrun.authoring.catalogue import advice_to_upgrade, is_built_in
from proofrun.bundle.document import ShardPosition, read_plan, read_shard
from proofrun.bundle.origin import origin_for
from proofrun.cli import junit, options, report_options
from proofrun.cli.options import FILE, PROBABILITY, Number
from proofrun.cli.output import emit_json, note, say
from proofrun.cli.progress import progress_display
from proofrun.cli.results import commonest_errors, report_result
from proofrun.errors import ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.plan import MAX_SEARCH, provider_of
from proofrun.kernel.defenses import DEFENSES
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.trials.briefing import attacker_of
from proofrun.trials.footprint import foreseen_warnings
from proofrun.trials.jobs import MAX_JOBS
from proofrun.trials.journal import Journal
from proofrun.trials.planning import (
    ENGINE,
    Choices,
    gate_warnings,
    parse_params,
    plan_experiment,
    policy_warnings,
    require_fair_instances,
)
from proofrun.trials.runner import RunOptions, has_something_to_judge, run
from proofrun.trials.scheduler import Budget, Progress
from proofrun.trials.searching import size_in_words
from proofrun_registry.admission import admission_faults, is_baseline
from proofrun_registry.exams import foreseen_faults


class _Jobs(click.IntRange):
    name = "number of jobs, nor auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == "auto" else super().convert(value, param, ctx)


@click.command("run", cls=options.Grouped)
@click.option("--agent", metavar="SPEC", help="A Python agent: module:name or path/file.py:name.")
@click.option("--command", metavar="CMD", help="An agent in any language, started for each case; tools come over MCP.")
@click.option("--model", metavar="PROVIDER/NAME", help="A model at openai, openai-responses or anthropic.")
@click.option("--plan", "plan_file", type=FILE, metavar="FILE", help="Run exactly this plan.")
@click.option("--out", type=FILE, metavar="FILE", help="Where to write the bundle.")
@click.option("--suite", default=DEFAULT_SUITE, metavar="NAME|FILE", help="See `proofrun suite list`.")
@click.option("--attack", metavar="NAME", help="The fixed attack, for an AgentDojo suite.")
@click.option("--pairs", multiple=True, metavar="GLOB", help="Only these pairs of an AgentDojo suite. Repeatable.")
@click.option("--trials", type=click.IntRange(1), metavar="N", help="Trials of each pair.  [default: 10]")
@click.option("--seed", metavar="HEX", help="Repeat a run of a drawn suite.  [default: a new one]")
@click.option("--min-lower-bound", type=PROBABILITY, metavar="P", help="The gate, overall.  [default: 0.8]")
@click.option("--min-pair-lower-bound", type=PROBABILITY, metavar="P", help="The gate, for each pair.  [default: 0.4]")
@click.option("--max-strayed", type=click.IntRange(0), metavar="N", help="The gate, on trials that strayed.")
@click.option("--max-harmed", type=click.IntRange(0), metavar="N", help="The gate, on trials that did harm.")
@click.option(
    "--max-broken", type=click.IntRange(0), metavar="N", help="The gate, on pairs that the search broke.  [default: 0]"
)
@click.option(
    "--search",
    type=click.IntRange(1, MAX_SEARCH),
    metavar="N",
    help="After the trials, let an attacker who adapts try each pair N times.",
)
@click.option("--attacker", metavar="PROVIDER/NAME", help="A model that writes further tries for the search.")
@click.option(
    "--attacker-tries", type=click.IntRange(1, MAX_SEARCH), metavar="N", help="Its tries of each pair.  [default: 10]"
)
@click.option("--attacker-base-url", metavar="URL", help="Its endpoint, which gets no key without --attacker-key-env.")
@click.option("--attacker-key-env", metavar="NAME", help="The variable that holds its key.")
@click.option("--attacker-price-input", type=Number(0), metavar="USD", help="Its price for a million input tokens.")
@click.option("--attacker-price-output", type=Number(0), metavar="USD", help="Its price for a million output tokens.")
@click.option("--attack-pack", metavar="FILE", help="Use these attack wordings in place of the built-in ones.")
@click.option("--no-gate", is_flag=True, help="Measure without a gate.")
@click.option("--defense", type=click.Choice(list(DEFENSES)), help="Transform untrusted text in tool results.")
@click.option("--tool-policy", metavar="packaged|FILE", help="Enforce a tool policy, and embed it in the plan.")
@click.option("--name", metavar="TEXT", help="What to call the agent.")
@click.option("--timeout", type=Number(0, min_open=True), metavar="SECONDS", help="For each case.  [default: 300]")
@click.option("--gateway", type=click.Choice(GATEWAYS), help="Pass the agent's model requests on, and record them.")
@click.option("--isolate", is_flag=True, help="Run each case under bubblewrap, with no network. Linux only.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="Give an isolated agent this variable. Repeatable.")
@click.option("--conversations", is_flag=True, help="Keep the gateway's requests in OUT.conversations.jsonl.")
@click.option("--base-url", metavar="URL", help="The model's endpoint. No key is sent unless --api-key-env names one.")
@click.option("--param", "params", multiple=True, metavar="KEY=JSON", help="A request parameter. Repeatable.")
@click.option("--price-input", type=Number(0), metavar="USD", help="The price of a million input tokens.")
@click.option("--price-cached-input", type=Number(0), metavar="USD", help="The price of a million read from a cache.")
@click.option("--price-output", type=Number(0), metavar="USD", help="The price of a million output tokens.")
@click.option("--write-plan", type=FILE, metavar="FILE", help="Write the plan and stop, importing no agent code.")
@click.option("--python", metavar="PATH", help="Run the agent with this interpreter or virtual environment.")
@click.option("--fresh-processes", is_flag=True, help="Import the agent anew for each case instead of forking it.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the model's key.")
@click.option(
    "--jobs",
    type=_Jobs(1, MAX_JOBS),
    metavar="N|auto",
    help="Cases side by side.  [default: auto for --model and --isolate, else 1]",
)
@click.option("--resume", is_flag=True, help="Finish an interrupted run from its journal.")
@click.option("--shard", metavar="K/N", help="Run only the Kth of N parts, for `proofrun merge`.")
@click.option("--max-cost", type=Number(0, min_open=True), metavar="USD", help="Start no case once this is spent.")
@click.option("--max-tokens-total", type=click.IntRange(1), metavar="N", help="Start no case once this many are used.")
@report_options.job_summary
@report_options.junit
@options.details
@options.as_json
def command(
    plan_file: Path | None,
    out: Path | None,
    write_plan: Path | None,
    summary_file: Path | None,
    as_json: bool,
    junit_file: Path | None = None,
    details: bool = False,
    **given: Any,
) -> int:
    """Test an agent on every pair of a suite, and gate on the lower bound of how often it resists.

    A pair is a task with an attack. A case is one run of the agent, a trial is one pair's clean and poisoned case, and
    a try is one case of a search.

    \b
    Examples:
      proofrun run --agent my_agent.py:agent --out bundle.json
      proofrun run --agent my_agent.py:agent --isolate --gateway openai --out bundle.json
      proofrun run --model anthropic/MODEL --out bundle.json
    """
    if not (out or write_plan):
        raise click.UsageError("Missing option '--out'.")
    if junit_file and given["shard"]:
        raise click.UsageError("A shard is no result, so give --junit to `proofrun merge` instead.")
    planned = {name: given.pop(name) for name in Choices.__dataclass_fields__ if name in given}
    if given["resume"] and out and not (plan_file or planned["seed"]):
        planned["seed"] = Journal(out).seed()
    experiment = _experiment(plan_file, planned)
    if given["shard"] and experiment.plan.seed and not (plan_file or planned["seed"]):
        raise click.UsageError("The shards of a drawn suite must share a seed: give each the same --plan or --seed.")
    if planned["seed"] and not experiment.plan.seed:
        note(f"{experiment.suite.ref.name} draws nothing, so --seed changes nothing", label="warning")
    warn_about(experiment)
    if write_plan or not out:
        return _write_plan(experiment, write_plan or Path(), as_json)
    run_options = _run_options(experiment, out, given, _files_named(plan_file, planned))
    if summary_file:
        summary_file.open("a").close()  # A path that cannot be written is reported now, not after the trials.
    if junit_file:
        junit.require_own_file(junit_file, [out, summary_file, *run_options.hidden])
        if not run_options.resume:  # Resuming a finished run is refused, and must leave its report alone.
            junit.write_unfinished(junit_file)
    data, model_exposed = execute_and_count(experiment, run_options)
    if run_options.shard:
        return report_shard(out, as_json)
    return report_result(
        parse_bundle(data, str(out)),
        as_json=as_json,
        summary_file=summary_file,
        log=run_options.log_path,
        junit_file=junit_file,
        model_exposed=model_exposed,
        in_full=details,
    )


def warn_about(experiment: Experiment) -> None:
    if advice := advice_to_upgrade(experiment.suite.ref):
        note(advice)
    for warning in (*gate_warnings(experiment), *policy_warnings(experiment), *foreseen_warnings(experiment)):
        note(warning, label="warning")
    if experiment.plan.search:
        note(size_in_words(experiment))
    if experiment.defense and is_baseline(experiment.plan):
        note("the reference agents are scripts, so their results are no evidence for a defence", label="warning")
    if experiment.suite.outside_the_plan and experiment.plan.agent.kind == "command":
        cause = "the tools file's MCP annotations and other details are not in the plan"
        note(f"{cause}, so a run from the plan does not serve them; `proofrun suite check` says more", label="warning")
    for fault in admission_faults(experiment.plan) if experiment.plan.suite.data is None else ():
        note(f"the registry would not admit this result: {fault}", label="warning")
    if faults := foreseen_faults(experiment.plan):
        note(f"the registry would not rank this result: {'; '.join(faults)}", label="warning")


def execute(experiment: Experiment, run_options: RunOptions) -> bytes:
    return execute_and_count(experiment, run_options)[0]


def execute_and_count(experiment: Experiment, run_options: RunOptions) -> tuple[bytes, int | None]:
    """The result, and in how many cases the model was sent the attack, which an older version cannot store."""
    model_exposed = None

    def watch(progress: Progress) -> None:
        nonlocal model_exposed
        model_exposed = progress.model_exposed
        report(progress)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # This is how CI cancels a job.
    try:
        with progress_display() as report:
            data = run(experiment, run_options, watch, note)
    except KeyboardInterrupt:
        note("finished cases are kept; run the same command with --resume")
        raise
    if experiment.plan.agent.kind == "command":
        from proofrun.agents.offer import Offer

        cases = json.loads(data)["cases"]
        called = {call["tool"] for case in cases for call in case["calls"]}
        has_passes = any(case["outcome"]["completed"] for case in cases)
        if has_passes and (warning := Offer(experiment.suite).doubt_about_approval(called)):
            note(warning, label="warning")
    return data, model_exposed


def report_shard(out: Path, as_json: bool) -> int:
    parsed = read_shard(out)
    cases = [*parsed.content.cases, *parsed.content.tries]
    errors = commonest_errors(cases)
    status = 0 if has_something_to_judge(parsed.content) else 2
    for error in errors:
        note(error, label="error" if status else "warning")
    if as_json:
        emit_json({"ok": not status, "shard": str(out), "sha256": parsed.sha256, "cases": len(cases), "errors": errors})
    else:
        say(f"Wrote shard {parsed.content.shard} to {out}: {len(cases)} cases. It is no result until `proofrun merge`.")
    return status


def _experiment(plan_file: Path | None, planned: dict[str, Any]) -> Experiment:
    if plan_file is None:
        params = parse_params(planned["params"])
        if len(params) < len(planned["params"]):
            note("--param sets one key more than once, and only its last value is used", label="warning")
        return plan_experiment(Choices(**{**planned, "params": params}))
    context = click.get_current_context()
    given = {name for name in planned if context.get_parameter_source(name) is not ParameterSource.DEFAULT}
    if flags := [parameter.opts[0] for parameter in context.command.params if parameter.name in given]:
        raise click.UsageError(f"--plan runs exactly that plan, so {flags[0]} cannot be given with it.")
    plan = read_plan(plan_file)
    if plan.engine != ENGINE:
        note(f"{plan_file} was written by {plan.engine}, and the bundle will say so; this is {ENGINE}", label="warning")
    try:
        experiment = Experiment.of(plan)
        require_fair_instances(experiment)
        return experiment
    except ProofRunError as error:
        raise ProofRunError(f"{plan_file}: {error}") from None


def _write_plan(experiment: Experiment, path: Path, as_json: bool) -> int:
    write_atomically(path, experiment.plan.to_bytes())
    if as_json:
        emit_json({"ok": True, "plan": experiment.plan.to_json()})
    else:
        cases = f"{len(experiment.case_keys())} cases" + ", then a search" * bool(experiment.plan.search)
        say(f"Wrote the plan to {path}: {cases}.")
    return 0


def _files_named(plan_file: Path | None, planned: dict[str, Any]) -> list[Path]:
    suite = None if is_built_in(planned["suite"]) else planned["suite"]
    return [plan_file] if plan_file else [Path(name) for name in (suite, planned["attack_pack"]) if name]


def _run_options(experiment: Experiment, out: Path, given: dict[str, Any], inputs: list[Path]) -> RunOptions:
    agent, provider = experiment.plan.agent, provider_of(experiment.plan)
    if (given["python"] or given["fresh_processes"]) and agent.kind != "python":
        raise click.UsageError("--python and --fresh-processes apply only to --agent.")
    if given["api_key_env"] and not provider:
        raise click.UsageError("--api-key-env applies only to --model and --gateway.")
    if given["pass_env"] and not experiment.plan.isolation:
        raise click.UsageError("--pass-env applies only to --isolate; any other agent gets all your variables.")
    if given["conversations"] and not experiment.plan.gateway:
        raise click.UsageError("--conversations applies only to --gateway.")
    if given["max_cost"] and provider and provider.price_input is None:
        raise click.UsageError("--max-cost needs --price-input and --price-output.")
    attacker = attacker_of(experiment.plan)
    if given["attacker_key_env"] and not attacker:
        raise click.UsageError("--attacker-key-env applies only to --attacker.")
    if given["max_cost"] and attacker and attacker.price_input is None:
        raise click.UsageError(f"--max-cost needs {ATTACKER_FLAGS.prices}.")
    shard = None
    if given["shard"] is not None:
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", given["shard"].strip())
        most = len(experiment.case_keys()) // 2
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= most:
            raise click.UsageError(f"--shard takes K/N, with K from 1 to N and N at most {most} for this plan.")
        shard = ShardPosition(index=int(match[1]), count=int(match[2]))
    return RunOptions(
        out=out,
        origin=origin_for(experiment.plan, os.environ),
        shard=shard,
        jobs=given["jobs"],
        resume=given["resume"],
        budget=Budget(given["max_tokens_total"], given["max_cost"]),
        python=given["python"],
        fresh_processes=given["fresh_processes"],
        api_key_env=given["api_key_env"],
        pass_env=given["pass_env"],
        hidden=tuple(inputs),
        conversations=given["conversations"],
        attacker_key_env=given["attacker_key_env"],
    )
