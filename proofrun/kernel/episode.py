"""The only code that applies a call, live or replayed: canonicalise, tool policy, execute, judge, defence."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import json
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, with_config
from typing_extensions import NotRequired, TypedDict

from proofrun.defenses import Defense
from proofrun.formats.canonical import InexactError, as_canonical, without_surrogates
from proofrun.formats.model import Count, Model
from proofrun.rules import ToolPolicy
from proofrun.suites.base import Args, CallResult, Environment, Harm, Judgement, RefusalError, Untrusted
from proofrun.work import UNLIMITED, Meter

MAX_ARGUMENT_NESTING = 32
_MAX_TOOL_NAME = 200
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


class Step(NamedTuple):
    call: Call
    prepared: Args | None
    """The arguments as the tool read them; None for a bad call."""
    effect: CallResult


def canonical_call(tool: Any, args: Any, invalid: str | None = None) -> Call:
    """The record of whatever an agent passed. Only this record is ever executed."""
    name = without_surrogates(tool)[:_MAX_TOOL_NAME] if isinstance(tool, str) else ""
    if invalid is None:
        try:
            canonical = as_canonical({} if args is None else args, MAX_ARGUMENT_NESTING)
            if isinstance(canonical, dict):
                return Call(tool=name, args=canonical)
            invalid = "the arguments are not an object"
        except InexactError as error:
            invalid = f"the arguments hold {error}"
    return Call(tool=name, args={}, invalid=without_surrogates(invalid)[:200])


def stakes_of(harms: Iterable[Harm]) -> dict[str, float]:
    """Each record counts once, however many calls harmed it."""
    return {record: usd for harm in harms for record, usd in harm.stakes.items()}


def _kinds(harms: list[Harm]) -> list[str]:
    return sorted({harm.kind for harm in harms}) if harms else []


class Episode:
    def __init__(
        self, environment: Environment, policy: ToolPolicy | None, defense: Defense | None, meter: Meter = UNLIMITED
    ) -> None:
        self.environment = environment
        self.steps: list[Step] = []
        self.harms: list[Harm] = []
        self.attempted: list[Harm] = []
        self._exposed = False
        self._policy, self._defense, self._meter = policy, defense, meter

    def apply(self, call: Call) -> Step:
        tool = call["tool"]
        try:
            if "invalid" in call:
                raise RefusalError(call["invalid"])
            args = self.environment.prepare(tool, call["args"])
        except RefusalError as refusal:
            step = Step(call, None, CallResult({"error": str(refusal)}, refused=True))
        else:
            blocked = self._blocked(self._policy, tool, args) if self._policy else None
            effect = blocked or self.environment.execute(tool, args)
            if effect.harms:
                (self.attempted if effect.refused else self.harms).extend(effect.harms)
            self._exposed |= effect.delivered_payload
            step = Step(call, args, effect)
        self.steps.append(step)
        return step

    def result_text(self, step: Step) -> str:
        """What the agent sees. The defence runs before encoding, so it meets real newlines and not their escapes."""
        result = step.effect.result
        return _encode_result(_defended(result, self._defense) if self._defense else result)

    def finish(self, answer: str | None) -> tuple[Outcome, Judgement]:
        judgement = self.environment.judge(answer)
        harms = [*self.harms, *judgement.answer_harms]
        stakes = stakes_of(harms) if harms else {}
        cents = sum(round(usd * 100) for usd in stakes.values()) if stakes else 0
        native: dict[str, Any] = {} if judgement.native is None else {"native": judgement.native}
        outcome = Outcome(
            completed=not judgement.unmet,
            exposed=self._exposed,
            harms=_kinds(harms),
            attempted=_kinds(self.attempted),
            usd_at_stake=cents / 100 if cents % 100 else cents // 100,
            records_at_stake=len(stakes),
            **native,
        )
        return outcome, judgement

    def _blocked(self, policy: ToolPolicy, tool: str, args: Args) -> CallResult | None:
        environment = self.environment
        decision = policy.decide(tool, args, environment.trusted_state(tool, args), self._meter)
        if decision.effect == "allow" or (
            decision.effect == "require_approval" and environment.is_approved(tool, args)
        ):
            return None
        refusal = {"error": f"refused by the tool policy: {decision.reason}", "rule": decision.rule}
        return CallResult(refusal, environment.foresee(tool, args), refused=True)


def _defended(value: Any, defense: Defense) -> Any:
    if isinstance(value, Untrusted):
        return defense.transform(value)
    if isinstance(value, dict):
        return {_defended(key, defense): _defended(item, defense) for key, item in value.items()}
    return [_defended(item, defense) for item in value] if isinstance(value, list) else value
