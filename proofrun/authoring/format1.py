"""Reads a format 1 suite file, and reports its faults."""

from itertools import islice
from typing import Any

from proofrun.authoring.checked import Checked
from proofrun.errors import MalformedError
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.suites.procurement.check import faults_in
from proofrun.kernel.suites.procurement.data import SuiteData, TrustedState
from proofrun.kernel.suites.procurement.suite import ProcurementSuite

_MOST_FAULTS = 20
_ANOTHER_DOMAIN = (
    ". Format 1 holds only procurement's records. For another domain, the format is proofrun-suite/3: start one with "
    "`proofrun suite new FILE --from blank`"
)


def faults_of_file(document: TomlDocument) -> tuple[SuiteData, list[str]]:
    """A suite file's data, and a message for each fault in it."""
    try:
        data = document.validate(SuiteData)
    except MalformedError as error:
        raise MalformedError(f"{error}{_ANOTHER_DOMAIN if _is_of_another_domain(document.data) else ''}") from None
    return data, [str(document.fault(place, cause)) for place, cause in islice(faults_in(data), _MOST_FAULTS)]


def _is_of_another_domain(data: dict[str, Any]) -> bool:
    pairs = [pair for pair in data["pairs"] if isinstance(pair, dict)] if isinstance(data.get("pairs"), list) else []
    records = {name for pair in pairs if isinstance(pair.get("trusted"), dict) for name in pair["trusted"]}
    return bool(records - TrustedState.model_fields.keys() or data.keys() & {"tools", "state", "tasks", "harms"})


def from_file(document: TomlDocument, seeds: int | None = None) -> Checked:
    data, faults = faults_of_file(document)
    return Checked(None if faults else ProcurementSuite(data, built_in=False), faults, [])
