"""A certificate authority that issues what Fulcio would for a GitHub token."""

import datetime
import struct
from collections.abc import Mapping
from typing import Any

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID, NameOID

from proofrun.kernel.provenance.identity import FULCIO_ARC
from proofrun.provenance.signer import extensions_for
from proofrun.sandbox.keys import VALID_FOR, Key, b64

_ORGANISATION = "ProofRun sandbox"
# Fulcio still writes these older extensions, as bare text, and `sigstore verify github` reads them.
_DEPRECATED_CLAIMS = {1: "iss", 2: "event_name", 3: "sha", 5: "repository", 6: "ref"}


def _key_usage(*, is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(not is_authority, False, False, False, False, is_authority, is_authority, False, False)


def _prefixed(data: bytes, length_bytes: int) -> bytes:
    return len(data).to_bytes(length_bytes, "big") + data


class Fulcio:
    def __init__(self) -> None:
        self._key, self.ct_key = Key(), Key()
        self._name = x509.Name(
            [
                x509.NameAttribute(NameOID.ORGANIZATION_NAME, _ORGANISATION),
                x509.NameAttribute(NameOID.COMMON_NAME, "root"),
            ]
        )
        self._root = (
            self._draft(self._name, self._key.private.public_key(), datetime.timedelta(days=3650))
            .add_extension(x509.BasicConstraints(ca=True, path_length=1), critical=True)
            .add_extension(_key_usage(is_authority=True), critical=True)
            .sign(self._key.private, hashes.SHA256())
        )

    def as_authority(self, url: str) -> dict[str, Any]:
        return {
            "subject": {"organization": _ORGANISATION, "commonName": "root"},
            "uri": url,
            "certChain": {"certificates": [{"rawBytes": b64(self._root.public_bytes(Encoding.DER))}]},
            "validFor": VALID_FOR,
        }

    def issue(self, request_pem: bytes, claims: Mapping[str, str]) -> list[str]:
        request = x509.load_pem_x509_csr(request_pem)
        if not request.is_signature_valid:
            raise ValueError("the request is not signed by its key")
        extensions = extensions_for(claims)
        authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.private.public_key())
        draft = (
            self._draft(x509.Name([]), request.public_key(), datetime.timedelta(minutes=10))
            .add_extension(_key_usage(is_authority=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING]), critical=False)
            .add_extension(authority, critical=False)
            .add_extension(x509.SubjectAlternativeName([x509.UniformResourceIdentifier(extensions[9])]), critical=True)
        )
        encoded = {arc: claims[name].encode() for arc, name in _DEPRECATED_CLAIMS.items()}
        encoded |= {arc: asn1.encode_der(value) for arc, value in extensions.items()}
        for arc, value in encoded.items():
            oid = x509.ObjectIdentifier(f"{FULCIO_ARC}{arc}")
            draft = draft.add_extension(x509.UnrecognizedExtension(oid, value), critical=False)
        stamp = self._timestamp(draft.sign(self._key.private, hashes.SHA256()))
        leaf = draft.add_extension(stamp, critical=False).sign(self._key.private, hashes.SHA256())
        return [certificate.public_bytes(Encoding.PEM).decode() for certificate in (leaf, self._root)]

    def _draft(self, subject: x509.Name, public_key: Any, lifetime: datetime.timedelta) -> x509.CertificateBuilder:
        start = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=5)
        builder = x509.CertificateBuilder(
            self._name, subject, public_key, x509.random_serial_number(), start.replace(tzinfo=None)
        ).not_valid_after(start + lifetime)
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)

    def _timestamp(self, precertificate: x509.Certificate) -> x509.UnrecognizedExtension:
        """The embedded signed certificate timestamp of RFC 6962, section 3.2."""
        now = struct.pack("!Q", int(datetime.datetime.now().timestamp()) * 1000)
        version, signature_type, precert_entry, no_extensions, sha256_ecdsa = b"\0", b"\0", b"\0\1", b"\0\0", b"\4\3"
        entry = precert_entry + self._key.id + _prefixed(precertificate.tbs_certificate_bytes, 3)
        signature = self.ct_key.sign(version + signature_type + now + entry + no_extensions)
        stamp = version + self.ct_key.id + now + no_extensions + sha256_ecdsa + _prefixed(signature, 2)
        listed = asn1.encode_der(_prefixed(_prefixed(stamp, 2), 2))
        return x509.UnrecognizedExtension(ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS, listed)
