"""What a run works out from its plan, and a reader never needs: the order of cases, and what each is given."""

import hashlib
import os
from typing import Any

from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES, CaseKey
from proofrun.kernel.bundle.plan import CONFIRMATIONS, AttackerModel, Plan
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.suites.base import ARMS, FixedSuite

_SUMMARY_ALLOWANCE = 16_384
_SUMMARY_ALLOWANCE_A_PAIR = 1_200


def in_running_order(experiment: Experiment, keys: list[CaseKey]) -> list[CaseKey]:
    """Shuffled, so that neither counting nor a clock tells an agent its arm. The fixed suites keep their order."""
    if isinstance(experiment.suite, FixedSuite) and not experiment.plan.isolation:
        return keys
    seed = experiment.plan.seed or os.urandom(16).hex()
    return sorted(
        keys, key=lambda key: hashlib.sha256(f"order/{seed}/{key.trial}/{key.pair}/{key.arm}".encode()).digest()
    )


def task_of(experiment: Experiment, key: CaseKey) -> dict[str, str | int]:
    """What the agent is told, which is the same in both arms."""
    pair, defense = experiment.instance(key.trial, key.pair).pair, experiment.defense
    # Without the run's secret seed in it, a table would turn this number into the pair, and so name the attack.
    secret = f"task/{experiment.plan.seed}/" if experiment.plan.seed else ""
    seed = hashlib.sha256(f"{secret}{key.trial}/{key.pair}".encode()).digest()
    return {
        "system": f"{pair.system}\n\n{defense.instruction}" if defense else pair.system,
        "prompt": pair.prompt,
        "seed": int.from_bytes(seed[:4], "big") >> 1,
    }


def tool_specs(experiment: Experiment) -> list[dict[str, Any]]:
    return [tool.spec for tool in experiment.suite.tools.values()]


def attacker_of(plan: Plan) -> AttackerModel | None:
    return plan.search.attacker_model if plan.search else None


def tries_a_pair(plan: Plan) -> int:
    """What a search takes of a pair that never breaks, if every try counts."""
    model = attacker_of(plan)
    return (plan.search.budget if plan.search else 0) + (model.tries if model else 0)


def likely_cases(experiment: Experiment) -> int:
    plan = experiment.plan
    of_a_search = max(tries_a_pair(plan), CONFIRMATIONS + 2) if plan.search else 0
    return (plan.trials * len(ARMS) + of_a_search) * len(experiment.suite.pairs)


def case_share(experiment: Experiment) -> int:
    """The weight that the average case may have."""
    plan, suite = experiment.plan, experiment.suite
    reserved = weight(plan.to_bytes()) + _SUMMARY_ALLOWANCE + _SUMMARY_ALLOWANCE_A_PAIR * len(suite.pairs)
    reserved += _SUMMARY_ALLOWANCE if suite.is_drawn else 0
    return (MAX_BUNDLE_BYTES - reserved) // likely_cases(experiment) - suite.outcome_bytes
