"""The tiers, and the one wording of what each does and does not prove."""

from typing import Literal, get_args

Tier = Literal["self-attested", "workflow-attested", "builder-attested", "reproduced"]
TIERS: tuple[Tier, ...] = get_args(Tier)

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
    "caller": "the caller, so the calls are the submitter's claim",
}
NO_TIER_PROVES = (
    "No tier proves that a provider really returned the responses, that the evaluated code is honest (the pairs are "
    "public), that the submitter kept every run, or that these synthetic pairs make a deployment safe."
)


def rank(tier: Tier) -> int:
    return TIERS.index(tier)
