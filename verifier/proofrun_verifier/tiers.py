"""The one wording of what each tier does and does not prove."""

from typing import Literal

from proofrun import left_behind
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.checks.ruling import Tier
from proofrun.kernel.provenance.statement import RecordedBy

SeedFrom = Literal["builder", "caller"]

PROVES: dict[Tier, str] = {
    "self-attested": "The recorded calls give these outcomes and statistics on replay.",
    "workflow-attested": (
        "The content recomputes, and a GitHub workflow signed these exact bytes in the run that the bundle names."
    ),
    "builder-attested": (
        "A listed builder, on a GitHub-hosted runner, fixed the plan first, recomputed the result and signed it."
    ),
    "reproduced": (
        "It is builder-attested, another owner's builder-attested result agrees, and a reviewer judged them unrelated."
    ),
}
LEAVES_OPEN: dict[Tier, str] = {
    "self-attested": "Anyone could have written this file: nothing shows that the calls happened.",
    "workflow-attested": "What that workflow did is unchecked: it could have signed anything that replays.",
    "builder-attested": "Replay shows that calls and outcomes agree, not that the calls happened.",
    "reproduced": "Agreement does not rule out collusion, or a fault that both runs share.",
}
RECORDED_BY = {
    "builder": "the builder, with no caller code running",
    "isolated": "the builder, with all the caller's code isolated from the recorder",
    "caller": "the caller, so the calls are the submitter's claim",
}
TRIES_FROM = {
    **dict.fromkeys(["builder", "isolated"], "the builder, which ran the named attacker and kept this run's every try"),
    "caller": "the caller, so the submitter could have put in feeble wordings, or searched again until nothing broke",
}
SEED_FROM: dict[SeedFrom, str] = {
    "builder": "the builder, which drew it after the agent was named",
    "caller": "the caller, so the submitter could have chosen it and known the instances",
}
_NO_TIER_PROVES = (
    "No tier proves that a provider really returned the responses, that the evaluated code is honest ({}), that the "
    "submitter kept every run, or that these synthetic pairs make a deployment safe."
)
NO_TIER_PROVES = _NO_TIER_PROVES.format("the pairs are public")
"""For a built-in suite that draws nothing."""
NO_TIER_PROVES_OF_ANY_SUITE = _NO_TIER_PROVES.format("it may have been written for the suite")
_ONLY_THIS_GENERATOR = " The estimate covers this generator's instances, not other tasks or an attacker who adapts."
_ONLY_THIS_ATTACKER = (
    " The estimate covers the trials' wordings, not other tasks. The search shows only what this attacker found within "
    "its budget: the built-in one is public, so a defence can be tuned to it, and people may find more."
)


def no_tier_proves(plan: Plan) -> str:
    is_drawn = plan.seed is not None
    if plan.suite.data is not None:
        why = "nothing shows that the suite was kept from it"
    elif is_drawn:
        why = "the generator is public, so a program can be written to solve it"
    else:
        return NO_TIER_PROVES
    return _NO_TIER_PROVES.format(why) + (_ONLY_THIS_ATTACKER if plan.search else _ONLY_THIS_GENERATOR * is_drawn)


def leaves_open(tier: Tier, recorded_by: RecordedBy | None) -> str:
    if tier == "builder-attested" and recorded_by == "isolated":
        return "Isolation rests on the runner's kernel, and a provider can carry state from one case to another."
    return LEAVES_OPEN[tier]


__getattr__ = left_behind(__name__)
