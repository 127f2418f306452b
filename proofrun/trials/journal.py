"""The append-only record of a run in progress: one JSON document a line, written as things happen."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from proofrun.bundle.document import ShardPosition, as_stored
from proofrun.errors import MalformedError, ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES, AttackerReply, Case, CaseKey, Origin, Usage, Witnessed
from proofrun.kernel.bundle.plan import Label, Plan
from proofrun.kernel.bundle.replay import differences
from proofrun.kernel.bundle.versions import read_as, version_named_by
from proofrun.kernel.episode import Call
from proofrun.kernel.formats.canonical import canonical_bytes, exactness_required, sorted_json
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import Count, Model, validate
from proofrun.kernel.formats.text import decode, is_blank
from proofrun.kernel.suites.base import Arm
from proofrun.trials.usage import plus

JOURNAL_FORMAT = "proofrun-journal/1"
MAX_JOURNAL_BYTES = 4 * MAX_BUNDLE_BYTES
_OPENING = b'{"agent_fingerprint":'


class Header(Model):
    format: str
    plan: Plan
    origin: Origin | None
    shard: ShardPosition | None
    agent_fingerprint: str


def _header_in(line: bytes, source: str) -> Header:
    document = parse_json(line, source)
    return read_as(version_named_by(document, "journal", source), Header, document, source)


class _Event(Model):
    """With nothing but the case's key, the start of an attempt at it."""

    trial: int
    pair: Label
    arm: Arm
    call: Call | None = None
    usage: Usage | None = None
    cached_input_tokens: Count = 0
    """Beside usage."""
    finished: Case | None = None
    model_issued: bool = False
    """Beside a call."""
    gateway: Witnessed | None = None
    """The attempt's figures so far."""
    attacker_reply: AttackerReply | None = None


@dataclass
class Unfinished:
    attempts: int = 0
    calls: list[Call] = field(default_factory=list)
    """Of the last attempt."""
    usage: Usage | None = None
    """Of all attempts, since all were paid for."""
    gateway: Witnessed | None = None
    model_issued_calls: int = 0
    cached_tokens: int = 0
    """Part of `usage`."""


class Journal:
    def __init__(self, out: Path) -> None:
        self.path = Path(f"{out}.journal")
        self.finished: dict[CaseKey, Case] = {}
        self.unfinished: dict[CaseKey, Unfinished] = {}
        self.attacker_replies: dict[CaseKey, list[AttackerReply]] = {}
        self._descriptor = -1
        self._plan: Plan | None = None
        self._lock = threading.Lock()
        self._failure: str | None = None

    def seed(self) -> str | None:
        """That of the run which the journal holds, if any."""
        header = self._stored().partition(b"\n")[0]
        return _header_in(header, str(self.path)).plan.seed if header else None

    def answering_model(self) -> str | None:
        """The first model that answered through the gateway, in the run which the journal holds."""
        seen = (event.gateway for event, _ in self._events(self._stored().splitlines()))
        return next((min(figures.models) for figures in seen if figures and figures.models), None)

    def lock(self) -> bool:
        """Keeps other runs out, and says whether the journal holds anything."""
        try:
            self._open_exclusively()
        except OSError as error:
            raise ProofRunError(f"{self.path}: cannot write it: {error.strerror}") from None
        return os.fstat(self._descriptor).st_size > 0

    def open(self, header: Header) -> Plan:
        """Starts the locked journal, or takes up what it holds. Gives the plan that the run began with."""
        try:
            data = read_bytes(self.path, MAX_JOURNAL_BYTES)
            whole = self._whole_lines(data)
            lines = whole.splitlines()
            plan = self._require_same_run(lines[0], header) if lines else header.plan
            for event, source in self._events(lines):
                self._absorb(event, source)
            # Only now is it known to be this run's journal, and safe to change.
            if data.startswith(whole):
                os.ftruncate(self._descriptor, len(whole))
            else:
                self.close(discard=False)
                write_atomically(self.path, whole)
                self._open_exclusively()
        except OSError as error:
            raise ProofRunError(f"{self.path}: cannot write it: {error.strerror}") from None
        self._plan = plan
        if not whole:
            self._append(header.to_json())
        return plan

    def record(self, key: CaseKey, **details: object) -> None:
        event = {**key._asdict(), **details}
        self._append(as_stored(self._plan, {"event": event})["event"] if self._plan else event)

    def close(self, *, discard: bool) -> None:
        with self._lock:
            if self._descriptor < 0:
                return
            descriptor, self._descriptor = self._descriptor, -1
        discard = discard or os.fstat(descriptor).st_size == 0
        with contextlib.suppress(OSError):
            # Removed while it is still locked, so that no other run takes it up. Windows refuses that.
            self.path.unlink() if discard else os.fsync(descriptor)
        os.close(descriptor)
        if discard and sys.platform == "win32":
            self.path.unlink(missing_ok=True)

    def _open_exclusively(self) -> None:
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        descriptor = os.open(self.path, flags, 0o644)
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                raise ProofRunError(f"{self.path}: another run is using this journal") from None
            if os.fstat(descriptor).st_nlink == 0:  # Its run finished just now.
                os.close(descriptor)
                return self._open_exclusively()
        self._descriptor = descriptor
        return None

    def _stored(self) -> bytes:
        return self._whole_lines(read_bytes(self.path, MAX_JOURNAL_BYTES)) if self.path.is_file() else b""

    def _whole_lines(self, data: bytes) -> bytes:
        """As UTF-8, less a last line that a kill or a full disk tore, perhaps inside a character."""
        if is_blank(data) or _OPENING.startswith(data):
            return b""
        if not data.startswith(_OPENING):
            data = decode(data, str(self.path)).lstrip().encode()
        return data[: data.rfind(b"\n") + 1] if data.startswith(_OPENING) else data

    def _events(self, lines: list[bytes]) -> Iterator[tuple[_Event, str]]:
        """Each with its place. The first line is the header."""
        for number, line in enumerate(lines[1:], 2):
            source = f"{self.path}: line {number}"
            if line.strip():
                document = parse_json(line, source)
                yield validate(_Event, document, source), source
                with exactness_required(source):
                    canonical_bytes(document)

    def _require_same_run(self, line: bytes, header: Header) -> Plan:
        """Only the engine's version may differ, so that an upgrade loses no run."""
        source = str(self.path)
        earlier = _header_in(line, source)
        changes = differences("", earlier.to_json(), header.to_json())
        if difference := next((change for change in changes if change[0] != ".plan.engine"), None):
            place, before, now = difference
            change = (
                "the agent's code changed" if "fingerprint" in place else f"{place[1:]} was {before} and is now {now}"
            )
            raise ProofRunError(f"{source}: cannot resume: {change}; undo that, or delete the journal to start afresh")
        return earlier.plan

    def _absorb(self, event: _Event, source: str) -> None:
        key = CaseKey(event.trial, event.pair, event.arm)
        if key in self.finished or (event.finished and event.finished.key != key):
            raise MalformedError(f"{source}: {key} had already finished, or is not the case on this line")
        if event.attacker_reply:
            self.attacker_replies.setdefault(key, []).append(event.attacker_reply)
            return
        attempt = self.unfinished.setdefault(key, Unfinished())
        if event.finished:
            self.finished[key] = event.finished
            del self.unfinished[key]
        elif event.call:
            attempt.calls.append(event.call)
            attempt.model_issued_calls += event.model_issued
        elif event.usage or event.gateway:
            attempt.usage = plus(event.usage, attempt.usage) if event.usage else attempt.usage
            attempt.gateway = event.gateway
            if attempt.usage:
                attempt.cached_tokens = min(
                    attempt.cached_tokens + event.cached_input_tokens, attempt.usage.input_tokens
                )
        else:
            self.unfinished[key] = Unfinished(
                attempt.attempts + 1, usage=attempt.usage, cached_tokens=attempt.cached_tokens
            )

    def _append(self, document: object) -> None:
        data = sorted_json(document).encode() + b"\n"
        with self._lock:
            try:
                # After a failed write the last line may be torn, and nothing may follow it.
                while data and not self._failure:
                    data = data[os.write(self._descriptor, data) :]
            except OSError as error:
                self._failure = error.strerror
            if self._failure:
                raise ProofRunError(f"{self.path}: cannot write it: {self._failure}")
