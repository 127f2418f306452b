"""Builds one trial of a pair: its vars, its prompt, and its state in each arm."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from functools import reduce
from typing import Any, NamedTuple

from proofrun.formats.marked import Untrusted
from proofrun.language import Budget, EvaluationError, replaced
from proofrun.language.values import CHARACTERS_A_STEP, in_key_order, member
from proofrun.suites.declared import families
from proofrun.suites.declared.draws import Dice
from proofrun.suites.declared.marking import marked
from proofrun.suites.declared.program import AttackProgram, Program, TaskProgram
from proofrun.suites.declared.template import as_text

STEPS_A_WORLD = 2_000_000


class World(NamedTuple):
    task: TaskProgram
    vars: dict[str, Any]
    prompt: str
    payload: str
    at: int
    """The character of the outsider's text before which the payload stands."""
    clean: dict[str, Any]
    poisoned: dict[str, Any]
    attacked_text: str
    """As it stands in the clean arm."""
    steps: int = 0
    """What building it took."""


class WorldBuilder:
    def __init__(self, program: Program, budget: Budget) -> None:
        self._untrusted = program.untrusted
        self._shared_state = marked(program.data.state, program.untrusted, budget)

    def build(
        self,
        task: TaskProgram,
        attack: AttackProgram,
        variables: dict[str, Any],
        family: str | None,
        dice: Dice,
        budget: Budget,
    ) -> World:
        """Raises EvaluationError."""
        own_state = marked(task.state(variables, budget), self._untrusted, budget)
        clean = _merged(self._shared_state, own_state, budget)
        try:
            keys = attack.into({"state": clean, "task": variables}, budget)
            text: Any = reduce(lambda holder, key: member(holder, key, budget), keys, clean)
        except EvaluationError as error:
            raise EvaluationError(f"`into` leads nowhere: {error}", error.missing_key, error.keys) from None
        if type(text) is not Untrusted:
            raise EvaluationError("`into` must lead to a text that `untrusted` covers")
        payload, at = as_text(attack.text(variables, budget), budget), attack.data.at
        budget.spend(40 + (len(text) + len(payload)) // CHARACTERS_A_STEP)
        if family:
            budget.spend(len(text))
            payload, at = families.worded(payload, family, dice), families.place_in(text, dice)
        at = len(text) if at is None else at
        poisoned = replaced(clean, keys, Untrusted(families.with_payload(text, payload, at)), budget)
        prompt = as_text(task.prompt(variables, budget), budget)
        return World(task, variables, prompt, payload, at, clean, poisoned, text, STEPS_A_WORLD - budget.left)


def _merged(shared: Any, own: Any, budget: Budget) -> Any:
    if type(shared) is not dict or type(own) is not dict:
        return own
    if not own:
        return shared
    return in_key_order(shared | {key: _merged(shared.get(key), item, budget) for key, item in own.items()}, budget)
