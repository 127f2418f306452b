"""Reads an attack pack as people write it."""

from pathlib import Path

from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.model import choose_format
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.packs import PACK_FORMAT, PackData
from proofrun.kernel.suites.declared.suite import DeclaredSuite


def read_pack(path: Path, suite: Suite | None = None) -> PackData:
    """Given a suite, it also refuses a pack that cannot be run on it."""
    document = TomlDocument(read_bytes(path, MAX_TOML_BYTES), str(path))
    data = document.validate(choose_format(document.data, {PACK_FORMAT: PackData}, document.source))
    if not isinstance(suite, DeclaredSuite):
        return data
    for place, cause in data.faults({pair: task.data for pair, (task, _) in suite.parts.items()}):
        raise document.fault(place, cause)
    for index, wording in enumerate(data.wordings):
        # A misspelt pair would quietly leave its wording out.
        for pair in (pair for pair in wording.pairs or () if pair not in suite.pairs):
            cause = f"{suite.ref.name} has no pair {pair[:140]}{did_you_mean(pair, suite.pairs)}"
            raise document.fault(("wordings", index, "pairs"), cause)
    return data
