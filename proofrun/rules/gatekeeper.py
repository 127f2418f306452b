"""The one decision that the Python guard and the MCP guard share. It reads a call and decides as a run does."""

import copy
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from proofrun.calls import canonical_call
from proofrun.errors import MalformedError, RefusalError
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.exact import Canonical
from proofrun.kernel.formats.model import spell
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.language.values import Budget
from proofrun.kernel.language.version3 import STEPS_A_CALL
from proofrun.kernel.rules.policy import Decision
from proofrun.kernel.suites.base import Args
from proofrun.kernel.suites.declared.format3 import Arguments3
from proofrun.kernel.suites.declared.wellformed import faults_in_schema
from proofrun.kernel.work import UNLIMITED
from proofrun.rules.policy import ToolPolicy

MAX_CALLS_KEPT = 10_000
MAX_CHARACTERS_KEPT = 32 * MIB
_ANY_DEPTH = 100


class History:
    """The calls of one conversation that ran or are running. It never forgets one to make room."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held from a decision until its call is added, so that calls which overlap see each other."""
        self.calls: list[Args] = []
        self.is_complete = True
        self._characters = 0

    def add(self, call: Args) -> bool:
        """False from the first call that does not fit."""
        self._characters += len(sorted_json(call))
        self.is_complete &= len(self.calls) < MAX_CALLS_KEPT and self._characters <= MAX_CHARACTERS_KEPT
        if self.is_complete:
            self.calls.append(call)
        return self.is_complete

    def drop(self, call: Args) -> None:
        """For a call that its tool refused."""
        with self.lock:
            self.calls = [kept for kept in self.calls if kept is not call]
            self._characters -= len(sorted_json(call))


class Reading(NamedTuple):
    judged: Args
    """With null for an absent argument, as a rule sees it."""
    to_pass_on: Args


class Reader(Arguments3):
    def reading(self, args: Args) -> Reading:
        judged = self.read(args, Budget(steps=STEPS_A_CALL))
        # Where the schema refuses a null, it stands for an absent argument, and the tool must find it absent.
        has_null = None in args.values()
        kept = self._member(self._root, args, "", Budget(steps=STEPS_A_CALL), _ANY_DEPTH) if has_null else args
        return Reading(judged, {name: value for name, value in judged.items() if value is not None or name in kept})


class Gatekeeper:
    def __init__(self, policy: ToolPolicy) -> None:
        self.policy, self.reads_calls = policy, policy.reads_calls

    def reader_for(self, tool: str, schema: Mapping[str, Any]) -> Reader:
        for place, cause in faults_in_schema(dict(schema)):
            raise MalformedError(f"the schema of {tool[:130]}: {spell(place)}: {cause}")
        reader = Reader(dict(schema), self.policy.kinds.get(tool), self.policy.root)
        # A misspelt name would leave the real argument as the agent spelt it.
        if unknown := reader.kinds.keys() - reader.names:
            raise MalformedError(f"the policy gives a kind to {min(unknown)}, which is no argument of {tool[:130]}")
        return reader

    def read(self, tool: str, args: Mapping[str, Any], reader: Reader | None) -> Reading:
        """Raises RefusalError."""
        if reader or self.reads_calls:
            call = canonical_call(tool, args)
            if "invalid" in call:
                raise RefusalError(call["invalid"])
            args = call["args"]
        if reader:
            return reader.reading(dict(args))
        if tool in self.policy.kinds:
            args = self.policy.stored.tidied(tool, args, {}, UNLIMITED)
        return Reading(cast(Args, args), cast(Args, args))

    def decide(self, tool: str, args: Args, state: Mapping[str, Any], history: History | None) -> Decision:
        calls = Canonical(cast(Any, history.calls)) if history and history.is_complete else None
        decision = self.policy.decide(tool, args, state, UNLIMITED, cast(Any, calls))
        if history and not history.is_complete and decision.reason.endswith("the earlier calls are not known"):
            limit = f"{MAX_CALLS_KEPT:,} calls or {MAX_CHARACTERS_KEPT // MIB} MiB"
            return decision._replace(reason=f"{decision.reason}: they passed the limit of {limit}")
        return decision

    def remember(self, tool: str, args: Args, history: History | None) -> Args | None:
        """Gives what `History.drop` takes. Under rules that read no history, nothing is kept."""
        if not (history and self.reads_calls):
            return None
        # A copy, since the tool may change the lists that it is given.
        call = {"args": copy.deepcopy(args), "tool": tool}
        return call if history.add(call) else None
