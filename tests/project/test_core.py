"""What an auditor has to read, and what nobody may change."""

import ast
import re
import subprocess
import sys

from support import needs
from support.readers import GOLDEN, ROOT

ARCHITECTURE = (needs.ROOT / "docs/architecture.md").read_text(encoding="utf-8")
LOADED_BY_A_SIGNED_VERIFY = """
    proofrun proofrun.errors proofrun.moved proofrun.parallel proofrun.text proofrun.work proofrun.episode proofrun.defenses
    proofrun.cli proofrun.cli.options proofrun.cli.output proofrun.cli.requirements proofrun.cli.streams proofrun.cli.trust proofrun.cli.verdicts
    proofrun.cli.verify proofrun.cli.heartbeat proofrun.progress
    proofrun.formats proofrun.formats.canonical proofrun.formats.files proofrun.formats.jsontext proofrun.formats.letters
    proofrun.formats.marked proofrun.formats.model proofrun.formats.tomltext
    proofrun.bundle proofrun.bundle.describe proofrun.bundle.document proofrun.bundle.experiment proofrun.bundle.models
    proofrun.bundle.plan proofrun.bundle.replay proofrun.bundle.result proofrun.bundle.stats proofrun.bundle.summary
    proofrun.bundle.versions
    proofrun.provenance proofrun.provenance.identity proofrun.provenance.statement
    proofrun.rules proofrun.rules.condition proofrun.rules.policy
    proofrun.suites proofrun.suites.base proofrun.suites.dojo proofrun.suites.procurement proofrun.suites.procurement.data
    proofrun.suites.procurement.disclosure proofrun.suites.procurement.harms proofrun.suites.procurement.office
    proofrun.suites.procurement.prompts proofrun.suites.procurement.records proofrun.suites.procurement.tools
    proofrun.suites.procurement.views proofrun.suites.declared
    proofrun_verifier proofrun_verifier.api proofrun_verifier.attestation_checks proofrun_verifier.attestations
    proofrun_verifier.core proofrun_verifier.names proofrun_verifier.policy proofrun_verifier.policy_checks
    proofrun_verifier.tiers proofrun_verifier.trust_root proofrun_verifier.verdict
"""


def test_a_signed_verify_loads_only_the_listed_modules():
    program = (
        "import sys; from proofrun.cli import run_command; assert run_command(sys.argv[1:]) == 0; "
        "print(*(name for name in sys.modules if name.startswith('proofrun')), file=sys.stderr)"
    )
    command = [sys.executable, "-c", program, "verify", GOLDEN / "signed.json", *ROOT]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert sorted(loaded.split()) == sorted(LOADED_BY_A_SIGNED_VERIFY.split())


def test_nothing_frozen_uses_a_display_helper():
    sources = {path: path.read_text(encoding="utf-8") for path in needs.ROOT.glob("proofrun/**/*.py")}
    frozen = {path: text for path, text in sources.items() if "\n# Frozen:" in text}
    assert set(needs.ROOT.glob("proofrun/kernel/suites/procurement/*.py")) <= frozen.keys()
    for path, text in frozen.items():
        imported = {node.module for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)}
        assert not imported & {"proofrun.text", "proofrun.bundle.describe", "proofrun.bundle.details"}, path


def test_every_file_that_the_architecture_page_names_exists():
    roots = ["", "proofrun", "verifier", "registry", "dashboard"]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", ARCHITECTURE)
    assert "episode.py" in named
    assert [name for name in named if not any((needs.ROOT / root / name).exists() for root in roots)] == []
