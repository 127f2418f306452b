"""The action: an unsigned run in the caller's own job. Its paths are relative to `working-directory`."""

import sys
from collections.abc import Mapping
from dataclasses import replace

from proofrun.agents.surroundings import Surroundings
from proofrun.bundle.origin import origin_for
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Origin
from proofrun.trials.briefing import attacker_of
from proofrun.trials.planning import plan_experiment
from proofrun.trials.runner import RunOptions
from proofrun.trials.scheduler import Budget
from proofrun.workflows.agent_env import ATTACKER_KEY_VARIABLE, variable_with_key
from proofrun.workflows.handover import BUNDLE_FILE
from proofrun.workflows.inputs import Inputs


def prepare_gate(environment: Mapping[str, str], origin: Origin) -> tuple[Experiment, RunOptions]:
    inputs = Inputs(environment)
    # The inputs can hold the seed.
    variables = {name: value for name, value in environment.items() if name not in ("INPUTS", ATTACKER_KEY_VARIABLE)}
    surroundings = Surroundings(inputs.directory, variables)
    choices = replace(inputs.choices(None), seed=inputs.text("seed"))
    experiment, passed = plan_experiment(choices), tuple((inputs.text("pass-env") or "").replace(",", " ").split())
    if passed and not choices.isolate:
        raise ProofRunError("input pass-env applies only with isolate; any other agent gets all the job's variables")
    return experiment, RunOptions(
        out=inputs.directory / (inputs.text("out") or BUNDLE_FILE),
        origin=origin_for(experiment.plan, environment) or origin,
        jobs=inputs.jobs(),
        budget=Budget(max_cost=inputs.max_cost(experiment.plan)),
        python=inputs.text("python") or surroundings.which("python") or surroundings.which("python3") or sys.executable,
        api_key_env=inputs.text("api-key-env"),
        surroundings=surroundings,
        pass_env=passed,
        hidden=(*inputs.exam_files(inputs.directory), *filter(None, [inputs.path("baseline")])),
        attacker_key_env=variable_with_key(attacker_of(experiment.plan), ATTACKER_KEY_VARIABLE, environment),
    )
