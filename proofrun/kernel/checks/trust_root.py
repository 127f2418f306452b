"""Sigstore's trust root, and the one call into sigstore's verifier."""

from __future__ import annotations

import datetime
import json
import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import sigstore
from cryptography import x509
from cryptography.hazmat import asn1
from sigstore.models import Bundle, TrustedRoot
from sigstore.verify import Verifier
from sigstore_models.trustroot import v1 as trustroot

from proofrun.errors import ProofRunError, UnsupportedError, shorten
from proofrun.kernel.checks.attestations import RejectedError, Signed
from proofrun.kernel.checks.ruling import LogEntry
from proofrun.kernel.formats.jsontext import member, parse_json_sequence
from proofrun.kernel.provenance.identity import FULCIO_ARC, Identity

# Verifier.production(offline=True) would trust whatever copy lies in the user's cache, and needs a home directory.
SHIPPED_ROOT = (
    Path(sigstore.__file__).parent / "_store" / "https%3A%2F%2Ftuf-repo-cdn.sigstore.dev" / "trusted_root.json"
)
_MAX_ROOTS = 16

logging.getLogger("sigstore").addHandler(logging.NullHandler())


class _IdentityIsCheckedNext:
    """sigstore's policies stop at the first mismatch. The checks that follow compare every claim, and report each."""

    def verify(self, cert: x509.Certificate) -> None:
        pass


class TrustRoot:
    def __init__(self, verifiers: Sequence[tuple[Verifier, bool]]) -> None:
        """Each verifier comes with whether its keys are those of Sigstore's public instance."""
        self._verifiers = verifiers

    @classmethod
    def public(cls) -> TrustRoot:
        """The root that ships inside the installed sigstore package."""
        return cls([(Verifier(trusted_root=TrustedRoot.from_file(str(SHIPPED_ROOT))), True)])

    @classmethod
    def parse(cls, data: bytes, path: str) -> TrustRoot:
        """One trusted root, or JSON Lines of them as `gh attestation trusted-root` writes."""
        documents = list(islice(parse_json_sequence(data, path), _MAX_ROOTS + 1))
        if len(documents) > _MAX_ROOTS:
            raise ProofRunError(f"{path}: holds more than the limit of {_MAX_ROOTS} trusted roots")
        public_keys = set(_keys_in(json.loads(SHIPPED_ROOT.read_bytes())))
        verifiers = []
        for document in documents:
            if not str(member(document, "mediaType")).startswith("application/vnd.dev.sigstore.trustedroot"):
                raise ProofRunError(f"{path}: this is not a Sigstore trusted root: it lacks a root's mediaType")
            try:
                if document.get("tlogs"):  # GitHub's private instance has no log, so sigstore cannot use its root.
                    root = TrustedRoot(trustroot.TrustedRoot.from_json(json.dumps(document)))
                    verifiers.append((Verifier(trusted_root=root), set(_keys_in(document)) <= public_keys))
            except Exception as error:  # Damaged certificates raise more than sigstore's own errors.
                raise ProofRunError(f"{path}: not a usable trusted root: {reason_for(error)}") from None
        return cls(verifiers)

    def open(self, document: dict[str, Any]) -> Signed:
        material = document.get("verificationMaterial")
        _require_supported(material)
        if not (
            member(material, "certificate", "rawBytes") or member(material, "x509CertificateChain", "certificates")
        ):
            raise RejectedError("attestation.certificate", "no signing certificate")
        if not self._verifiers:
            raise UnsupportedError("the trusted root lists no transparency log, so sigstore cannot use it; try gh")
        reasons = []
        for verifier, is_public in self._verifiers:
            try:
                bundle = Bundle.from_json(json.dumps(document))
                payload_type, payload = verifier.verify_dsse(bundle, _IdentityIsCheckedNext())
            except Exception as error:  # Whatever hostile bytes make it raise, they did not verify.
                reasons.append(reason_for(error))
                continue
            return Signed(
                payload_type, payload, _identity_in(bundle.signing_certificate), _log_entry(bundle), is_public
            )
        raise RejectedError("attestation.signature", "; ".join(reasons))


def _require_supported(material: Any) -> None:
    if not member(material, "tlogEntries") and member(material, "timestampVerificationData", "rfc3161Timestamps"):
        raise UnsupportedError(
            "this attestation has no transparency log entry, like those from GitHub's private Sigstore instance, "
            "which sigstore cannot verify; use `gh attestation verify`"
        )
    if member(material, "tlogEntries", 0, "kindVersion", "kind") == "intoto":
        raise UnsupportedError(
            "this attestation has an old `intoto` log entry, which sigstore cannot verify; use `gh attestation verify`"
        )


def _identity_in(certificate: x509.Certificate) -> Identity:
    try:
        extensions = {}
        for extension in certificate.extensions:
            arc = extension.oid.dotted_string.removeprefix(FULCIO_ARC)
            if arc.isdecimal() and int(arc) >= 8:  # The older ones are not DER.
                extensions[int(arc)] = asn1.decode_der(str, extension.value.public_bytes())
        return Identity.from_extensions(extensions)
    except ValueError as error:
        raise RejectedError("attestation.certificate", f"a certificate for something else: {error}") from None


def _log_entry(bundle: Bundle) -> LogEntry | None:
    """Only an inclusion promise covers the index and the time. Without one, anyone can edit them."""
    [entry] = json.loads(bundle.to_json())["verificationMaterial"]["tlogEntries"]
    if not (entry.get("inclusionPromise") and (seconds := int(entry.get("integratedTime") or 0))):
        return None
    signed_at = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return LogEntry(int(entry.get("logIndex", 0)), signed_at.strftime("%Y-%m-%dT%H:%M:%SZ"))


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (str(item) for key, item in value.items() if key in ("rawBytes", "raw_bytes"))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys_in(item)


def reason_for(error: BaseException) -> str:
    if "certificate chain" in str(error):
        return "a certificate that does not chain to the trust root"
    return shorten(" ".join(str(error).split()) or type(error).__name__, 200)
