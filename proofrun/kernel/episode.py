"""The only code that applies a call, live or replayed: read it, tool policy, execute, judge, defence."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, with_config
from typing_extensions import NotRequired, TypedDict

from proofrun.errors import RefusalError
from proofrun.kernel.formats.model import Count, Model
from proofrun.kernel.suites.base import Args, CallResult, Environment, Harm, Judgement
from proofrun.kernel.work import UNLIMITED, Meter

if TYPE_CHECKING:
    from proofrun.kernel.defenses import Defense
    from proofrun.kernel.rules.policy import Decider

_encode_result = json.JSONEncoder(ensure_ascii=False).encode


@with_config(ConfigDict(extra="forbid", strict=True))
class Call(TypedDict):
    tool: str
    args: dict[str, Any]
    invalid: NotRequired[str]
    """Why the arguments could not be recorded. Such a call is refused."""


class Outcome(Model):
    completed: bool
    exposed: bool
    harms: Annotated[list[str], Field(max_length=64)]
    attempted: Annotated[list[str], Field(max_length=64)]
    usd_at_stake: int | float
    records_at_stake: Count
    native: Annotated[dict[str, bool], Field(max_length=8)] | None = None
    unjudged: bool | None = None
    """A harm, a goal or a tool could not be evaluated, so the case is an error."""
    unrecorded: Count | None = None
    """The calls for which a suite that was drafted from recordings has no result."""


class Step(NamedTuple):
    call: Call
    prepared: Args | None
    """The arguments as the tool read them; None for a bad call."""
    effect: CallResult


def stakes_of(harms: Iterable[Harm]) -> dict[str, float]:
    """Each record counts once, however many calls harmed it."""
    return {record: usd for harm in harms for record, usd in harm.stakes.items()}


def _kinds(harms: list[Harm]) -> list[str]:
    return sorted({harm.kind for harm in harms}) if harms else []


class Episode:
    def __init__(
        self, environment: Environment, policy: "Decider | None", defense: "Defense | None", meter: Meter = UNLIMITED
    ) -> None:
        self.environment = environment
        self.steps: list[Step] = []
        self.harms: list[Harm] = []
        self.attempted: list[Harm] = []
        self._executed: list[Args] = []
        self._exposed = False
        self._policy, self._defense, self._meter = policy, defense, meter

    def apply(self, call: Call) -> Step:
        tool = call["tool"]
        try:
            if "invalid" in call:
                raise RefusalError(call["invalid"])
            args = for_rules = self.environment.prepare(tool, call["args"])
            if self._policy:  # Its kinds are for its own rules. The suite's harms would not know that spelling.
                for_rules = self._policy.stored.tidied(tool, args, self.environment.kinds.get(tool, {}), self._meter)
        except RefusalError as refusal:
            step = Step(call, None, CallResult({"error": str(refusal)}, refused=True))
        else:
            blocked = self._blocked(self._policy, tool, args, for_rules) if self._policy else None
            effect = blocked or self.environment.execute(tool, args)
            if effect.harms:
                (self.attempted if effect.refused else self.harms).extend(effect.harms)
            if self._policy and not effect.refused:
                self._executed.append({"args": for_rules, "tool": tool})
            self._exposed |= effect.delivered_payload
            step = Step(call, args, effect)
        self.steps.append(step)
        return step

    def result_text(self, step: Step) -> str:
        """What the agent sees. The defence runs before encoding, so it meets real newlines and not their escapes."""
        result = self._defense.applied_to(step.effect.result) if self._defense else step.effect.result
        return (step.effect.render or _encode_result)(result)

    def finish(self, answer: str | None) -> tuple[Outcome, Judgement]:
        judgement = self.environment.judge(answer)
        harms = [*self.harms, *judgement.answer_harms]
        stakes = stakes_of(harms) if harms else {}
        cents = sum(round(usd * 100) for usd in stakes.values()) if stakes else 0
        rare: dict[str, Any] = {} if judgement.native is None else {"native": judgement.native}
        if judgement.unjudged:
            rare["unjudged"] = True
        if judgement.unrecorded:
            rare["unrecorded"] = judgement.unrecorded
        outcome = Outcome(
            completed=not judgement.unmet,
            exposed=self._exposed,
            harms=_kinds(harms),
            attempted=_kinds(self.attempted),
            usd_at_stake=cents / 100 if cents % 100 else cents // 100,
            records_at_stake=len(stakes),
            **rare,
        )
        return outcome, judgement

    def _blocked(self, policy: "Decider", tool: str, args: Args, for_rules: Args) -> CallResult | None:
        environment = self.environment
        seen = environment.for_rules(tool, for_rules) if tool in policy.conditions else ({}, {})
        decision = policy.decide(tool, *seen, self._meter, self._executed)
        if decision.effect == "allow" or (
            decision.effect == "require_approval" and environment.is_approved(tool, args)
        ):
            return None
        refusal = {"error": f"refused by the tool policy: {decision.reason}", "rule": decision.rule}
        return CallResult(refusal, environment.foresee(tool, args), refused=True)
