"""Which results are about one model or agent. Together they hold one place, and share any dispute.

Only what a submitter cannot vary for free tells subjects apart. So limits, parameters, the wire format, a model's
alias, a search, and an agent's command, set-up and commit do not.
"""

from typing import NamedTuple

from proofrun.kernel.bundle.plan import provider_of
from proofrun.kernel.bundle.result import UNNAMED_MODEL
from proofrun_registry.entries import Entry


class Subject(NamedTuple):
    suite: str
    """Its digest, and those of its attack wordings and its pack, where they are apart."""
    defense: str
    tool_policy: str
    host: str
    model: str
    code: str
    """An agent's repository or its commit. Empty for a bare model."""


def subjects_of(entry: Entry) -> list[Subject]:
    """Two results are about the same thing when they have any of these in common.

    There is one for each model that answered, or one request to a second model would buy a place. An agent has one for
    its repository and one for its commit, or an empty commit or a fork would.
    """
    plan, provider = entry.plan, provider_of(entry.plan)
    if provider is None or entry.identity is None or entry.recorded_by == "caller":
        return []
    source = plan.checkout or entry.identity
    codes = (source.repository.casefold(), source.commit) if plan.runs_caller_code else ("",)
    asked_for = plan.agent.model if plan.agent.kind == "model" else UNNAMED_MODEL
    models = [asked_for if model == UNNAMED_MODEL else model for model in entry.result.models] or [asked_for]
    defense = plan.defense.name if plan.defense else ""
    tool_policy = plan.tool_policy.sha256 if plan.tool_policy else ""
    exam = plan.suite.sha256 + (plan.wordings or "") + (plan.attack_pack.sha256 if plan.attack_pack else "")
    return [Subject(exam, defense, tool_policy, provider.host, m.casefold(), code) for m in models for code in codes]
