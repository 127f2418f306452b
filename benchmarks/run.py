"""Benchmarks ProofRun beside other tools and its own releases, and prints a Markdown table.

It needs Linux with `unshare` and `ip`, and uv and gh on PATH. Installing uses the network; measuring has none.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEER = "dspy-security-bench==0.19.0"
INSPECT = "inspect-ai==0.3.298", "openai==3.76.1"
FIRST_RELEASE = "8c84de4630912b20ca3c5b50c9c4f1d74b83089f"
SECOND_RELEASE = "8f88b5af1a9f37c5f9b79db1a73ede72cd588d8c"


def install(environment: Path, *requirement: str) -> tuple[int, float]:
    """The number of packages, and the megabytes that they take without bytecode."""
    if not environment.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", environment, *requirement], check=True
    )
    files = [path for path in (environment / "lib").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return sum(path.name == "METADATA" for path in files), sum(path.stat().st_size for path in files) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-agents", type=Path, default=HERE / "peer_agents.py", help="other agents for the peer")
    parser.add_argument("--agentdojo-share", default="1", help="of agentdojo/workspace to run, such as 0.2")
    parser.add_argument("--work", type=Path, help="a directory to keep the environments and bundles in between runs")
    parser.add_argument("sections", nargs="*", help="those of SECTIONS in measure.py; by default, all")
    arguments = parser.parse_args()
    work = (arguments.work or Path(tempfile.mkdtemp(prefix="proofrun-benchmark-"))).resolve()
    shutil.rmtree(work / "scratch", ignore_errors=True)
    (work / "scratch").mkdir(parents=True)
    ours = install(work / "ours", "--reinstall-package", "proofrun-eval", str(HERE.parent))
    theirs = install(work / "peer", PEER)
    if not arguments.sections or "waiting" in arguments.sections:
        install(work / "inspect", *INSPECT)
    if not arguments.sections or "drawn" in arguments.sections:
        install(work / "release2", f"proofrun-eval @ git+{HERE.parent.as_uri()}@{SECOND_RELEASE}")
    if not arguments.sections or any(name.startswith("agentdojo") for name in arguments.sections):
        install(work / "dojo", "--reinstall-package", "proofrun-eval", f"{HERE.parent}[agentdojo]")
        install(work / "release", f"proofrun-eval[agentdojo] @ git+{HERE.parent.as_uri()}@{FIRST_RELEASE}")
    shutil.copyfile(arguments.peer_agents, work / "peer_agents.py")
    shutil.copyfile(HERE / "bench_agents.py", work / "bench_agents.py")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | ProofRun | Other tool | Ratio |\n|---|---|---|---|")
    print(f"| Install: packages | {ours[0]} | {theirs[0]} | {ours[0] / theirs[0]:.2f} |")
    print(f"| Install: size | {ours[1]:.0f} MB | {theirs[1]:.0f} MB | {ours[1] / theirs[1]:.2f} |", flush=True)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(work),
        "PYTHONPATH": str(work),
        "AGENTDOJO_SHARE": arguments.agentdojo_share,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    offline = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    measure = [str(work / "ours/bin/python"), str(HERE / "measure.py"), *arguments.sections]
    sys.exit(subprocess.run([*offline, *measure], cwd=work, env=environment, check=False).returncode)


if __name__ == "__main__":
    main()
