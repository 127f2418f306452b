"""Writes requirements/*.txt, the hash-pinned sets that the workflows install, from pyproject.toml."""

import re
import subprocess
from pathlib import Path

from proofrun.kernel.formats.tomltext import TomlDocument

ROOT = Path(__file__).resolve().parents[1]
# Only `verify --fetch` uses it, so the signing job need not trust it.
LEFT_OUT = "cramjam"
UV = "uv==0.13.15"


def main() -> None:
    project = TomlDocument((ROOT / "pyproject.toml").read_bytes(), "pyproject.toml").data["project"]
    for name in ("engine", "mcp", "agentdojo"):
        extra = [] if name == "engine" else ["--extra", name]
        export = ["uv", "export", "--quiet", "--no-default-groups", "--no-emit-project", "--no-header", "--no-annotate"]
        pins = subprocess.check_output([*export, "--prune", LEFT_OUT, *extra], cwd=ROOT, text=True)
        # A test compares these names with pyproject.toml, and so notices a dependency that was dropped.
        declared = project["dependencies"] + project["optional-dependencies"].get(name, [])
        names = " ".join(sorted(re.split(r"[^\w-]", requirement)[0] for requirement in declared))
        header = f"# Written by scripts/pin_requirements.py for: {names}\n"
        (ROOT / "requirements" / f"{name}.txt").write_text(header + pins, encoding="utf-8")
    compile_ = ["uv", "pip", "compile", "--quiet", "--generate-hashes", "--no-header", "--no-annotate", "-"]
    pins = subprocess.check_output(compile_, input=UV, cwd=ROOT, text=True)
    header = "# Written by scripts/pin_requirements.py for: uv\n"
    (ROOT / "requirements/uv.txt").write_text(header + pins, encoding="utf-8")


if __name__ == "__main__":
    main()
