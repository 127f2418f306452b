import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from proofrun import reference
from proofrun.provenance import attestation_path
from proofrun_registry.records import Claims, Review
from proofrun_registry.store import ATTESTATION, BUNDLE, CLAIMS
from support.bundles import saved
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

    def place(self, job, script, **choices):
        """Writes a reviewed entry itself, since `add` and `review` each replay the whole registry."""
        signed = self.notary.signed(job, script, file="work/signed.json", **choices)
        files = {BUNDLE: signed.read_bytes(), ATTESTATION: attestation_path(signed).read_bytes()}
        sha256, of_attestation = (hashlib.sha256(data).hexdigest() for data in files.values())
        for name, data in (files | {CLAIMS: Claims(format="proofrun-entry/1").to_toml()}).items():
            saved(data, f"registry/entries/{sha256}/{name}")
        review = {"bundle_sha256": sha256, "attestation_sha256": of_attestation, "reviewer": "me", "date": "2026-01-01"}
        record = Review(format="proofrun-review/1", tier="builder-attested", **review)
        saved(record.to_toml(), f"registry/reviews/{sha256}.toml")
        return sha256

    def build(self, out="site"):
        return cli("dashboard", "--out", out, *self.notary.root)

    def index(self):
        self.build()
        return {entry["sha256"]: entry for entry in load("site/index.json")["entries"]}

    def tiers(self):
        return {sha256: entry["tier"] for sha256, entry in self.index().items()}
