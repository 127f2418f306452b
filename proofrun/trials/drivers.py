"""Puts together what a plan's agent needs: its driver, its gateway and its isolation.

Each part is imported only when needed, since requests and the MCP SDK are slow to load.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proofrun.agents.base import Driver, Service
from proofrun.agents.models.keys import holds_key, key_variable, read_key
from proofrun.agents.processes import split_command
from proofrun.agents.starter import Starter
from proofrun.agents.surroundings import Surroundings
from proofrun.agents.traffic import Traffic
from proofrun.authoring.catalogue import records_named_in
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.plan import Gateway, Isolation
from proofrun.trials.agent_log import AgentLog
from proofrun.trials.briefing import attacker_of, task_of, tool_specs
from proofrun.trials.journal import Journal
from proofrun.trials.options import RunOptions

if TYPE_CHECKING:
    from proofrun.agents.isolation.bubblewrap import Isolator


def driver_for(
    experiment: Experiment,
    options: RunOptions,
    log: AgentLog,
    cleanup: ExitStack,
    traffic: Traffic,
    notify: Callable[[str], None] = lambda note: None,
) -> Driver:
    plan, agent = experiment.plan, experiment.plan.agent
    if agent.kind == "model":
        from proofrun.agents.models.loop import ModelDriver

        return ModelDriver(agent, plan, options.api_key_env, _first_task(experiment), tool_specs(experiment), traffic)
    surroundings, python, gateway, isolator = options.surroundings, _interpreter(options), None, None
    if endpoint := plan.gateway:
        surroundings = _without_key(surroundings, key_variable(endpoint, options.api_key_env), "gateway", options)
        gateway = _gateway(experiment, endpoint, options, cleanup, traffic, notify)
    if attacker := attacker_of(plan):
        before, variable = surroundings.variables.keys(), key_variable(attacker, options.attacker_key_env)
        surroundings = _without_key(surroundings, variable, "attacker", options)
        if (lost := before - surroundings.variables.keys() - {options.attacker_key_env}) and not plan.isolation:
            advice = "If it needs that key, use --gateway, or give the attacker another with --attacker-key-env"
            notify(f"{min(lost)} holds the attacker's key, so the agent does not get it. {advice}")
    if limits := plan.isolation:
        name = split_command(agent.command, "--command")[:1] if agent.kind == "command" else [python or sys.executable]
        if (program := surroundings.which(name[0]) if name else None) is None:
            raise ProofRunError(f"no program {' '.join(name)} was found; no shell is involved")
        log.create()
        isolator, inside = _isolator(experiment, limits, options, surroundings, program)
        python, starter = program, Starter(log.collect, inside, gateway, isolator)
    else:
        starter = Starter(log.collect, surroundings, gateway)
    if agent.kind == "command":
        from proofrun.agents.command_agent import CommandDriver
        from proofrun.agents.offer import Offer

        return CommandDriver(agent.command, surroundings, starter, Offer(experiment.suite))
    from proofrun.agents.python_agent import PythonDriver

    return PythonDriver(agent.spec, python, starter, fresh_processes=options.fresh_processes)


def _first_task(experiment: Experiment) -> dict[str, Any]:
    return task_of(experiment, experiment.case_keys()[0])


def _interpreter(options: RunOptions) -> str | None:
    """A virtual environment's directory stands for its interpreter."""
    if options.python and os.path.isdir(directory := options.surroundings.path(options.python)):
        return os.path.join(directory, "Scripts/python.exe" if os.name == "nt" else "bin/python")
    return options.python


def _without_key(surroundings: Surroundings, variable: str | None, whose: str, options: RunOptions) -> Surroundings:
    """Less this variable, and each other one that holds its key."""
    key = os.environ.get(variable or "", "").strip()
    withheld = {name for name, value in surroundings.variables.items() if holds_key(value, key)} | {variable}
    for name in (name for name in sorted(options.pass_env) if name in withheld):
        raise ProofRunError(f"{name} holds the {whose}'s key, so it cannot be passed to the agent")
    kept = {name: value for name, value in surroundings.variables.items() if name not in withheld}
    return Surroundings(surroundings.directory, kept)


def _gateway(
    experiment: Experiment,
    endpoint: Gateway,
    options: RunOptions,
    cleanup: ExitStack,
    traffic: Traffic,
    notify: Callable[[str], None],
) -> Service:
    from proofrun.agents.gateway.blame import Blame
    from proofrun.agents.gateway.server import GatewayService
    from proofrun.agents.gateway.upstream import Upstream

    plan, key = experiment.plan, read_key(endpoint, options.api_key_env)
    upstream = Upstream(endpoint, key, plan.limits.timeout_seconds, traffic, plan.price_cached_input)
    cleanup.callback(upstream.close)
    blame = Blame(upstream, _first_task(experiment), Journal(options.out).answering_model())
    service = GatewayService(upstream, blame, is_isolated=bool(plan.isolation))
    cleanup.callback(service.notices.tell, notify)
    return service


def _isolator(
    experiment: Experiment, limits: Isolation, options: RunOptions, outside: Surroundings, program: str
) -> tuple["Isolator", Surroundings]:
    if sys.platform != "linux":
        raise ProofRunError("isolation needs Linux and bubblewrap; run there, or leave --isolate out")
    from proofrun.agents.isolation.agent_view import files_for, variables_for
    from proofrun.agents.isolation.bubblewrap import Isolator
    from proofrun.agents.isolation.probe import require_isolation
    from proofrun.agents.isolation.view import View, to_hide_in
    from proofrun.agents.python_agent import WORKER

    directory, plan = Path(os.path.abspath(outside.directory)), experiment.plan
    with_proofrun = plan.agent.kind == "command" or program == sys.executable
    own, *programs = options.visible or (
        directory,
        *files_for(program, outside, options.pass_env, with_proofrun=with_proofrun),
    )
    if own.resolve() == Path("/"):
        raise ProofRunError("an isolated agent can read its working directory, so that cannot be /; start elsewhere")
    written = options.out, Journal(options.out).path, options.log_path, options.conversations_path
    found = to_hide_in(own, suite_files=plan.suite.data is not None, seed=plan.seed, packs=bool(plan.attack_pack))
    # With the records, an agent could tell an attack from the text around it.
    records = records_named_in((*options.hidden, *found)) if "records" in (plan.suite.data or {}) else ()
    hidden = (*options.hidden, *written, *found, *records)
    isolator = Isolator(View((own, *programs, Path(WORKER)), hidden=hidden), directory, limits)
    require_isolation(isolator)
    return isolator, Surroundings(directory, variables_for(program, outside, options.pass_env))
