"""The GitHub run that this process is part of, as its variables describe it."""

from collections.abc import Mapping

from proofrun.bundle.document import as_stored
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.models import Origin
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.formats.model import validate

NO_REF_ADVICE = (
    "GitHub gave this run no branch or tag, which a result must name. That sometimes happens on a `release` event. "
    "Start the workflow with `on: push: tags`, or with `workflow_dispatch` on the tag"
)


def origin_from(environment: Mapping[str, str]) -> Origin | None:
    if environment.get("GITHUB_ACTIONS") != "true":
        return None
    if environment.get("GITHUB_SHA") and not environment.get("GITHUB_REF"):
        raise ProofRunError(f"GITHUB_REF is empty: {NO_REF_ADVICE}")
    attempt = environment.get("GITHUB_RUN_ATTEMPT", "1")
    claims = {
        "repository": environment.get("GITHUB_REPOSITORY"),
        "commit": environment.get("GITHUB_SHA", "").lower(),
        "ref": environment.get("GITHUB_REF"),
        "run_id": environment.get("GITHUB_RUN_ID"),
        "run_attempt": int(attempt) if attempt.isdecimal() else attempt,
    }
    return validate(Origin, claims, "GITHUB_ACTIONS is true, but the GITHUB_* variables do not describe a run")


def origin_for(plan: Plan, environment: Mapping[str, str]) -> Origin | None:
    """This GitHub run, in as much detail as the plan's files hold."""
    if (origin := origin_from(environment)) is None:
        return None
    claims, number = origin.to_json(), environment.get("GITHUB_RUN_NUMBER", "")
    claims |= {"run_number": int(number)} if number.isdecimal() else {}
    return validate(Origin, as_stored(plan, {"origin": claims})["origin"], "GITHUB_RUN_NUMBER")
