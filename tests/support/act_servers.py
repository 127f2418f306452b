"""Runs inside act's network namespace: starts the sandbox and a model there, then act."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from proofrun.sandbox import Job, Sandbox
from support.http import serving
from support.step_servers import MODEL_PORT, answer

if __name__ == "__main__":
    root = Path(os.environ["HARNESS"])
    with Sandbox(root) as sandbox, serving(answer, MODEL_PORT):
        variables = sandbox.variables_for(Job(**json.loads(sys.argv[1])))
        exports = (
            f"export {name}={shlex.quote(value)}\n" for name, value in variables.items() if name.startswith("ACTIONS_")
        )
        (root / "oidc.env").write_text("".join(exports))
        status = subprocess.run(sys.argv[2:]).returncode
        (root / "tokens").write_text(str(sandbox.tokens_issued))
    sys.exit(status)
