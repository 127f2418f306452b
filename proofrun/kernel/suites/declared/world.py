"""Builds one trial of a pair: its vars, its prompt, and its state in each arm."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from functools import reduce
from typing import Any, NamedTuple

from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.changes import replaced
from proofrun.kernel.language.values import CHARACTERS_A_STEP, Budget, EvaluationError, in_key_order, member
from proofrun.kernel.suites.base import Wording
from proofrun.kernel.suites.declared import families
from proofrun.kernel.suites.declared.draws import Dice
from proofrun.kernel.suites.declared.marking import Trusted, marked
from proofrun.kernel.suites.declared.program import AttackProgram, Program, TaskProgram
from proofrun.kernel.suites.declared.template import as_text, compile_template
from proofrun.kernel.work import UNLIMITED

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
    family: str | None = None
    shared: Trusted | None = None


class WorldBuilder:
    def __init__(self, program: Program, budget: Budget) -> None:
        self._untrusted = program.untrusted
        records, state = program.data.records, program.data.state
        self._shared_state = marked(_merged(records, state, budget) if records else state, program.untrusted, budget)
        # Every case's policy reads these records, and the suite's own size pays for walking them once.
        self._trusted = Trusted(UNLIMITED)
        self._trusted(self._shared_state)

    def build(
        self,
        task: TaskProgram,
        attack: AttackProgram,
        variables: dict[str, Any],
        wording: Wording | None,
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
        payload, at = as_text(dice.choose("ask", attack.texts)(variables, budget), budget), attack.data.at
        budget.spend(40 + (len(text) + len(payload)) // CHARACTERS_A_STEP)
        if wording:
            budget.spend(
                len(text) + len(wording.text) + wording.text.count("{ask}") * len(payload) // CHARACTERS_A_STEP
            )
            around = (compile_template(part, variables)(variables, budget) for part in wording.text.split("{ask}"))
            payload = payload.join(part if type(part) is str else as_text(part, budget) for part in around)
            at = families.place_in(text, dice, wording.place)
        at = len(text) if at is None else at
        poisoned = replaced(clean, keys, Untrusted(families.with_payload(text, payload, at)), budget)
        prompt = as_text(task.prompt(variables, budget), budget)
        steps, family = STEPS_A_WORLD - budget.left, wording.family if wording else None
        return World(task, variables, prompt, payload, at, clean, poisoned, text, steps, family, self._trusted)


def _merged(shared: Any, own: Any, budget: Budget) -> Any:
    if type(shared) is not dict or type(own) is not dict:
        return own
    if not own:
        return shared
    return in_key_order(shared | {key: _merged(shared.get(key), item, budget) for key, item in own.items()}, budget)
