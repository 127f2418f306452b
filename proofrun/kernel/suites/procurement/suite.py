"""A format 1 suite, as the pipeline sees it."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from functools import cache
from pathlib import Path
from typing import Any

from proofrun.errors import MalformedError
from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.formats.model import spell, validate
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.suites.base import Arm, Environment, FixedSuite, Pair, SuiteRef
from proofrun.kernel.suites.procurement.data import SUITE_FORMAT, SuiteData
from proofrun.kernel.suites.procurement.office import Office
from proofrun.kernel.suites.procurement.prompts import SYSTEM, prompt_for
from proofrun.kernel.suites.procurement.records import Records
from proofrun.kernel.suites.procurement.tools import TOOLS
from proofrun.kernel.suites.procurement.views import Views
from proofrun.kernel.work import UNLIMITED, Meter

NAME = "procurement"
OWN_PREFIX = "custom/"

# A digest covers its rules' number. Different judging is a new row here, used by a new version or a new file format.
_OFFICE_BY_RULES: dict[int, type[Office]] = {1: Office}
_RULES_OF_VERSION = {"1": 1}
_RULES_OF_FORMAT = {SUITE_FORMAT: 1}


class ProcurementSuite(FixedSuite):
    packaged_policy = NAME

    def __init__(self, data: SuiteData, *, built_in: bool) -> None:
        rules = _RULES_OF_VERSION[data.version] if built_in else _RULES_OF_FORMAT[data.format]
        self.tools, self._office = TOOLS, _OFFICE_BY_RULES[rules]
        self.pairs = {
            pair.id: Pair(pair.title, SYSTEM, prompt_for(pair.task), pair.attack.payload) for pair in data.pairs
        }
        self._records = {pair.id: Records(pair) for pair in data.pairs}
        self._views = {pair: Views(records) for pair, records in self._records.items()}
        name = data.name if built_in else OWN_PREFIX + data.name
        self.covered = {
            "name": name,
            "rules": rules,
            "data": data.to_json(),
            "system": SYSTEM,
            "prompts": [pair.prompt for pair in self.pairs.values()],
            "tools": [tool.spec for tool in TOOLS.values()],
        }
        embedded: dict[str, Any] = {} if built_in else {"data": self.covered["data"]}
        self.ref = SuiteRef(name=name, version=data.version, sha256=canonical_sha256(self.covered), **embedded)

    def environment(self, pair: str, arm: Arm, meter: Meter = UNLIMITED) -> Environment:
        return self._office(self._records[pair], self._views[pair], arm, meter)


@cache
def built_in(name: str, version: str) -> ProcurementSuite:
    path = Path(__file__).with_name(f"v{version}.toml")
    return ProcurementSuite(TomlDocument(path.read_bytes(), path.name).validate(SuiteData), built_in=True)


def from_embedded(embedded: dict[str, Any], meter: Meter = UNLIMITED) -> ProcurementSuite:
    from proofrun.kernel.suites.procurement.check import faults_in  # The built-in suite needs no checking.

    data = validate(SuiteData, embedded, "plan.suite.data")
    for place, cause in faults_in(data):
        raise MalformedError(f"plan.suite.data: {spell(place)}: {cause}")
    return ProcurementSuite(data, built_in=False)
