"""The shape of an attestation: who signs, and what the statement says."""
