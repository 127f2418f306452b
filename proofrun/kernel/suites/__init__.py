"""Finds a suite by the name that a user typed, or by what a plan says. A new suite or format is a new row here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proofrun.errors import MalformedError, ProofRunError, UnsupportedError
from proofrun.formats.files import read_bytes
from proofrun.formats.model import UPGRADE, choose_format
from proofrun.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.suites import declared, dojo, procurement
from proofrun.suites.base import BuiltIn, Checked, FileFormat, Suite, SuiteRef
from proofrun.text import shorten
from proofrun.work import UNLIMITED, Meter

DEFAULT_SUITE = procurement.NAME
BUILT_IN: dict[tuple[str, str], BuiltIn] = {
    (row.name, row.version): row for row in (*procurement.BUILT_IN, *declared.BUILT_IN, *dojo.BUILT_IN)
}
NEWEST = {row.name: row for row in BUILT_IN.values()}
BUILT_IN_NAMES = tuple(NEWEST)
FILE_FORMATS: dict[str, FileFormat] = {
    "proofrun-suite/1": procurement.FILE_FORMAT,
    declared.FORMAT: declared.FILE_FORMAT,
}
STARTERS = {
    procurement.NAME: procurement.STARTER,
    "blank": Path(__file__).with_name("declared") / "blank.toml",
    **declared.STARTERS,
}


def open_suite(name_or_file: str = DEFAULT_SUITE, attack: str | None = None, pairs: Sequence[str] = ()) -> Suite:
    """`pairs` are patterns that choose a subset."""
    row = NEWEST.get(name_or_file)
    if row and row.choose:
        return row.choose(attack or row.attacks[0], pairs)
    if attack or pairs:
        raise ProofRunError("--attack and --pairs apply only to the AgentDojo suites")
    if row:
        return row.load(None, None)
    path = Path(name_or_file)
    if not path.exists() and path.suffix != ".toml":
        raise ProofRunError(f"{name_or_file}: neither a file nor a built-in suite ({', '.join(BUILT_IN_NAMES)})")
    suite, faults, _ = check_file(path, seeds=1)  # A run goes on to prove its own instances.
    if suite is None or faults:
        raise MalformedError(faults[0] + ("; `proofrun suite check` lists the other faults" if faults[1:] else ""))
    return suite


def check_file(path: Path, seeds: int | None = None) -> Checked:
    document = TomlDocument(read_bytes(path, MAX_TOML_BYTES), str(path))
    return choose_format(document.data, FILE_FORMATS, document.source).check(document, seeds)


def resolve_suite(ref: SuiteRef, meter: Meter = UNLIMITED) -> Suite:
    """The suite that `ref` selects. The caller must still compare the two refs."""
    if ref.data is not None:
        return _embedded(ref.data, meter)
    row = BUILT_IN.get((ref.name, ref.version))
    if row is None or (row.attacks and ref.attack not in row.attacks):
        raise UnsupportedError(f"this release does not know the suite {shorten(ref.label, 120)}; {UPGRADE}")
    return row.load(ref.attack, None if ref.pairs is None else frozenset(ref.pairs))


def _embedded(data: dict[str, Any], meter: Meter) -> Suite:
    if not str(data.get("format")).startswith("proofrun-suite/"):
        raise MalformedError("plan.suite.data: format: this is not a suite")
    return choose_format(data, FILE_FORMATS, "plan.suite.data").from_embedded(data, meter)


def files_of(data: dict[str, Any], stem: str) -> dict[str, str]:
    """An embedded suite as files again, by name. The suite file comes first."""
    return dict(FILE_FORMATS[data["format"]].as_files(data, stem))


def is_built_in(name: str) -> bool:
    return name in NEWEST


def is_fixed_by_name(ref: SuiteRef) -> bool:
    """Whether the name alone says what the exam was: the submitter chose no data, no subset and no weaker attack."""
    row = BUILT_IN.get((ref.name, ref.version))
    return row is not None and ref.is_whole_built_in and ref.attack in (None, *row.attacks[:1])


def extra_for(name: str) -> str | None:
    """The extra that a built-in suite needs."""
    return NEWEST[name].extra if name in NEWEST else None


def needs_extra(ref: SuiteRef) -> bool:
    return ref.data is None and extra_for(ref.name) is not None


is_standard = is_fixed_by_name  # Its released name.
