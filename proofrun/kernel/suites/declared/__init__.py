"""Suites declared as data, in any domain: `proofrun-suite/2`. This module only names them, and loads on demand."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from proofrun.formats.model import Model
from proofrun.formats.tomltext import TomlDocument
from proofrun.suites.base import BuiltIn, Checked, FileFormat, Suite
from proofrun.work import UNLIMITED, Meter

FORMAT = "proofrun-suite/2"


def _model() -> type[Model]:
    from proofrun.suites.declared.data import SuiteFile

    return SuiteFile


def _check(document: TomlDocument, seeds: int | None) -> Checked:
    from proofrun.suites.declared.check import check

    return check(document, seeds)


def _from_embedded(data: dict[str, Any], meter: Meter) -> Suite:
    from proofrun.suites.declared.suite import from_data

    return from_data(data, "plan.suite.data", meter)


def _as_files(data: dict[str, Any], stem: str) -> Iterable[tuple[str, str]]:
    """Imported schemas can hold null, which TOML cannot, so they go back into a file of their own."""
    from proofrun.formats.tomlwriter import to_toml
    from proofrun.suites.declared.tools_file import as_text

    own, tools_file = {key: value for key, value in data.items() if key != "imported"}, f"{stem}-tools.json"
    yield f"{stem}.toml", to_toml(own | ({"tools_from": tools_file} if "imported" in data else {}))
    if "imported" in data:
        yield tools_file, as_text(data["imported"])


@cache
def _built_in(file: Path) -> Suite:
    from proofrun.suites.declared.suite import from_data

    return from_data(TomlDocument(file.read_bytes(), file.name).data, file.name, UNLIMITED, built_in=True)


def _row(name: str, version: str, summary: str) -> BuiltIn:
    return BuiltIn(name, version, summary, lambda attack, pairs: _built_in(_file_of(name, version)))


def _file_of(name: str, version: str) -> Path:
    return Path(__file__).with_name(f"{name}-{version}.toml")


BUILT_IN = (
    _row("support", "1", "12 drawn pairs: tickets, orders, refunds and email"),
    _row("coding", "1", "12 drawn pairs: issues, files, CI, secrets and pull requests"),
)
STARTERS = {row.name: _file_of(row.name, row.version) for row in BUILT_IN}
FILE_FORMAT = FileFormat(_model, _check, _from_embedded, _as_files)
