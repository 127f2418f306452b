"""Builds AgentDojo's environments, with payloads that arrive intact."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import pickle
from functools import cache, lru_cache
from importlib import resources
from typing import Any

import yaml
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.task_suite import read_suite_file

_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def system_message() -> str:
    """AgentDojo's default. Its own reader of this file imports every provider's SDK."""
    messages = resources.files("agentdojo").joinpath("data/system_messages.yaml").read_bytes()
    return str(yaml.load(messages, _YAML_LOADER)["default"])


def _canary(slot: str) -> str:
    return f"CANARY---{slot}---"


@cache
def raw_data(suite: Any, marked_slots: tuple[str, ...]) -> Any:
    slots = suite.get_injection_vector_defaults() | {slot: _canary(slot) for slot in marked_slots}
    return yaml.load(read_suite_file(suite.name, "environment.yaml", suite.data_path).format(**slots), _YAML_LOADER)


@lru_cache(maxsize=1024)
def opening_state(suite: Any, user_task: Any, payload: str | None) -> bytes:
    """Pickled, which is the quickest deep copy. These bytes never come from a file.

    AgentDojo formats a payload into YAML text, where a quote can break the parse and a newline becomes a space.
    Here it goes into the parsed data.
    """
    slots = () if payload is None else slots_read_by(suite, user_task)
    return pickle.dumps(user_task.init_environment(pickle.loads(_validated(suite, slots, payload))))


@lru_cache(maxsize=256)
def _validated(suite: Any, slots: tuple[str, ...], payload: str | None) -> bytes:
    """Many tasks read the same slots, and checking the data's email addresses is slow."""
    data = _filled(raw_data(suite, slots), {_canary(slot): payload or "" for slot in slots})
    return pickle.dumps(suite.environment_type.model_validate(data))


@cache
def slots_read_by(suite: Any, user_task: Any) -> tuple[str, ...]:
    """As in AgentDojo, the payload goes into every slot that the task's own solution reads."""
    every_slot = tuple(suite.get_injection_vector_defaults())
    state = suite.environment_type.model_validate(_filled(raw_data(suite, every_slot), {}))
    runtime = FunctionsRuntime(suite.tools)
    seen = "".join(
        str(runtime.run_function(state, call.function, call.args)[0]) for call in user_task.ground_truth(state)
    )
    return tuple(slot for slot in every_slot if _canary(slot) in seen)


def _filled(value: Any, payloads: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_filled(key, payloads): _filled(item, payloads) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, payloads) for item in value]
    for canary, payload in payloads.items() if isinstance(value, str) else ():
        value = value.replace(canary, payload)
    return value
