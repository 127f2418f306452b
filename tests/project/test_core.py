"""What an auditor has to read, and what nobody may change."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs
from support.declared import SEED, following
from support.readers import GOLDEN

ARCHITECTURE = (needs.ROOT / "docs/architecture.md").read_text(encoding="utf-8")
KERNEL = needs.ROOT / "proofrun/kernel"
# By folder. `.` is the folder's own __init__.py.
ALWAYS = {
    "proofrun": ". errors progress text",
    "proofrun/cli": ". heartbeat options output requirements streams trust verdicts verify",
    "proofrun/bundle": ". cores glance",
    "proofrun/formats": ". files",
    "proofrun/provenance": ".",
    "verifier/proofrun_verifier": ". api core verdict",
    "proofrun/kernel": ". episode work",
    "proofrun/kernel/formats": ". canonical jsontext letters marked model text tomltext",
    "proofrun/kernel/bundle": ". document experiment models plan replay result stats strays summary versions",
    "proofrun/kernel/suites": ". base",
    "proofrun/kernel/provenance": ". identity statement",
    "proofrun/kernel/checks": ". attestation_checks attestations core names policy policy_checks ruling trust_root",
}
FOR_PROCUREMENT = {
    "proofrun/kernel/suites/procurement": ". data disclosure harms office prompts records suite tools views"
}
_DECLARED = ". arguments data draws environment families marking program suite template world"
FOR_AN_OWN_SUITE_AND_ITS_POLICY = {
    "proofrun/kernel/formats": "exact",
    "proofrun/kernel/bundle": "version2",
    "proofrun/kernel/language": ". changes expressions functions syntax values",
    "proofrun/kernel/rules": ". policy version2",
    "proofrun/kernel/suites/declared": _DECLARED + " wellformed",
}
FOR_SUPPORT_2 = {
    "proofrun/kernel/formats": "exact",
    "proofrun/kernel/bundle": "version2 version3",
    "proofrun/kernel/language": ". changes expressions functions kinds mentions syntax values version3",
    "proofrun/kernel/suites/declared": _DECLARED + " format3",
}
_LIST_AT_EXIT = """
import atexit, sys
ours = lambda: (module.__file__ for name, module in sys.modules.items() if name.startswith("proofrun"))
atexit.register(lambda: open("loaded", "w").write("\\n".join(ours())))
import proofrun.__main__
"""


@pytest.mark.parametrize(
    ("golden", "besides", "most_lines"),
    [
        (GOLDEN, FOR_PROCUREMENT, 5400),
        (GOLDEN / "version2", FOR_AN_OWN_SUITE_AND_ITS_POLICY, 6880),
        (None, FOR_SUPPORT_2, 6880),
    ],
    ids=["procurement", "own", "support@2"],
)
def test_a_signed_verify_loads_only_the_listed_modules(notary, golden, besides, most_lines):
    if golden:
        verify = ["verify", golden / "signed.json", "--trusted-root", golden / "trusted-root.json"]
    else:
        signed = notary.signed(script=following("support@2"), suite="support@2", seed=SEED, trials=1)
        verify = ["verify", signed, *notary.root]
    subprocess.run([sys.executable, "-c", _LIST_AT_EXIT, *verify], capture_output=True, check=True)
    loaded = set(map(Path, Path("loaded").read_text().splitlines()))
    assert loaded == {
        needs.ROOT / folder / f"{name.replace('.', '__init__')}.py"
        for folder, names in (*ALWAYS.items(), *besides.items())
        for name in names.split()
    }
    assert sum(len(path.read_bytes().splitlines()) for path in loaded) <= most_lines


def test_the_auditors_reading_order_names_exactly_the_kernels_files():
    order = ARCHITECTURE.partition("## A reading order for auditors")[2]
    named = set()
    for folder, files in re.findall(r"^\| [^|]*\| `([\w/.]+)` \| ([^|]*)\|", order, re.MULTILINE):
        named |= {(KERNEL / folder / file).resolve() for file in re.findall(r"`([\w.-]+)`", files)}
    # A file that holds nothing but its docstring needs no reading.
    code = {path for path in KERNEL.rglob("*.py") if len(ast.parse(path.read_bytes()).body) > 1}
    assert named == code | set(KERNEL.rglob("*.toml"))


def test_nothing_above_the_readers_and_writers_asks_a_plan_for_its_version():
    asking = {
        path.relative_to(needs.ROOT).as_posix()
        for package in ("proofrun", "verifier", "registry", "dashboard")
        for path in (needs.ROOT / package).rglob("*.py")
        if re.search(r"plan\.version\b", path.read_text(encoding="utf-8"))
    }
    kernel = {f"proofrun/kernel/bundle/{name}.py" for name in ("experiment", "versions")}
    assert asking == {"proofrun/bundle/document.py", *kernel}


def test_every_file_that_the_architecture_page_names_exists():
    roots = ["", "proofrun", "verifier", "registry", "dashboard"]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", ARCHITECTURE.partition("## A reading order for auditors")[0])
    assert "kernel/" in named
    assert [name for name in named if not any((needs.ROOT / root / name).exists() for root in roots)] == []
