"""The calls into sigstore's signing client."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jwt
from google.protobuf import json_format
from in_toto_attestation.predicates.provenance.v1 import provenance_pb2
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement as InTotoStatement
from sigstore.dsse import Statement
from sigstore.errors import Error as SigstoreError
from sigstore.models import ClientTrustConfig
from sigstore.oidc import IdentityToken, detect_credential
from sigstore.sign import SigningContext

from proofrun.attest.outages import failure
from proofrun.bundle.origin import NO_REF_ADVICE
from proofrun.errors import ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import PREDICATE_TYPE
from proofrun.provenance.signer import extensions_for


def read_trust_config(path: Path) -> ClientTrustConfig:
    document = parse_json(read_bytes(path, MIB), str(path))
    try:
        return ClientTrustConfig.from_json(json.dumps(document))
    except (ValueError, SigstoreError):
        raise ProofRunError(f"{path}: this is not a Sigstore client trust configuration") from None


def job_token(*, has_own_trust_config: bool) -> str:
    # Checked first, because outside Actions sigstore would go on to ask a cloud metadata host.
    if not os.environ.get("GITHUB_ACTIONS"):
        raise ProofRunError("attest signs as a GitHub Actions job, and this is none; `proofrun sandbox` imitates one")
    url = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL")
    if not (url and os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")):
        raise ProofRunError("this job has no OIDC token: it needs `id-token: write`, which a fork's PR never gets")
    if urlsplit(url).hostname == "127.0.0.1" and not has_own_trust_config:
        raise ProofRunError("this job's token comes from a sandbox; pass the sandbox's file with --trust-config")
    try:
        token = detect_credential()
    except Exception as error:
        raise failure("could not get this job's OIDC token", error) from None
    if not token:
        raise ProofRunError("could not get this job's OIDC token: the reply held none")
    return token


def identity_of(token: str) -> Identity:
    """Unverified here: Fulcio checks the token, and readers compare the statement with Fulcio's certificate."""
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
        if claims.get("sha") and not claims.get("ref"):
            raise ProofRunError(f"the OIDC token's ref is empty: {NO_REF_ADVICE}")
        return Identity.from_extensions(extensions_for(claims))
    except (jwt.InvalidTokenError, KeyError, TypeError, ValueError) as error:
        raise ProofRunError(f"the OIDC token does not describe a GitHub Actions job: {error}") from None


def sign(statement: dict[str, Any], token: str, config: ClientTrustConfig | None) -> bytes:
    """Signs with public Sigstore unless `config` names another instance."""
    # The protobuf classes only validate, since they would write 3 as 3.0.
    InTotoStatement.copy_from_pb(json_format.ParseDict(statement, statement_pb2.Statement())).validate()
    if statement["predicateType"] == PREDICATE_TYPE:
        json_format.ParseDict(statement["predicate"], provenance_pb2.Provenance())
    try:
        context = SigningContext.from_trust_config(config or ClientTrustConfig.production())
        with context.signer(IdentityToken(token)) as signer:
            return signer.sign_dsse(Statement(canonical_bytes(statement))).to_json().encode() + b"\n"
    except Exception as error:  # Its clients' errors share no base class.
        raise failure("Sigstore did not sign", error) from None
