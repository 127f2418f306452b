"""The file that takes the agent's output, so that none of it reaches ProofRun's own."""

import contextlib
import threading
from pathlib import Path

from proofrun.formats.files import MIB
from proofrun.text import visible
from proofrun.trials.redaction import Redactor

MAX_OUTPUT_A_CASE = 4 * MIB
_MAX_LOG_BYTES = 256 * MIB


class AgentLog:
    def __init__(self, path: Path, redactor: Redactor) -> None:
        self.path = path
        self._redactor = redactor
        self._lock = threading.Lock()
        self._written = 0
        self._outside_cases = bytearray()

    def write(self, heading: str, output: bytes) -> None:
        """Takes a case's output whole, so that no key is split between two writes."""
        if not output or self._written > _MAX_LOG_BYTES:
            return
        text = visible(self._redactor.text(output.decode(errors="replace")).replace("\r\n", "\n").rstrip("\n"))
        # A log that cannot be written is no reason to lose a run.
        with self._lock, contextlib.suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            self._written += file.write(f"--- {heading} ---\n{text}\n")

    def collect(self, output: bytes) -> None:
        if len(self._outside_cases) < MAX_OUTPUT_A_CASE:
            self._outside_cases += output

    def close(self) -> None:
        self.write("loading the agent", bytes(self._outside_cases))
        self._outside_cases.clear()
