"""Drives an agent in any language: the task on its stdin, the tools over MCP, the answer on its stdout."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from proofrun.agents.base import Driver, Session
from proofrun.agents.endings import Ending
from proofrun.agents.offer import Offer
from proofrun.agents.processes import DRAIN_SECONDS, Child, describe_exit, drain, in_background, split_command
from proofrun.agents.starter import Starter
from proofrun.agents.surroundings import Surroundings
from proofrun.errors import ProofRunError, UnsupportedError

UNAVAILABLE_STATUS = 75  # EX_TEMPFAIL
_TAIL_BYTES = 1 << 16


class CommandDriver(Driver):
    def __init__(self, command: str, surroundings: Surroundings, starter: Starter, offer: Offer) -> None:
        self._argv, self._offer = split_command(command, "--command"), offer
        self._surroundings, self._starter = surroundings, starter
        self._cleanup = contextlib.ExitStack()

    def start(self) -> None:
        program = self._surroundings.which(self._argv[0]) if self._argv else None
        if program is None:
            raise ProofRunError(f"--command: no program {' '.join(self._argv[:1])} was found; no shell is involved")
        try:
            from proofrun.agents.tool_server import ToolServer, ToolService
        except ImportError:
            raise UnsupportedError("--command needs the mcp extra; from a clone: uv tool install '.[mcp]'") from None
        files = (Path(path).read_bytes() for path in map(self._surroundings.path, self._argv) if os.path.isfile(path))
        self.fingerprint = hashlib.sha256(b"".join(hashlib.sha256(file).digest() for file in files)).hexdigest()
        self._argv[0] = program
        self._cleanup.enter_context(contextlib.closing(self._starter)).open()
        self._tools = ToolService(self._cleanup.enter_context(contextlib.closing(ToolServer(self._offer))))

    def run(self, session: Session) -> None:
        with self._starter.running(self._argv, session, self._tools) as child:
            watcher = in_background(session.owning_faults, self._watch, child, session)
            session.wait()
        watcher.join(2 * DRAIN_SECONDS)

    def close(self) -> None:
        self._cleanup.close()

    def _watch(self, child: Child, session: Session) -> None:
        answer, complaints = bytearray(), bytearray()

        def kept_in(kept: bytearray) -> Callable[[bytes], None]:
            def keep(output: bytes) -> None:
                session.log(output)
                if not session.ended:
                    kept.extend(output)

            return keep

        readers = [drain(child.stdout, kept_in(answer)), drain(child.stderr, kept_in(complaints))]
        child.write(json.dumps(session.task).encode() + b"\n")
        child.close_stdin()
        status = child.wait()
        child.kill()
        for reader in readers:
            reader.join(DRAIN_SECONDS)
        last_words = " ".join(complaints[-_TAIL_BYTES:].decode(errors="replace").strip().splitlines()[-5:])
        if status == 0:
            session.finish(answer.decode(errors="replace").strip() or None)
        elif status == UNAVAILABLE_STATUS:
            session.end(Ending.DECLARED_OUTAGE, last_words)
        elif status is None:
            session.end(Ending.MACHINE, describe_exit(status))
        else:
            session.end(Ending.EXIT, f"{describe_exit(status)}: {last_words}".removesuffix(": "))
