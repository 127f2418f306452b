"""Drives a Python agent, which lives in another process and reaches the environment only through calls."""

import json
import re
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from proofrun.agents import processes
from proofrun.agents.base import Driver, Session
from proofrun.agents.endings import Ending
from proofrun.agents.processes import DRAIN_SECONDS, Child, ForkServer, describe_exit, drain, in_background
from proofrun.agents.starter import WHAT_ISOLATION_WITHHOLDS, Starter
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES, Usage
from proofrun.kernel.formats.model import validate
from proofrun.text import shorten

WORKER = str(Path(__file__).with_name("worker.py"))
_MAX_MESSAGE_BYTES = MAX_BUNDLE_BYTES // 4


class PythonDriver(Driver):
    def __init__(self, spec: str, python: str | None, starter: Starter, *, fresh_processes: bool) -> None:
        self._spec, self._python, self._starter = spec, python or sys.executable, starter
        self._may_fork = processes.CAN_FORK and self._starter.allows_forks and not fresh_processes
        self._forks: ForkServer | None = None

    def start(self) -> None:
        if self._may_fork:
            self._forks = ForkServer(self._python, self._spec, self._starter.log, self._starter.surroundings)
            greeting = self._forks.greeting()
            if greeting["op"] == "unforkable":
                self.note = f"each case imports the agent afresh, because {greeting['text']}"
                self._forks.close()
                self._forks = None
        if self._forks is None:
            self._starter.open()
            with self._process_for(None) as child:
                greeting = self._try_loading(child)
        if greeting["op"] != "ready":
            lacks_library = greeting["text"].startswith("ModuleNotFoundError") and self._python == sys.executable
            hint = "; to run it in your own environment, name that with --python" if lacks_library else ""
            if self._starter.is_isolated:
                hint = f". {WHAT_ISOLATION_WITHHOLDS}"
            raise ProofRunError(f"the agent {self._spec} will not load: {greeting['text']}{hint}")
        self.fingerprint = greeting["text"]

    def _process_for(self, session: Session | None) -> AbstractContextManager[Child]:
        if self._forks:
            return nullcontext(self._forks.launch([], {}))
        return self._starter.running([self._python, "-u", WORKER, self._spec], session)

    def _try_loading(self, child: Child) -> dict[str, str]:
        output = drain(child.stderr, self._starter.log)
        watchdog = threading.Timer(processes.LOAD_TIMEOUT_SECONDS, child.kill)
        watchdog.start()
        try:
            with child.stdout:
                line = child.stdout.readline(_MAX_MESSAGE_BYTES)
        finally:
            watchdog.cancel()
            child.kill()
            child.close_stdin()
            output.join(DRAIN_SECONDS)
        try:
            greeting = json.loads(line)
            if greeting["op"] != "ready" or re.fullmatch("[0-9a-f]{64}", greeting["text"]):
                return {"op": str(greeting["op"]), "text": shorten(str(greeting["text"]), 4000)}
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        return {"op": "exit", "text": self._starter.excess_in_loading or describe_exit(child.wait())}

    def run(self, session: Session) -> None:
        with self._process_for(session) as child:
            conversation = in_background(session.owning_faults, self._converse, child, session)
            threads = [drain(child.stderr, session.log), conversation]
            session.wait()
            child.kill()
        for thread in threads:
            thread.join(DRAIN_SECONDS)

    def _converse(self, child: Child, session: Session) -> None:
        child.write(json.dumps({"task": session.task, "specs": session.specs}).encode() + b"\n")
        with child.stdout:
            while not session.ended:
                line = child.stdout.readline(_MAX_MESSAGE_BYTES)
                if len(line) == _MAX_MESSAGE_BYTES:
                    session.end(Ending.LIMIT, f"the agent sent a message of over {_MAX_MESSAGE_BYTES:,} bytes")
                elif not line.endswith(b"\n"):
                    status = child.wait()
                    ending = Ending.MACHINE if status is None else Ending.EXIT
                    session.end(ending, f"{describe_exit(status)} before it answered")
                else:
                    try:
                        self._handle(json.loads(line), child, session)
                    except ProofRunError as error:
                        session.end(Ending.CRASH, str(error))
                    except (ValueError, KeyError, TypeError, RecursionError):
                        session.end(Ending.CRASH, "the agent wrote to the engine's channel")
        child.kill()
        child.close_stdin()

    def _handle(self, message: dict[str, Any], child: Child, session: Session) -> None:
        operation = message["op"]
        if operation == "call":
            invalid = str(message["invalid"]) if "invalid" in message else None
            result = session.call(message["tool"], message.get("args"), invalid)
            if not session.ended:
                child.write(json.dumps(result).encode() + b"\n")
        elif operation == "usage":
            session.report_usage(validate(Usage, message["usage"], "tools.report_usage"))
        elif operation == "answer":
            session.finish(None if message["text"] is None else str(message["text"]))
        elif operation in ("crash", "exit"):
            session.end(Ending.CRASH if operation == "crash" else Ending.EXIT, str(message["text"]))
        elif operation == "unavailable":
            session.end(Ending.DECLARED_OUTAGE, str(message["text"]))
        elif operation != "ready" or message["text"] != self.fingerprint:
            # An isolated agent writes this message itself, and must have no way to stop the run.
            ending = Ending.CRASH if self._starter.is_isolated else Ending.MACHINE
            session.end(ending, f"the agent {self._spec} changed, or stopped loading, during the run")

    def close(self) -> None:
        if self._forks:
            self._forks.close()
        self._starter.close()
