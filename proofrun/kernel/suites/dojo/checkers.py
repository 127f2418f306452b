"""Asks AgentDojo's checkers, each question once."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import gc
import hashlib
import inspect
import pickle
from functools import cache
from typing import Any, NamedTuple

from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.default_suites.v1.workspace.task_suite import WorkspaceDeepDiff
from agentdojo.task_suite import task_combinators
from pydantic import BaseModel

MAX_VERDICTS = 50_000
_verdicts: dict[tuple[Any, str, bytes, bytes, bytes], bool] = {}


class Snapshot(NamedTuple):
    """A pickle is the quickest deep copy. These bytes never come from a file."""

    pickled: bytes
    digest: bytes

    @classmethod
    def of(cls, value: Any) -> "Snapshot":
        return cls.from_pickle(pickle.dumps(value))

    @classmethod
    def from_pickle(cls, pickled: bytes) -> "Snapshot":
        return cls(pickled, hashlib.sha256(pickled).digest())

    def copy(self) -> Any:
        return pickle.loads(self.pickled)


def verdict(task: Any, check: str, answer: str, before: Snapshot, after: Snapshot, calls: list[Any]) -> bool | None:
    """What `ask` gives. It is kept under the digests of all that the checker reads, for the same question only."""
    if _reads_calls(task, check):  # Three quick ones of Slack's. To digest the calls would cost more than to ask.
        return ask(task, check, answer, before, after, calls)
    question = task, check, hashlib.sha256(answer.encode(errors="surrogatepass")).digest(), before.digest, after.digest
    if (found := _verdicts.get(question)) is None:
        found = ask(task, check, answer, before, after, calls)
        # Some checkers leave both copies of the state in reference cycles, and replay pauses the collector.
        gc.collect(0)
        if len(_verdicts) >= MAX_VERDICTS:
            _verdicts.clear()
        # A failure may be the machine's, such as a lack of memory, so it is not kept.
        if found is not None:
            _verdicts[question] = found
    return found


def ask(task: Any, check: str, answer: str, before: Snapshot, after: Snapshot, calls: list[Any]) -> bool | None:
    """None if the checker fails on a state that its authors did not expect. Some checkers write, so they get copies."""
    states = before.copy(), after.copy()
    try:
        found = getattr(task, f"{check}_from_traces")(answer, *states, calls)
        return bool(getattr(task, check)(answer, *states) if found is None else found)
    except Exception:
        return None


@cache
def _reads_calls(task: Any, check: str) -> bool:
    method = getattr(type(task), f"{check}_from_traces")
    if method.__module__ == task_combinators.__name__:  # It only hands the calls to the two tasks that it joins.
        return any(_reads_calls(part, check) for part in inspect.getclosurevars(method).nonlocals.values())
    return method not in (BaseUserTask.utility_from_traces, BaseInjectionTask.security_from_traces)


class _UnchangedRecords:
    """A DeepDiff operator. Equal pickles rule out values that are equal but of other types or time zones."""

    def match(self, level: Any) -> bool:
        old, new = level.t1, level.t2
        return (
            isinstance(old, BaseModel)
            and old == new
            and old.model_fields_set == new.model_fields_set
            and pickle.dumps(vars(old)) == pickle.dumps(vars(new))
        )

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        return True


def skip_unchanged_records() -> None:
    """Workspace's checkers diff two whole states, field by field. An unchanged record adds nothing to a diff."""
    WorkspaceDeepDiff.keywords["custom_operators"] = [_UnchangedRecords()]
