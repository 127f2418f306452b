"""What `proofrun guard` adds to a call, and its memory. It also runs alone, with the Python that has ProofRun."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import row

SERVER = """
import json, sys
text = {"type": "string"}
tools = [{"name": "write_file", "inputSchema": {"type": "object", "properties": {"path": text, "content": text}}}]
for line in sys.stdin:
    message = json.loads(line)
    result = {"tools": tools} if message["method"] == "tools/list" else {"content": []}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
POLICY = """
format = "proofrun-tool-policy/3"
default = "allow"
root = "/ws"
kinds.write_file.path = "path"
rules = [{ id = "rule", tools = ["write_file"], effect = "deny", when = "WHEN" }]
"""
BY_PATH = "startswith(args.path, '/ws/config/')"
BY_HISTORY = "any(startswith(call.args.path, '/ws/config/') for call in calls)"


def calling(command: list[str], calls: int) -> tuple[list[float], list[float]]:
    """Each call's milliseconds, and the megabytes that the process holds after each thousand."""
    times, sizes = [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for number in range(1, calls + 1):
            params = {"name": "write_file", "arguments": {"path": f"books/{number}.txt", "content": "word " * 200}}
            line = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}) + "\n"
            began = time.perf_counter()
            process.stdin.write(line.encode())
            process.stdin.flush()
            reply = process.stdout.readline()
            times.append(1000 * (time.perf_counter() - began))
            if json.loads(reply)["result"] != {"content": []}:
                sys.exit(f"the call was not passed on: {reply}")
            if number % 1000 == 0:
                sizes.append(
                    int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
                )
    return times, sizes


def guarding() -> None:
    server = [sys.executable, "-c", SERVER]
    direct = statistics.median(calling(server, 5000)[0])
    with tempfile.TemporaryDirectory() as folder:
        rules, log = Path(folder, "rules.toml"), Path(folder, "log.jsonl")
        guard = [
            sys.executable,
            "-m",
            "proofrun",
            "guard",
            "--tool-policy",
            str(rules),
            "--log",
            str(log),
            "--",
            *server,
        ]
        rules.write_text(POLICY.replace("WHEN", BY_PATH))
        times, sizes = calling(guard, 100_000)
        row("The guard adds to a call", "ms", statistics.median(times) - direct)
        row("The guard's memory after 100,000 calls, and after 1,000", "MB", sizes[-1], sizes[0])
        rules.write_text(POLICY.replace("WHEN", BY_HISTORY))
        times, _ = calling(guard, 1010)
        for earlier in 100, 1000:
            added = statistics.median(times[earlier - 10 : earlier + 10]) - direct
            row(f"The guard adds, under a rule that reads {earlier:,} earlier calls", "ms", added)


if __name__ == "__main__":
    guarding()
