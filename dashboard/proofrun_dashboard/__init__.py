"""The static leaderboard."""

import json
from pathlib import Path

import jinja2

from proofrun.formats.files import write_atomically
from proofrun_registry.store import Registry
from proofrun_registry.survey import Survey, survey
from proofrun_verifier.tiers import NO_TIER_PROVES


def build_site(registry: Registry, out: Path) -> Survey:
    standing = survey(registry)
    entries = sorted(standing.listed.values(), key=lambda entry: (not entry.identity, -entry.summary.resisted.lower))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("proofrun_dashboard"), autoescape=True)
    page = templates.get_template("index.html").render(
        entries=entries, sandbox=registry.trusted_root, limits=NO_TIER_PROVES
    )
    write_atomically(out / "index.html", page.encode())
    write_atomically(
        out / "index.json", json.dumps({"entries": [{"sha256": e.sha256, "tier": e.tier} for e in entries]}).encode()
    )
    return standing
