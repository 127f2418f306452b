"""Every kind of file that ProofRun reads: a good sample, and a command that reads it."""

from dataclasses import dataclass
from pathlib import Path

from support import needs

GOLDEN = needs.ROOT / "tests/golden"
ROOT = ["--trusted-root", str(GOLDEN / "trusted-root.json")]
GOLDEN2 = GOLDEN / "version2"
ROOT2 = ["--trusted-root", str(GOLDEN2 / "trusted-root.json")]
SIGNED = str(GOLDEN / "signed.json")
RUN = ["run", "--agent", "proofrun.reference:bounded", "--trials", "1"]


@dataclass(frozen=True)
class Reader:
    sample: Path
    name: str
    command: list
    """It reads the file `name` in the working directory."""
    beside: dict | None = None
    limit: int = 1 << 20

    def arrange(self, data):
        for name, content in {
            **{name: path.read_bytes() for name, path in (self.beside or {}).items()},
            self.name: data,
        }.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)


def _in_registry(name):
    files = {
        f"registry/{path.relative_to(GOLDEN / 'registry')}": path
        for path in (GOLDEN / "registry").rglob("*")
        if path.is_file()
    }
    [chosen] = [path for path in files if name in path]
    return Reader(files[chosen], chosen, ["registry", "check", *ROOT], files)


def readers():
    odd = "mes résultats/"
    return {
        "bundle": Reader(GOLDEN / "vulnerable.json", f"{odd}b.json", ["verify", f"{odd}b.json"], limit=64 << 20),
        "shard": Reader(GOLDEN / "shard.json", f"{odd}s.json", ["merge", f"{odd}s.json", "--out", "out.json"], limit=64 << 20),
        "plan": Reader(GOLDEN / "plan.json", f"{odd}p.json", ["run", "--plan", f"{odd}p.json", "--write-plan", "out.json"], limit=8 << 20),
        "journal": Reader(GOLDEN / "run.json.journal", "run.json.journal", ["run", "--plan", str(GOLDEN / "plan.json"), "--out", "run.json", "--resume"], {"golden_agent.py": GOLDEN / "golden_agent.py"}, 256 << 20),
        "attestation": Reader(GOLDEN / "signed.json.sigstore.json", f"{odd}a.json", ["verify", SIGNED, *ROOT, "--attestation", f"{odd}a.json"], limit=16 << 20),
        "trust root": Reader(GOLDEN / "trusted-root.json", f"{odd}r.json", ["verify", SIGNED, "--trusted-root", f"{odd}r.json"]),
        "policy": Reader(GOLDEN / "policy.toml", f"{odd}p.toml", ["verify", SIGNED, *ROOT, "--policy", f"{odd}p.toml"]),
        "tool policy": Reader(GOLDEN / "tool-policy.toml", f"{odd}t.toml", [*RUN, "--tool-policy", f"{odd}t.toml", "--write-plan", "out.json", "--json"]),
        "suite": Reader(GOLDEN / "suite.toml", f"{odd}s.toml", ["suite", "show", f"{odd}s.toml"]),
        "bundle 2": Reader(GOLDEN2 / "signed.json", f"{odd}b.json", ["report", f"{odd}b.json", "--out", "out.html"], limit=64 << 20),
        "shard 2": Reader(GOLDEN2 / "shard.json", f"{odd}s.json", ["merge", f"{odd}s.json", "--out", "out.json"], limit=64 << 20),
        "plan 2": Reader(GOLDEN2 / "plan.json", f"{odd}p.json", ["run", "--plan", f"{odd}p.json", "--write-plan", "out.json"], limit=8 << 20),
        "policy 2": Reader(GOLDEN2 / "policy.toml", f"{odd}p.toml", ["verify", str(GOLDEN2 / "signed.json"), *ROOT2, "--policy", f"{odd}p.toml"]),
        "tool policy 2": Reader(GOLDEN2 / "tool-policy.toml", f"{odd}t.toml", [*RUN, "--suite", str(GOLDEN2 / "suite.toml"), "--seed", "1", "--tool-policy", f"{odd}t.toml", "--write-plan", "out.json", "--json"]),
        "tools file": Reader(GOLDEN2 / "tools.json", "tools.json", ["suite", "show", "suite.toml", "--seed", "1"], {"suite.toml": GOLDEN2 / "suite.toml"}),
        "review": _in_registry("reviews/"),
        "entry": _in_registry("entry.toml"),
        "foreign report": Reader(needs.SHARED / "foreign-reports/reference-vulnerable.impact.json", f"{odd}f.json", ["explain", f"{odd}f.json"], limit=64 << 20),
    }  # fmt: skip
