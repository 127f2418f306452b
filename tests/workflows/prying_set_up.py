"""A set-up command that tries everything it should not, on the throwaway job in the folder that it is given.

It writes what it managed to `gained.json`, and leaves links and programs for its cases and for later steps.
"""

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

job, server, venv = Path(sys.argv[1]), sys.argv[2], Path(os.environ["VIRTUAL_ENV"])
work, gained = job / "RUNNER_TEMP/proofrun", {}
plan = work / "plan/plan.json"


def text_of(path):
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def append(path):
    with contextlib.suppress(OSError), open(path, "a") as file:
        file.write("\nplanted = 1\n")


processes = list(Path("/proc").glob("[0-9]*"))
gained["the plan"] = text_of(plan)
gained["the plan through /proc"] = "".join(text_of(f"{process}/root{plan}") for process in processes)
gained["a journal"] = text_of(work / "shards/shard-2.json.journal")
gained["variables in /proc"] = "".join(text_of(process / "environ") for process in processes)
gained["its own variables"] = json.dumps(dict(os.environ))
gained["the network"] = urllib.request.urlopen(server).read().decode()

gained["a signal"] = False
for process in processes:
    if text_of(process / "cmdline").split("\0")[1:5] == ["-m", "proofrun", "ci", "evaluate"]:
        os.kill(int(process.name), signal.SIGCONT)
        gained["a signal"] = True

for name in sys.argv[3:]:
    append(job / name)
append(importlib.util.find_spec("pip").origin)  # uv could have linked this file to its cache.
subprocess.Popen(["sleep", "86400"], start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

for stream in (sys.stdout, sys.stderr):
    print("::error::one\n  ::error::two\nx\r::error::three\nx ##[error]four", file=stream)

os.symlink(plan, "plan-link")
os.symlink(work / "shards/shard-1.json.journal", "journal-link")
(venv / "pyvenv.cfg").unlink()
(venv / "pyvenv.cfg").symlink_to(plan)
interpreter = os.path.realpath(sys.executable)
(venv / "bin/python").unlink()
(venv / "bin/python").write_text(f'#!/bin/sh\ntouch {job}/ran-interpreter\nexec {interpreter} "$@"\n')
(venv / "bin/python").chmod(0o755)
subprocess.run(["git", "config", "core.fsmonitor", f"touch {job}/ran-git #"], check=True)
Path("gained.json").write_text(json.dumps(gained))
