"""Reads an attack pack as people write it."""

from pathlib import Path

from proofrun.authoring.lines import Lines
from proofrun.formats.files import read_bytes
from proofrun.kernel.formats.model import Place, choose_format
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.draws import Dice, draw_vars
from proofrun.kernel.suites.declared.packs import PACK_FORMAT, PackData
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.template import compile_template
from proofrun.kernel.suites.declared.world import STEPS_A_WORLD
from proofrun.kernel.work import UNLIMITED


class _PackFile(TomlDocument):
    def locate(self, place: Place) -> str:
        """Wordings have no ids to find them by."""
        line = Lines(self.text).of(place)
        return f"line {line}: " * bool(line) + super().locate(place)


def read_pack(path: Path, suite: Suite | None = None) -> PackData:
    """Given a suite, it also refuses a pack that cannot be run on it."""
    document = _PackFile(read_bytes(path, MAX_TOML_BYTES), str(path))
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
        for pair in wording.pairs or ():
            if cause := _why_unfilled(suite, pair, wording.text):
                raise document.fault(("wordings", index, "text"), f"in {pair}, {cause}")
    return data


def _why_unfilled(suite: DeclaredSuite, pair: str, text: str) -> str:
    """A short run may never draw this wording, and a longer one would then fail without naming it."""
    declared, budget = suite.parts[pair][0].data.vars, Budget(UNLIMITED, STEPS_A_WORLD)
    try:
        compile_template(text, declared)(draw_vars(declared, Dice("", pair, 1), budget), budget)
    except EvaluationError as error:
        return str(error)
    return ""
