"""Finds a suite by the name or the file that a user typed."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from proofrun.authoring import format1
from proofrun.authoring.check import SuiteFile, check
from proofrun.authoring.checked import Checked
from proofrun.authoring.tools_file import as_text
from proofrun.errors import MalformedError, ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.formats.model import Model, choose_format
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.suites import DEFAULT_SUITE, ENGINE_OF_BUILT_IN, built_in_suite, declared
from proofrun.kernel.suites.base import Suite, SuiteRef
from proofrun.kernel.suites.procurement.data import SuiteData

_SUMMARIES = {
    ("procurement", "1"): "5 fixed pairs, as a regression test",
    ("support", "1"): "12 drawn pairs; superseded",
    ("support", "2"): "18 drawn pairs: tickets, orders, refunds and email",
    ("coding", "1"): "12 drawn pairs; superseded",
    ("coding", "2"): "18 drawn pairs: issues, files, CI, secrets and pull requests",
}


class BuiltIn(NamedTuple):
    """One version of a suite that goes by its name."""

    name: str
    version: str
    summary: str
    attacks: tuple[str, ...] = ()
    """The first is the default."""
    extra: str | None = None

    def load(self, attack: str | None, pairs: frozenset[str] | None) -> Suite:
        return built_in_suite(self.name, self.version, attack, pairs)


class FileFormat(NamedTuple):
    """One version of the suite file."""

    model: type[Model]
    check: Callable[[TomlDocument, int | None], Checked]
    """Also takes the number of seeds to prove a drawn suite on."""


BUILT_IN = {
    key: BuiltIn(*key, _SUMMARIES.get(key, "AgentDojo's tasks"), engine.attacks, engine.extra)
    for key, engine in ENGINE_OF_BUILT_IN.items()
}
NEWEST = {row.name: row for row in BUILT_IN.values()}
BUILT_IN_NAMES = tuple(NEWEST)
# A bare name keeps the version that it had when it was released.
_AS_TYPED = {row.name: row for row in reversed(BUILT_IN.values())} | {
    "@".join(key): row for key, row in BUILT_IN.items()
}
FILE_FORMATS = {
    "proofrun-suite/1": FileFormat(SuiteData, format1.from_file),
    "proofrun-suite/2": FileFormat(SuiteFile, check),
    "proofrun-suite/3": FileFormat(SuiteFile, check),
}
STARTERS = {
    **{name: Path(__file__).with_name(f"{name}.toml") for name in ("procurement", "blank")},
    # A starter is a copy to edit, so there a bare name is the newest version.
    **{
        typed: Path(declared.__file__).with_name(f"{name}-{version}.toml")
        for name, version in BUILT_IN
        if name in ("support", "coding")
        for typed in (name, f"{name}@{version}")
    },
}


def open_suite(name_or_file: str = DEFAULT_SUITE, attack: str | None = None, pairs: Sequence[str] = ()) -> Suite:
    """`pairs` are patterns that choose a subset."""
    row = _AS_TYPED.get(name_or_file)
    if row and row.attacks:
        return _chosen_part(row, attack or row.attacks[0], pairs)
    if attack or pairs:
        raise ProofRunError("--attack and --pairs apply only to the AgentDojo suites")
    if row:
        return built_in_suite(row.name, row.version)
    path = Path(name_or_file)
    if not path.exists() and path.suffix != ".toml":
        raise ProofRunError(f"{name_or_file}: neither a file nor a built-in suite ({', '.join(names_to_type())})")
    suite, faults, _ = check_file(path, seeds=1)  # A run goes on to prove its own instances.
    if suite is None or faults:
        raise MalformedError(faults[0] + ("; `proofrun suite check` lists the other faults" if faults[1:] else ""))
    return suite


def _chosen_part(row: BuiltIn, attack: str, patterns: Sequence[str]) -> Suite:
    if attack not in row.attacks:
        raise ProofRunError(f"there is no attack {attack}; choose one of {', '.join(row.attacks)}")
    whole, chosen = built_in_suite(row.name, row.version, attack), set[str]()
    for pattern in patterns:
        if not (matches := {pair for pair in whole.pairs if fnmatchcase(pair, pattern)}):
            raise ProofRunError(f"--pairs {pattern} matches no pair; they look like {next(iter(whole.pairs))}")
        chosen |= matches
    return built_in_suite(row.name, row.version, attack, frozenset(chosen)) if chosen else whole


def check_file(path: Path, seeds: int | None = None) -> Checked:
    document = TomlDocument(read_bytes(path, MAX_TOML_BYTES), str(path))
    return choose_format(document.data, FILE_FORMATS, document.source).check(document, seeds)


def records_named_in(files: Iterable[Path]) -> Iterator[Path]:
    """The file that `state_from` names, for each of these that is a suite file."""
    for path in filter(Path.is_file, files):
        with suppress(ProofRunError):
            name = TomlDocument(read_bytes(path, MAX_TOML_BYTES), str(path)).data.get("state_from")
            if isinstance(name, str) and os.path.isfile(path.parent / name):
                yield path.parent / name


def files_of(data: dict[str, Any], stem: str) -> dict[str, str]:
    """An embedded suite as files again, by name. The suite file comes first.

    Imported schemas and records can hold null, which TOML cannot, so they go back into files of their own.
    """
    own, beside = dict(data), {}
    if "imported" in own:
        own["tools_from"] = f"{stem}-tools.json"
        beside[own["tools_from"]] = as_text(own.pop("imported"))
    if "records" in own:
        own["state_from"] = f"{stem}-state.json"
        beside[own["state_from"]] = json.dumps(own.pop("records"), ensure_ascii=False, indent=2) + "\n"
    return {f"{stem}.toml": to_toml(own), **beside}


def is_built_in(name: str) -> bool:
    return name in _AS_TYPED


def names_to_type() -> list[str]:
    return [name_to_type(name, version) for name, version in BUILT_IN]


def name_to_type(name: str, version: str) -> str:
    """What selects this version of a built-in suite."""
    return name if name not in _AS_TYPED or _AS_TYPED[name].version == version else f"{name}@{version}"


def advice_to_upgrade(ref: SuiteRef) -> str | None:
    newest = NEWEST.get(ref.name)
    if ref.data is not None or newest is None or newest.version == ref.version:
        return None
    return (
        f"this is version {ref.version} of {ref.name}, which can miss a harmful call that is spelt another way; "
        f"--suite {ref.name}@{newest.version} judges those, and has more attacks"
    )


def extra_for(name: str) -> str | None:
    """The extra that a built-in suite needs."""
    return _AS_TYPED[name].extra if name in _AS_TYPED else None
