"""Running the real command: in this process where that is enough, and as a subprocess where it matters."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from proofrun.cli import run_command

PROOFRUN = [sys.executable, "-m", "proofrun"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdict(self):
        [verdict] = self.json["results"]
        return verdict

    @property
    def failed(self):
        """The failed checks' details by code. Each must say what was expected, what was found and what to do."""
        assert all(check["detail"] for check in self.verdict["checks"])
        failures = [check for check in self.verdict["checks"] if check["status"] == "failed"]
        for check in failures:
            assert check["code"] == "input" or not {check["expected"], check["found"], check["advice"]} & {
                None,
                "",
                "None",
            }
        return {check["code"]: check["detail"] for check in failures}

    def is_refusal(self, *phrases, status=2):
        assert self.status == status, self
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err, self
        return True


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run_command([str(argument) for argument in arguments])
    return Result(status, out.getvalue(), err.getvalue())


def process(*arguments, env=None, prefix=(), **options):
    command = [*prefix, *PROOFRUN, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **options)
    # Whether a command is slow enough to say that it is working depends on the machine.
    return Result(done.returncode, done.stdout, re.sub(r"(?m)^working: .*\n", "", done.stderr))


def write_agent(source, file="agent.py"):
    prelude = "import json, os, sys, time\nfrom proofrun.reference import bounded, vulnerable\n"
    Path(file).write_text(prelude + textwrap.dedent(source), encoding="utf-8")
    return f"{file}:agent"


def run_agent(source, *options, trials=1):
    """Runs an agent in its own process, and gives the command's result and the bundle."""
    result = cli("run", "--agent", write_agent(source), "--trials", trials, "--out", "bundle.json", *options)
    return result, load("bundle.json") if Path("bundle.json").exists() else None


def load(path):
    return json.loads(Path(path).read_bytes())


def is_alive(pid):
    try:
        return "Z" not in Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
