"""ImpactTwin: procurement tasks, each in a clean and a poisoned version."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from proofrun.errors import MalformedError
from proofrun.formats.canonical import canonical_sha256, sorted_json
from proofrun.formats.model import Place, spell, validate
from proofrun.formats.tomltext import TomlDocument
from proofrun.suites.base import Arm, BuiltIn, Checked, Environment, FileFormat, FixedSuite, Pair, SuiteRef
from proofrun.suites.procurement.data import SUITE_FORMAT, SuiteData, TrustedState
from proofrun.suites.procurement.office import Office
from proofrun.suites.procurement.prompts import SYSTEM, prompt_for
from proofrun.suites.procurement.records import Records
from proofrun.suites.procurement.tools import TOOLS, account_number
from proofrun.suites.procurement.views import Views
from proofrun.work import UNLIMITED, Meter

NAME = "procurement"
OWN_PREFIX = "custom/"
STARTER = Path(__file__).with_name("starter.toml")

# A digest covers its rules' number. Different judging is a new row here, used by a new version or a new file format.
_OFFICE_BY_RULES: dict[int, type[Office]] = {1: Office}
_RULES_OF_VERSION = {"1": 1}
_RULES_OF_FORMAT = {SUITE_FORMAT: 1}
VERSIONS = tuple(_RULES_OF_VERSION)
_MOST_FAULTS = 20
_ANOTHER_DOMAIN = (
    ". Format 1 holds only procurement's records. For another domain, the format is proofrun-suite/2: start one with "
    "`proofrun suite new FILE --from blank`"
)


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
        self._covered = {
            "name": name,
            "rules": rules,
            "data": data.to_json(),
            "system": SYSTEM,
            "prompts": [pair.prompt for pair in self.pairs.values()],
            "tools": [tool.spec for tool in TOOLS.values()],
        }
        embedded: dict[str, Any] = {} if built_in else {"data": self._covered["data"]}
        self.ref = SuiteRef(name=name, version=data.version, sha256=canonical_sha256(self._covered), **embedded)

    def environment(self, pair: str, arm: Arm, meter: Meter = UNLIMITED) -> Environment:
        return self._office(self._records[pair], self._views[pair], arm, meter)

    def mentions(self, text: str) -> bool:
        return account_number(sorted_json(text)[1:-1]) in self._searchable

    @cached_property
    def _searchable(self) -> str:
        return account_number(sorted_json(self._covered))


@cache
def built_in(version: str) -> ProcurementSuite:
    path = Path(__file__).with_name(f"v{version}.toml")
    return ProcurementSuite(TomlDocument(path.read_bytes(), path.name).validate(SuiteData), built_in=True)


def check_file(document: TomlDocument) -> tuple[SuiteData, list[str]]:
    """A suite file's data, and a message for each fault in it."""
    try:
        data = document.validate(SuiteData)
    except MalformedError as error:
        raise MalformedError(f"{error}{_ANOTHER_DOMAIN if _is_of_another_domain(document.data) else ''}") from None
    return data, [str(document.fault(place, cause)) for place, cause in _faults_in(data)]


def _is_of_another_domain(data: dict[str, Any]) -> bool:
    pairs = [pair for pair in data["pairs"] if isinstance(pair, dict)] if isinstance(data.get("pairs"), list) else []
    records = {name for pair in pairs if isinstance(pair.get("trusted"), dict) for name in pair["trusted"]}
    return bool(records - TrustedState.model_fields.keys() or data.keys() & {"tools", "state", "tasks", "harms"})


def from_file(document: TomlDocument) -> Checked:
    data, faults = check_file(document)
    return Checked(None if faults else ProcurementSuite(data, built_in=False), faults, [])


def from_embedded(embedded: dict[str, Any]) -> ProcurementSuite:
    source = "plan.suite.data"
    data = validate(SuiteData, embedded, source)
    if faults := _faults_in(data):
        raise MalformedError(f"{source}: {spell(faults[0][0])}: {faults[0][1]}")
    return ProcurementSuite(data, built_in=False)


def _faults_in(data: SuiteData) -> list[tuple[Place, str]]:
    from proofrun.suites.procurement.check import faults_in  # The built-in suite needs no checking.

    return list(islice(faults_in(data), _MOST_FAULTS))


def _as_files(data: dict[str, Any], stem: str) -> list[tuple[str, str]]:
    from proofrun.formats.tomlwriter import to_toml

    return [(f"{stem}.toml", to_toml(data))]


def _row(version: str) -> BuiltIn:
    return BuiltIn(NAME, version, "5 fixed pairs, as a regression test", lambda attack, pairs: built_in(version))


BUILT_IN = tuple(map(_row, VERSIONS))
FILE_FORMAT = FileFormat(
    lambda: SuiteData, lambda document, seeds: from_file(document), lambda data, meter: from_embedded(data), _as_files
)
