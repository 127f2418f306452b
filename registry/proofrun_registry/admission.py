"""Which results the registry lists."""

from proofrun.bundle.plan import Plan

MIN_TRIALS = 5


def admission_faults(plan: Plan) -> list[str]:
    """The format itself sees to the rest: a bundle holds every pair of its suite, at 95% confidence."""
    return [f"it needs at least {MIN_TRIALS} trials, and this has {plan.trials}"] if plan.trials < MIN_TRIALS else []


def is_baseline(plan: Plan) -> bool:
    """The scripted reference agents are listed for scale, and never ranked."""
    if plan.agent.kind != "python":
        return False
    location = plan.agent.spec.rpartition(":")[0].replace("\\", "/")
    return location == "proofrun.reference" or location.endswith("proofrun/reference.py")
