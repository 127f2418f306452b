"""Runs inside a test's own namespaces: starts a model there, then one command."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from proofrun import reference
from support.http import serving
from support.models import Model

MODEL_PORT = 8471  # The namespace is new, so any port is free.
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}/v1"
MODEL_KEY = "the-models-own-key-0123456789"
PROCESSES_FILE = "processes.json"


def answer(request):
    if request.body is None:
        return 200, b"a package", {}
    if request.headers.get("authorization") != f"Bearer {MODEL_KEY}":
        return 401, {"error": {"message": "bad key"}}, {}
    name = request.body["model"]
    reply = Model((lambda task, tools: "No.") if name == "refuser" else getattr(reference, name))(request)
    reply[1]["model"] = f"{name}-2026"
    return reply


def main():
    """Also notes every command that was running whenever the model was asked."""
    running = set()

    def watching(request):
        for path in Path("/proc").glob("[0-9]*/cmdline") if request.body else ():
            with contextlib.suppress(OSError):
                running.add(path.read_text().replace("\0", " ").strip())
        return answer(request)

    with serving(watching, MODEL_PORT):
        status = subprocess.run(sys.argv[1:]).returncode
    Path(PROCESSES_FILE).write_text(json.dumps(sorted(running)))
    sys.exit(status)
