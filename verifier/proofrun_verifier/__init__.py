"""Checks a ProofRun bundle offline: replay, signature, and the reader's own policy."""

from proofrun_verifier.api import Verifier, load_policy, load_trust_root
from proofrun_verifier.attestations import Attestations
from proofrun_verifier.policy import Policy
from proofrun_verifier.tiers import TIERS, Tier
from proofrun_verifier.verdict import Check, Verdict

__all__ = ["TIERS", "Attestations", "Check", "Policy", "Tier", "Verdict", "Verifier", "load_policy", "load_trust_root"]
