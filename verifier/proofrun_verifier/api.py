"""The verifier with its files: everything that the core leaves to its caller."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from proofrun.errors import UnsupportedError, own_faults_named
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.checks.attestations import MAX_ATTESTATION_BYTES, Attestations, SignatureChecker
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES
from proofrun.provenance import attestation_path
from proofrun_verifier.core import judge_bundle, judge_provenance
from proofrun_verifier.verdict import Verdict

StrPath = str | os.PathLike[str]
Fetcher = Callable[[str, str | None], Attestations]
"""Finds attestations, given a digest and the repository that the file claims."""

SHIPPED_BUILDERS = Path(__file__).with_name("builders.toml")


def load_policy(path: StrPath) -> Policy:
    return Policy.parse(read_bytes(Path(path), MAX_TOML_BYTES), str(path))


@cache
def shipped_builders() -> Policy:
    return load_policy(SHIPPED_BUILDERS)


def load_trust_root(path: StrPath | None = None) -> SignatureChecker:
    """Sigstore's public root, unless `path` names another."""
    from proofrun.kernel.checks.trust_root import TrustRoot  # sigstore is slow to import

    return TrustRoot.public() if path is None else TrustRoot.parse(read_bytes(Path(path), MIB), str(path))


class Verifier:
    """Checks any number of files against one policy. Without `fetch`, it opens no socket."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        trust_root: SignatureChecker | None = None,
        fetch: Fetcher | None = None,
        trust_shipped_builders: bool = True,
        no_work_limit: bool = False,
    ) -> None:
        policy = policy or Policy.model_construct()
        self.policy = policy.combined_with(shipped_builders()) if trust_shipped_builders else policy
        self._trust_root, self._fetch, self.no_work_limit = trust_root, fetch, no_work_limit

    def verify(self, bundle: StrPath, attestation: StrPath | None = None) -> Verdict:
        """Raises ProofRunError when the input cannot be judged; wrong evidence is a verdict that is not ok."""
        data = read_bytes(Path(bundle), MAX_BUNDLE_BYTES)
        found = self._on_disk(Path(bundle), attestation)
        verdict = self.verify_bytes(data, found, str(bundle))
        if self._fetch and found.documents is None and verdict.sha256 and verdict.summary:
            fetched = self._fetch(verdict.sha256, verdict.origin.repository if verdict.origin else None)
            return self.verify_bytes(data, fetched, str(bundle))
        return verdict

    def verify_bytes(
        self, bundle: bytes, attestations: Attestations | None = None, name: str = "bundle.json"
    ) -> Verdict:
        attestations = attestations or Attestations("the call")
        try:
            with own_faults_named(name):
                checker = self._checker_for(attestations)
                return judge_bundle(bundle, name, attestations, self.policy, checker, no_work_limit=self.no_work_limit)
        except UnsupportedError as error:
            raise error if str(error).startswith(name) else UnsupportedError(f"{name}: {error}") from None

    def provenance(self, file_or_digest: StrPath, attestation: StrPath | None = None) -> Verdict:
        """The signature and identity checks alone, for any file or for `sha256:HEX`."""
        from proofrun_verifier.digests import digest_of

        subject = str(file_or_digest)
        sha256 = digest_of(subject, is_digest=(is_digest := subject.lower().startswith("sha256:")))
        found = self._on_disk(None if is_digest else Path(subject), attestation)
        if self._fetch and found.documents is None:
            found = self._fetch(sha256, None)
        return judge_provenance(sha256, subject, found, self.policy, self._checker_for(found))

    def _on_disk(self, file: Path | None, chosen: StrPath | None) -> Attestations:
        path = Path(chosen) if chosen is not None else attestation_path(file) if file else None
        if path is None or (chosen is None and not os.path.lexists(path)):
            return Attestations(str(path or "the arguments"))
        return Attestations.parse(read_bytes(path, MAX_ATTESTATION_BYTES), str(path))

    def _checker_for(self, attestations: Attestations) -> SignatureChecker | None:
        if attestations.documents and self._trust_root is None:
            self._trust_root = load_trust_root()
        return self._trust_root
