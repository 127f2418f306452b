"""Which extras a job needs. The plain engine answers this, before any of them is installed."""

from pathlib import Path

from proofrun.authoring.catalogue import extra_for
from proofrun.errors import ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.workflows.inputs import Inputs
from proofrun_registry.store import BUNDLE


def extras_for_inputs(inputs: Inputs, *, runs_agent: bool) -> list[str]:
    for_agent = "mcp" if runs_agent and inputs.text("command") else None
    return list(filter(None, [extra_for(inputs.text("suite") or DEFAULT_SUITE), for_agent]))


def extras_for_registry(registry: Path) -> list[str]:
    bundles = (path for path in registry.glob(f"entries/*/{BUNDLE}") if not path.parent.is_symlink())
    return sorted(set(filter(None, map(_extra_for_bundle, bundles))))


def _extra_for_bundle(path: Path) -> str | None:
    """A link or a broken file needs none. The registry's own check says what is wrong with it."""
    if path.is_symlink():
        return None
    try:
        return extra_for(str(parse_json(read_bytes(path, MAX_BUNDLE_BYTES), str(path))["plan"]["suite"]["name"]))
    except (ProofRunError, KeyError, TypeError):
        return None
