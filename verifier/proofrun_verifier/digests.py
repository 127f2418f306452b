"""The digest of any file, for the signature checks alone, and the one that a reader asked for."""

import hashlib
from dataclasses import replace

from proofrun.errors import ProofRunError
from proofrun.kernel.checks import names
from proofrun_verifier.verdict import Check, Verdict


def digest_of(subject: str, *, is_digest: bool) -> str:
    if is_digest:
        if sha256 := names.sha256(subject):
            return sha256
        raise ProofRunError(f"{subject}: a digest is sha256: and 64 hex digits")
    digest = hashlib.sha256()
    try:
        with open(subject, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise ProofRunError(f"{subject}: cannot read it: {error.strerror}") from None
    return digest.hexdigest()


def pinned(verdict: Verdict, sha256: str) -> Verdict:
    advice = "this is another file than the one that you asked for; look for an earlier download of the same name"
    expected, found = f"the file with sha256 {sha256}", f"sha256 {verdict.sha256}"
    check = Check.of("result.sha256", verdict.sha256 == sha256, expected, found, advice)
    return replace(verdict, checks=(*verdict.checks, check))
