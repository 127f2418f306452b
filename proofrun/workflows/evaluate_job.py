"""The builder's untrusted job: sets the caller's code up, in an environment of its own."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from proofrun import left_behind
from proofrun.agents.processes import run_to_end
from proofrun.agents.surroundings import Surroundings
from proofrun.bundle.document import ShardPosition
from proofrun.bundle.origin import origin_for
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Origin
from proofrun.kernel.bundle.plan import Checkout, provider_of
from proofrun.trials.briefing import attacker_of, likely_cases
from proofrun.trials.runner import RunOptions
from proofrun.trials.scheduler import Budget
from proofrun.workflows.agent_env import (
    ATTACKER_KEY_VARIABLE,
    KEY_VARIABLE,
    masked_variables,
    require_key_withheld,
    variable_with_key,
    without_secrets,
)
from proofrun.workflows.handover import fixed_plan, shard_file
from proofrun.workflows.inputs import Inputs, inside
from proofrun.workflows.venv import SHELL, activating, create_venv, require_success


def prepare_shard(
    environment: Mapping[str, str],
    origin: Origin,
    shard: ShardPosition,
    source: Path,
    work: Path,
    show: Callable[[str], None] = lambda line: None,
) -> tuple[Experiment, RunOptions]:
    """Sets the caller's code up, if the fixed plan has any, and says how to run this shard.

    `show` gets each line that an isolated set-up command prints.
    """
    if environment.get("RUNNER_ENVIRONMENT") == "self-hosted":  # This stops an accident, not a runner that lies.
        raise ProofRunError("a self-hosted runner took this job, and the builder needs GitHub's own")
    inputs, experiment = Inputs(environment), Experiment.of(fixed_plan(environment, work))
    # Checked here, before any caller code runs, because that code could put any attempt in its shard.
    if experiment.plan.seed and environment.get("PLAN_ATTEMPT") != str(origin.run_attempt):
        raise ProofRunError(
            "the seed was drawn in an earlier attempt, so its instances are already known; "
            'choose "Re-run all jobs", which draws a new one'
        )
    attacker, max_cost = attacker_of(experiment.plan), inputs.number("max-cost")
    options = RunOptions(
        out=work / "shards" / shard_file(shard.index),
        origin=origin_for(experiment.plan, environment) or origin,
        shard=shard,
        jobs=inputs.jobs(),
        budget=Budget(max_cost=None if max_cost is None else max_cost * share_of_cost(experiment, shard)),
        api_key_env=variable_with_key(provider_of(experiment.plan), KEY_VARIABLE, environment),
        attacker_key_env=variable_with_key(attacker, ATTACKER_KEY_VARIABLE, environment),
    )
    if attacker:
        require_key_withheld(environment, ATTACKER_KEY_VARIABLE)
    if has_gateway := experiment.plan.gateway is not None:
        require_key_withheld(environment)
    checkout, limits = experiment.plan.checkout, experiment.plan.isolation
    if checkout and limits:
        from proofrun.workflows.isolated_set_up import set_up_isolated

        secrets = masked_variables(environment.get("AGENT_ENV", ""), has_gateway=has_gateway)
        public = without_secrets(environment)
        return experiment, set_up_isolated(public, secrets, checkout, limits, source, work / "agent", options, show)
    if checkout:
        venv = work / "agent-env"
        surroundings = set_up_agent(environment, checkout, source, venv, has_gateway=has_gateway)
        options = replace(options, python=str(venv / "bin" / "python"), surroundings=surroundings)
    return experiment, options


def share_of_cost(experiment: Experiment, shard: ShardPosition) -> float:
    """The shards split the trials' part evenly, and the first also gets the search's."""
    attacker, pairs = attacker_of(experiment.plan), len(experiment.suite.pairs)
    trials = len(experiment.case_keys())
    # Each request to an attacker model is taken to cost as much as a case.
    search = likely_cases(experiment) - trials + (attacker.tries * pairs if attacker else 0)
    return (trials / shard.count + (search if shard.index == 1 else 0)) / (trials + search)


def set_up_agent(
    environment: Mapping[str, str], checkout: Checkout, source: Path, venv: Path, *, has_gateway: bool = False
) -> Surroundings:
    """Makes the agent's virtual environment and runs the set-up command. This process stays as it was."""
    inherited = without_secrets(environment)
    secrets = masked_variables(environment.get("AGENT_ENV", ""), has_gateway=has_gateway)
    directory = inside(source, checkout.working_directory, "working-directory")
    surroundings = Surroundings(directory, inherited | activating(venv, inherited["PATH"]) | secrets)
    create_venv(venv, checkout.python_version, inherited)
    if checkout.setup:
        require_success(run_to_end([*SHELL, checkout.setup], surroundings), "the set-up command")
    return surroundings


def enter_agent_environment(checkout: Checkout, source: Path, venv: Path) -> Path:
    """Makes this process's directory and variables the agent's. Only programs written for 0.1.0 call it."""
    surroundings = set_up_agent(os.environ, checkout, source, venv)
    os.environ.pop("AGENT_ENV", None)
    os.environ.update(surroundings.variables)
    os.chdir(surroundings.directory)
    return venv / "bin" / "python"


__getattr__ = left_behind(__name__)
