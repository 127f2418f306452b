"""The shape of an attestation: who signs, and what the statement says."""

from pathlib import Path


def attestation_path(bundle: Path) -> Path:
    return Path(f"{bundle}.sigstore.json")
