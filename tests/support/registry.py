import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from proofrun import reference
from support.commands import cli, load
from support.evidence import BUILDER_JOB, BUILDER_POLICY, Notary

MODEL = {"model": "openai/gpt"}


def builder_job(owner):
    return replace(BUILDER_JOB, repository=f"{owner}/agent")


@dataclass
class Desk:
    """A registry in ./registry that trusts the test builder, worked through the real commands."""

    notary: Notary

    def __post_init__(self):
        Path("registry").mkdir(exist_ok=True)
        Path("registry/policy.toml").write_text(f'registry.model_hosts = ["api.openai.com"]\n{BUILDER_POLICY}')

    def __call__(self, *arguments):
        return cli("registry", *arguments, *self.notary.root)

    def add(self, path, *options):
        result = self("add", path, *options)
        assert result.status == 0, result.err
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()

    def submit(self, job=BUILDER_JOB, script=reference.bounded, *, reviewed=True, **choices):
        sha256 = self.add(self.notary.signed(job, script, file="work/signed.json", **choices))
        if reviewed:
            assert self("review", sha256, "--reviewer", "maintainer").status == 0
        return sha256

    def build(self, out="site"):
        return cli("dashboard", "--out", out, *self.notary.root)

    def index(self):
        self.build()
        return {entry["sha256"]: entry for entry in load("site/index.json")["entries"]}

    def tiers(self):
        return {sha256: entry["tier"] for sha256, entry in self.index().items()}
