"""The action: an unsigned run in the caller's own job. Its paths are relative to `working-directory`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from proofrun.agents.surroundings import Surroundings
from proofrun.authoring.catalogue import is_built_in
from proofrun.bundle.origin import origin_for
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Origin
from proofrun.trials.planning import plan_experiment
from proofrun.trials.runner import RunOptions
from proofrun.trials.scheduler import Budget
from proofrun.workflows.handover import BUNDLE_FILE
from proofrun.workflows.inputs import Inputs


def prepare_gate(environment: Mapping[str, str], origin: Origin) -> tuple[Experiment, RunOptions]:
    inputs = Inputs(environment)
    variables = {name: value for name, value in environment.items() if name != "INPUTS"}  # They can hold the seed.
    surroundings = Surroundings(inputs.directory, variables)
    choices = replace(inputs.choices(None), seed=inputs.text("seed"))
    experiment, passed = plan_experiment(choices), tuple((inputs.text("pass-env") or "").replace(",", " ").split())
    if passed and not choices.isolate:
        raise ProofRunError("input pass-env applies only with isolate; any other agent gets all the job's variables")
    suite_file = None if is_built_in(choices.suite) else Path(choices.suite)
    return experiment, RunOptions(
        out=inputs.directory / (inputs.text("out") or BUNDLE_FILE),
        origin=origin_for(experiment.plan, environment) or origin,
        jobs=inputs.jobs(),
        budget=Budget(max_cost=inputs.number("max-cost")),
        python=inputs.text("python") or surroundings.which("python") or surroundings.which("python3") or sys.executable,
        api_key_env=inputs.text("api-key-env"),
        surroundings=surroundings,
        pass_env=passed,
        hidden=tuple(filter(None, [suite_file, inputs.path("baseline")])),
    )
