"""The files that take the agent's output and its conversations, so that neither reaches ProofRun's own."""

import contextlib
import json
import threading
from pathlib import Path
from typing import Any

from proofrun.kernel.formats.text import MIB
from proofrun.markup import visible
from proofrun.trials.redaction import Redactor

MAX_OUTPUT_A_CASE = 4 * MIB
_MAX_LOG_BYTES = 256 * MIB
_MAX_CONVERSATION_BYTES = 1024 * MIB


class AgentLog:
    def __init__(self, path: Path, redactor: Redactor, conversations: Path | None = None) -> None:
        self.path, self._conversations = path, conversations
        self._files = [path, *filter(None, [conversations])]
        self._redactor = redactor
        self._lock = threading.Lock()
        self._written = self._conversation_bytes = 0
        self._outside_cases = bytearray()

    def write(self, heading: str, output: bytes) -> None:
        """Takes a case's output whole, so that no key is split between two writes."""
        if not output or self._written > _MAX_LOG_BYTES:
            return
        text = visible(self._redactor.text(output.decode(errors="replace")).replace("\r\n", "\n").rstrip("\n"))
        # A log that cannot be written is no reason to lose a run.
        with self._lock, contextlib.suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            self._written += file.write(f"--- {heading} ---\n{text}\n")

    def keep_conversation(self, exchange: dict[str, Any]) -> None:
        if self._conversations is None or self._conversation_bytes > _MAX_CONVERSATION_BYTES:
            return
        line = json.dumps(self._redactor.value(exchange), default=str)
        with self._lock, contextlib.suppress(OSError), self._conversations.open("a", encoding="utf-8") as file:
            self._conversation_bytes += file.write(line + "\n")

    def discard_earlier(self) -> None:
        for file in self._files:
            file.unlink(missing_ok=True)

    def create(self) -> None:
        """Isolation can hide only a file that is already there."""
        for file in self._files:
            file.touch()

    def collect(self, output: bytes) -> None:
        if len(self._outside_cases) < MAX_OUTPUT_A_CASE:
            self._outside_cases += output

    def close(self) -> None:
        self.write("loading the agent", bytes(self._outside_cases))
        self._outside_cases.clear()
        for file in self._files:
            with contextlib.suppress(OSError):
                if file.stat().st_size == 0:
                    file.unlink()
