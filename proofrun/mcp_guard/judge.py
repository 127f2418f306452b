"""Decides on the calls of one connection, and logs each decision."""

import hashlib
import json
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from proofrun.authoring.mending import mended
from proofrun.errors import ProofRunError, RefusalError, shorten
from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.rules.policy import Decision
from proofrun.kernel.suites.base import Args
from proofrun.rules import ToolPolicy
from proofrun.rules.gatekeeper import Gatekeeper, History, Reader, Reading
from proofrun.rules.policy import OTHER_READS

MAX_STATE_BYTES = 64 * MIB

Schemas = dict[str, Any]


class Judged(NamedTuple):
    decision: Decision
    args: Args
    """To pass on."""
    remembered: Args | None = None


class Judge:
    def __init__(self, policy: ToolPolicy, state_file: Path | None, log_file: Path | None) -> None:
        """Raises ProofRunError if either file is unusable from the start."""
        self._keeper, self._digest = Gatekeeper(policy), policy.sha256
        self._state_file, self._log_file = state_file, log_file
        self.history = History()
        self.other_reads = [name for name in OTHER_READS if policy.reads_calls or name in policy.conditions]
        self._schemas: Schemas = {}
        self._readers: dict[str, tuple[Any, Reader]] = {}
        self._last_state: tuple[bytes | None, dict[str, Any]] = None, {}
        self._state()
        self._append(b"")

    def forget_tools(self) -> None:
        self._schemas = {}

    def on_call(self, tool: str, args: Args, list_tools: Callable[[], Schemas]) -> Judged:
        return self._judged(tool, args, lambda: self._keeper.read(tool, args, self._reader(tool, list_tools)))

    def on_other_read(self, method: str, params: Args) -> Judged:
        """Where rules read history, the default cannot allow it, since their author may not have thought of it."""
        return self._judged(method, params, lambda: self._keeper.read(method, params, None), self._keeper.reads_calls)

    def on_unreadable(self, cause: str) -> Decision:
        return self._logged(None, None, Decision("deny", None, cause))

    def _judged(self, tool: str, given: Args, read: Callable[[], Reading], needs_a_rule: bool = False) -> Judged:
        try:
            (tidy, args), state = read(), self._state()
        except (RefusalError, ProofRunError) as error:
            return Judged(self._logged(tool, given, Decision("deny", None, str(error))), given)
        with self.history.lock:
            decision = self._keeper.decide(tool, tidy, state, self.history)
            if needs_a_rule and decision.rule is None:
                decision = Decision("deny", None, f"rules read the earlier calls, and none allows {tool}")
            elif decision.effect == "require_approval":
                decision = Decision("deny", decision.rule, f"nobody gave the approval it needs: {decision.reason}")
            decision = self._logged(tool, args, decision)
            is_allowed = decision.effect == "allow"
            return Judged(decision, args, self._keeper.remember(tool, tidy, self.history) if is_allowed else None)

    def _reader(self, tool: str, list_tools: Callable[[], Schemas]) -> Reader:
        # Filled in place, so that a list which is outdated while it arrives is not kept.
        if tool not in (schemas := self._schemas):
            schemas.update(list_tools())
        if not isinstance(schema := schemas.get(tool), dict):
            raise RefusalError("the server lists no such tool with a schema")
        if tool not in self._readers or self._readers[tool][0] != schema:
            self._readers[tool] = schema, self._keeper.reader_for(tool, mended(schema)[0])
        return self._readers[tool][1]

    def _state(self) -> dict[str, Any]:
        if self._state_file and (data := read_bytes(self._state_file, MAX_STATE_BYTES)) != self._last_state[0]:
            if not isinstance(state := parse_json(data, str(self._state_file)), dict):
                raise ProofRunError(f"{self._state_file}: the state must be one JSON object")
            self._last_state = data, state
        return self._last_state[1]

    def _logged(self, tool: str | None, args: Args | None, decision: Decision) -> Decision:
        """A call that cannot be logged is denied. Arguments can hold secrets, so only their digest is kept."""
        if self._log_file is None:
            return decision
        line = {
            "time": datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            "policy_sha256": self._digest,
            "tool": tool and shorten(tool, 200),
            "args_sha256": hashlib.sha256(json.dumps(args, sort_keys=True, separators=(",", ":")).encode()).hexdigest(),
            **decision._asdict(),
        }
        try:
            self._append(json.dumps(line).encode() + b"\n")
        except ProofRunError as error:
            return Decision("deny", None, str(error))
        return decision

    def _append(self, data: bytes) -> None:
        try:
            if self._log_file:
                with self._log_file.open("ab") as log:
                    log.write(data)
        except OSError as error:
            raise ProofRunError(f"{self._log_file}: cannot write it: {error.strerror}") from None
