"""Where a bundle's attestation is kept."""

from pathlib import Path


def attestation_path(bundle: Path) -> Path:
    return Path(f"{bundle}.sigstore.json")
