"""The current public trust root, through TUF. This uses the network and the user's cache."""

from sigstore.errors import Error as SigstoreError
from sigstore.models import ClientTrustConfig
from sigstore.verify import Verifier

from proofrun.errors import ProofRunError
from proofrun.kernel.checks.trust_root import TrustRoot, reason_for

PUBLIC_TUF_URL = "https://tuf-repo-cdn.sigstore.dev"


def refreshed_root() -> TrustRoot:
    try:
        root = ClientTrustConfig.from_tuf(PUBLIC_TUF_URL).trusted_root
    except (SigstoreError, OSError, ValueError) as error:
        raise ProofRunError(f"could not refresh the trust root: {reason_for(error.__cause__ or error)}") from None
    return TrustRoot([(Verifier(trusted_root=root), True)])
