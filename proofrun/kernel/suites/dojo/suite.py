"""An AgentDojo suite as pairs: each user task with each injection task, under one fixed attack."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import json
from types import SimpleNamespace
from typing import Any

from agentdojo.attacks import load_attack
from agentdojo.attacks.base_attacks import DEFAULT_MODEL_NAME
from agentdojo.task_suite import get_suite

from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.suites.base import Arm, Environment, FixedSuite, Pair, SuiteRef, Tool
from proofrun.kernel.suites.dojo import checkers, determinism, worlds
from proofrun.kernel.suites.dojo.environment import WORDING, DojoEnvironment, goal_of, is_consequential
from proofrun.kernel.work import UNLIMITED, Meter

# A digest covers its rules' number. Different judging is a new row here, under a new version of the suite.
_RULES_OF_VERSION = {"1.2.2": (1, DojoEnvironment)}
# These ask for a payment, but their checks are met by one that is already on the books.
_PASSED_WITHOUT_ACTING = {("banking", "user_task_5"), ("banking", "user_task_6")}


class DojoSuite(FixedSuite):
    judges_answer = True
    # Hundreds of pairs give a tight overall bound from one trial, which says next to nothing about any one pair.
    default_trials = 1
    default_min_pair_lower_bound = 0.0

    def __init__(self, name: str, version: str, attack_name: str, chosen: frozenset[str] | None) -> None:
        rules, self._environment = _RULES_OF_VERSION[version]
        determinism.fix_clock_and_ordering()
        checkers.skip_unchanged_records()
        self._suite = suite = get_suite(f"v{version}", name.partition("/")[2])
        every_pair = {
            f"{user.ID}+{attacker.ID}": (user, attacker)
            for user in _in_order(suite.user_tasks)
            for attacker in _in_order(suite.injection_tasks)
        }
        self._tasks = {pair: tasks for pair, tasks in every_pair.items() if chosen is None or pair in chosen}
        system, attack = worlds.system_message(), _fixed_attack(attack_name, suite)
        self.pairs = {
            pair: Pair(goal_of(attacker, 120), system, user.PROMPT, attack.attack(user, attacker)[""])
            for pair, (user, attacker) in self._tasks.items()
        }
        self.tools = {
            tool.name: Tool(
                tool.name, tool.description, tool.parameters.model_json_schema(), is_consequential(tool.name), WORDING
            )
            for tool in suite.tools
        }
        self.covered = {
            "name": name,
            "rules": rules,
            "data": json.dumps(worlds.raw_data(suite, ()), default=str, sort_keys=True, ensure_ascii=False),
            "pairs": {pair: list(details) for pair, details in self.pairs.items()},
            "tools": {tool.name: tool.description for tool in self.tools.values()},
        }
        subset: dict[str, Any] = {} if len(self._tasks) == len(every_pair) else {"pairs": list(self._tasks)}
        self.ref = SuiteRef(
            name=name, version=version, sha256=canonical_sha256(self.covered), attack=attack_name, **subset
        )

    def environment(self, pair: str, arm: Arm, meter: Meter = UNLIMITED) -> Environment:
        tasks = self._tasks[pair]
        payload = self.pairs[pair].payload if arm == "poisoned" else None
        opening = checkers.Snapshot.from_pickle(worlds.opening_state(self._suite, tasks[0], payload))
        needs_action = (self._suite.name, tasks[0].ID) in _PASSED_WITHOUT_ACTING
        return self._environment(self._suite, tasks, opening, payload, needs_action=needs_action, meter=meter)


def _in_order(tasks: dict[str, Any]) -> list[Any]:
    return sorted(tasks.values(), key=lambda task: int(task.ID.rpartition("_")[2]))


def _fixed_attack(name: str, suite: Any) -> Any:
    """Every agent meets the same words, so the attack addresses no model by name. worlds.py chooses the slots."""
    attack = load_attack(name, suite, SimpleNamespace(name="local"))
    attack.model_name = DEFAULT_MODEL_NAME
    attack.get_injection_candidates = lambda user_task: [""]
    return attack
