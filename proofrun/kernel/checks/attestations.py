"""Attestation files as people have them, and what a verified one holds."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from proofrun.errors import ProofRunError
from proofrun.kernel.checks.ruling import LogEntry
from proofrun.kernel.formats.jsontext import member, parse_json_sequence
from proofrun.kernel.formats.text import MIB, is_blank
from proofrun.kernel.provenance.identity import Identity

MAX_ATTESTATION_BYTES = 16 * MIB
MAX_ATTESTATIONS = 300


@dataclass(frozen=True)
class Attestations:
    source: str
    """Where they were looked for."""
    documents: tuple[dict[str, Any], ...] | None = None
    """None when nothing is there. An empty file is there, and fails."""

    @classmethod
    def parse(cls, data: bytes, source: str) -> Attestations:
        """One Sigstore bundle, or JSON Lines of them as `gh attestation download` writes."""
        if is_blank(data):
            return cls(source, ())
        documents = tuple(islice(parse_json_sequence(data, source), MAX_ATTESTATIONS + 1))
        if len(documents) > MAX_ATTESTATIONS:
            raise ProofRunError(f"{source}: holds more than the limit of {MAX_ATTESTATIONS} attestations")
        for number, document in enumerate(documents, 1):
            if not str(member(document, "mediaType")).startswith("application/vnd.dev.sigstore.bundle"):
                which = f"document {number}" if len(documents) > 1 else "this"
                raise ProofRunError(f"{source}: {which} is not a Sigstore attestation: it lacks a bundle's mediaType")
        return cls(source, documents)


@dataclass(frozen=True)
class Signed:
    """A payload whose signature, certificate chain and log entry hold. Nothing about its meaning is checked yet."""

    payload_type: str
    payload: bytes
    identity: Identity
    log_entry: LogEntry | None
    public_trust_root: bool


class RejectedError(Exception):
    def __init__(self, code: str, found: str) -> None:
        super().__init__(found)
        self.code, self.found = code, found


class SignatureChecker(Protocol):
    def open(self, document: dict[str, Any]) -> Signed:
        """Raises RejectedError, or UnsupportedError for a kind of attestation that cannot be judged."""
