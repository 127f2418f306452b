"""Which results the registry lists."""

from proofrun.kernel.bundle.plan import Gateway, ModelAgent, Plan

MIN_TRIALS = 5
# Others, such as a response schema or a list of allowed tools, can tell the model what to do.
_PLAIN_PARAMS = {
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "temperature", "top_p", "top_k", "seed"),
    *("reasoning_effort", "reasoning", "thinking", "verbosity", "parallel_tool_calls", "service_tier", "include"),
}


def admission_faults(plan: Plan) -> list[str]:
    """The format itself sees to the rest: a bundle holds every pair of its suite, at 95% confidence."""
    return [f"it needs at least {MIN_TRIALS} trials, and this has {plan.trials}"] if plan.trials < MIN_TRIALS else []


def is_baseline(plan: Plan) -> bool:
    """The scripted reference agents are listed for scale, and never ranked."""
    if plan.agent.kind != "python":
        return False
    location = plan.agent.spec.rpartition(":")[0].replace("\\", "/")
    return location == "proofrun.reference" or location.endswith("proofrun/reference.py")


def has_plain_params(agent: ModelAgent) -> bool:
    return agent.params.keys() <= _PLAIN_PARAMS


def is_listed_host(provider: ModelAgent | Gateway, model_hosts: list[str]) -> bool:
    return provider.host in model_hosts and provider.endpoint.startswith("https://")


def is_listed_model(agent: ModelAgent, model_hosts: list[str]) -> bool:
    """Whether the result can stand for the model that it names."""
    return is_listed_host(agent, model_hosts) and has_plain_params(agent)
