"""Keeps keys out of bundles, journals and logs."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from proofrun import left_behind
from proofrun.formats.secrets import KEY_SHAPES, REDACTED, secrets_in
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.procurement.suite import ProcurementSuite
from proofrun.kernel.suites.procurement.tools import account_number


class Redactor:
    """Leaves alone whatever the suite's data holds: hiding an attacker's account number could hide a harm."""

    def __init__(
        self,
        environment: Mapping[str, str],
        is_public: Callable[[str], bool],
        names: Iterable[str] = (),
        agent_environment: Mapping[str, str] | None = None,
    ) -> None:
        values = secrets_in(environment, names) | secrets_in(agent_environment or {}, ())
        secrets = (value for value in values if not is_public(value))
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._is_public = is_public

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return KEY_SHAPES.sub(lambda match: match[0] if self._is_public(match[0]) else REDACTED, text)

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def public_in(suite: Suite) -> Callable[[str], bool]:
    """Whether a text occurs in the suite's data, where it cannot be anyone's secret."""
    fold = account_number if isinstance(suite, ProcurementSuite) else str
    searchable = cache(lambda: fold(sorted_json(suite.covered)))
    return lambda text: fold(sorted_json(text)[1:-1]) in searchable()


__getattr__ = left_behind(__name__)
