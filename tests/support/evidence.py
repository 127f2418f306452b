"""Valid, really signed evidence, for tests to damage one field at a time."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from proofrun import reference
from proofrun.attest import signing
from proofrun.bundle.origin import origin_from
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.plan import Checkout
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import recorder_in_builder, workflow_predicate
from proofrun.provenance import attestation_path
from proofrun.provenance.signer import evaluation_predicate, extensions_for, statement_about
from proofrun.sandbox import Job, Sandbox
from support.bundles import saved, scripted
from support.commands import cli

BUILDER = "trusty/proofrun/.github/workflows/builder.yml"
BUILDER_COMMIT = "b" * 40
TRUST_BUILDER = ("--trust-builder", f"{BUILDER}@{BUILDER_COMMIT}")
BUILDER_POLICY = f'[[builders]]\nworkflow = "{BUILDER}"\ncommits = ["{BUILDER_COMMIT}"]\n'
OWN_JOB = Job(repository="acme/agent", run_id="4242")
BUILDER_JOB = replace(OWN_JOB, signer=f"{BUILDER}@{BUILDER_COMMIT}", signer_commit=BUILDER_COMMIT)
CHECKOUT = Checkout(repository="acme/agent", commit="a" * 40, working_directory=".", setup=None, python_version="3.12")
ISOLATED = {"isolate": True, "gateway": "openai", "checkout": CHECKOUT}


def identity_of(job):
    return Identity.from_extensions(extensions_for(job.claims))


@dataclass
class Notary:
    sandbox: Sandbox

    @property
    def root(self):
        return ("--trusted-root", self.sandbox.trusted_root)

    def bundle(self, job=OWN_JOB, script=reference.bounded, file="bundle.json", **choices):
        return saved(scripted(script, origin=origin_from(job.variables), **choices), file)

    def signature(self, path, job=OWN_JOB, edit=None, *, like_actions_attest=False, recorded_by=None):
        """Signs whatever it is given, as a dishonest workflow would."""
        data = Path(path).read_bytes()
        if like_actions_attest:
            predicate = workflow_predicate(identity_of(job))
        else:
            plan = parse_bundle(data, "").content.plan
            recorded_by = recorded_by or recorder_in_builder(plan)
            predicate = evaluation_predicate(identity_of(job), plan, recorded_by)
        statement = statement_about("bundle.json", hashlib.sha256(data).hexdigest(), predicate)
        if edit:
            edit(statement)
        with self.sandbox.acting_as(job):
            token = signing.job_token(has_own_trust_config=True)
        return signing.sign(statement, token, signing.read_trust_config(self.sandbox.trust_config))

    def sign(self, path, job=OWN_JOB, edit=None, **how):
        attestation_path(Path(path)).write_bytes(self.signature(path, job, edit, **how))
        return path

    def signed(self, job=OWN_JOB, script=reference.bounded, **choices):
        return self.sign(self.bundle(job, script, **choices), job)

    def verify(self, *options, bundle="bundle.json"):
        return cli("verify", bundle, *self.root, "--json", *options)
