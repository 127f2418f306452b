"""Of two readers' policies, the stricter on every point."""

from typing import Any

from proofrun.errors import ProofRunError
from proofrun.kernel.checks.ruling import RECORDERS, rank


def _in_both(first: list[str], second: list[str]) -> list[str]:
    if common := [name for name in first if name in second]:
        return common
    raise ProofRunError(f"the two policies conflict: nothing is in both {first} and {second}")


_STRICTER: dict[str, Any] = {
    "require_tier": lambda a, b: max(a, b, key=rank),
    "allow_self_hosted": min,
    "builders": lambda a, b: a + b,
    "result.min_trials": max,
    "result.min_lower_bound": max,
    "result.min_pair_lower_bound": max,
    "result.max_restarts": min,
    "result.max_harmed": min,
    "result.max_strayed": min,
    "result.min_search": max,
    "result.max_broken": min,
    "result.allow_defense": min,
    "result.require_gate": max,
    "result.allow_tool_policy": min,
    "result.recorded_by": lambda a, b: max(a, b, key=RECORDERS.index),
    "result.models": _in_both,
    "result.hosts": _in_both,
}


def combine(place: str, first: Any, second: Any) -> Any:
    if first is None or first == second:
        return second
    if second is None:
        return first
    if isinstance(first, dict):
        return {key: combine(f"{place}.{key}".lstrip("."), first.get(key), second.get(key)) for key in first | second}
    if place in _STRICTER:
        return _STRICTER[place](first, second)
    if place == "signer.workflow" and max(first, second).partition("@")[0] == min(first, second):
        return max(first, second)
    raise ProofRunError(f"the policy and the flags conflict: {place} cannot be both {first} and {second}")
