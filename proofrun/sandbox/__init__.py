"""A loopback OIDC provider, Fulcio and Rekor that the real sigstore client signs against."""

from proofrun.sandbox.job import Job
from proofrun.sandbox.server import Sandbox

__all__ = ["Job", "Sandbox"]
