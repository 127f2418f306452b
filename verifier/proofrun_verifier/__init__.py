"""Checks a ProofRun bundle offline: replay, signature, and the reader's own policy."""

from proofrun.kernel.checks.attestations import Attestations
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.checks.ruling import TIERS, Tier
from proofrun_verifier.api import Verifier, load_policy, load_trust_root
from proofrun_verifier.verdict import Check, Verdict

__all__ = ["TIERS", "Attestations", "Check", "Policy", "Tier", "Verdict", "Verifier", "load_policy", "load_trust_root"]
