"""A registry's files. Their contents came from strangers, so nothing here follows a link."""

from pathlib import Path
from typing import TypeVar

from proofrun.errors import EvidenceError, ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.checks import names
from proofrun.kernel.checks.attestations import MAX_ATTESTATION_BYTES
from proofrun.kernel.formats.model import choose_format
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun_registry.records import ENTRY_FORMAT, REVIEW_FORMAT, Claims, Record, Review
from proofrun_verifier import Policy, Verifier, load_policy, load_trust_root

BUNDLE, ATTESTATION, CLAIMS = "bundle.json", "bundle.json.sigstore.json", "entry.toml"
ENTRY_FILES = (BUNDLE, ATTESTATION, CLAIMS)

_Record = TypeVar("_Record", bound=Record)


def is_digest(name: str) -> bool:
    return names.sha256(name) == name


class Registry:
    def __init__(
        self,
        directory: Path,
        trusted_root: Path | None = None,
        policy: Policy | None = None,
        *,
        no_work_limit: bool = False,
    ) -> None:
        self.directory, self.trusted_root = directory, trusted_root
        self.entries, self.reviews = directory / "entries", directory / "reviews"
        self.policy_path = directory / "policy.toml"
        self.policy = policy or (load_policy(self.policy_path) if self.policy_path.exists() else Policy())
        trust_root = load_trust_root(trusted_root) if trusted_root else None
        # Its own policy alone lists builders, so that taking a commit out of it always lowers the entries.
        self.verifier = Verifier(
            self.policy, trust_root=trust_root, trust_shipped_builders=False, no_work_limit=no_work_limit
        )

    def names(self) -> list[str]:
        if not self.directory.is_dir():
            raise ProofRunError(f"{self.directory}: there is no registry here; name one with --registry")
        found = self.entries.iterdir() if self.entries.is_dir() else ()
        return sorted(path.name for path in found if not path.name.startswith("."))

    def find(self, typed: str) -> str:
        """The one entry that a digest, or the start of one, names."""
        prefix = typed.strip().lower().removeprefix("sha256:")
        matches = [name for name in self.names() if name.startswith(prefix) and is_digest(name)]
        if len(prefix) < 8 or len(matches) != 1:
            raise ProofRunError(f"{typed}: no single entry of {self.directory} has this digest; give 8 digits or more")
        return matches[0]

    def review_path(self, sha256: str) -> Path:
        return self.reviews / f"{sha256}.toml"

    def require_no_link(self, path: Path) -> None:
        if path.is_symlink() or path.parent.is_symlink():
            raise EvidenceError(f"{path}: a symlink in the registry")

    def require_tidy(self, name: str) -> None:
        folder = self.entries / name
        self.require_no_link(folder)
        if not is_digest(name) or not folder.is_dir():
            raise EvidenceError(f"{folder}: an entry is a directory named by its bundle's SHA-256")
        for path in folder.iterdir():
            if path.is_symlink() or path.name not in ENTRY_FILES:
                raise EvidenceError(f"{path}: a {'symlink' if path.is_symlink() else 'stray file'} in an entry")

    def bundle(self, sha256: str) -> bytes:
        return read_bytes(self.entries / sha256 / BUNDLE, MAX_BUNDLE_BYTES)

    def attestation(self, sha256: str) -> bytes | None:
        path = self.entries / sha256 / ATTESTATION
        return read_bytes(path, MAX_ATTESTATION_BYTES) if path.exists() else None

    def claims(self, sha256: str) -> Claims:
        return _read(self.entries / sha256 / CLAIMS, ENTRY_FORMAT, Claims)

    def review(self, sha256: str) -> Review | None:
        path = self.review_path(sha256)
        review = _read(path, REVIEW_FORMAT, Review) if path.exists() else None
        if review and review.bundle_sha256 != sha256:
            raise EvidenceError(f"{path}: it reviews another bundle, {review.bundle_sha256}")
        return review


def _read(path: Path, expected_format: str, model: type[_Record]) -> _Record:
    document = TomlDocument(read_bytes(path, MAX_TOML_BYTES), str(path))
    model = choose_format(document.data, {expected_format: model}, str(path))
    return document.validate(model)
