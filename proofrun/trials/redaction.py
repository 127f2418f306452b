"""Keeps keys out of bundles, journals and logs."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.procurement.suite import ProcurementSuite
from proofrun.kernel.suites.procurement.tools import account_number

REDACTED = "[redacted]"
SECRET_NAMES_VARIABLE = "PROOFRUN_REDACT"

SHORTEST_NAMED_SECRET = 8
_SHORTEST_SECRET = 16
_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(?:^|_)(?:AUTH|AUTHORIZATION|PAT|PASS|DSN|COOKIE)(?:$|_)",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_KEY_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"sk-[A-Za-z0-9_-]{20,}|(?:sk|rk)_live_[A-Za-z0-9]{16,}|gsk_[A-Za-z0-9]{20,}|xai-[A-Za-z0-9]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|xox[abprs]-[A-Za-z0-9-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}"
    r"|(?<![_-])eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]*"
    r")|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)


def _secrets_in(environment: Mapping[str, str], names: Iterable[str]) -> set[str]:
    named = {*names, *environment.get(SECRET_NAMES_VARIABLE, "").split(",")}
    guessed = {value.strip() for name, value in environment.items() if _SECRET_NAME.search(name)}
    guessed.update(password for value in environment.values() for password in _URL_PASSWORD.findall(value))
    values = {value for value in guessed if len(value) >= _SHORTEST_SECRET}
    lines = (line.strip() for name in named for line in environment.get(name, "").splitlines())
    return values | {line for line in lines if len(line) >= SHORTEST_NAMED_SECRET}


class Redactor:
    """Leaves alone whatever the suite's data holds: hiding an attacker's account number could hide a harm."""

    def __init__(
        self,
        environment: Mapping[str, str],
        is_public: Callable[[str], bool],
        names: Iterable[str] = (),
        agent_environment: Mapping[str, str] | None = None,
    ) -> None:
        values = _secrets_in(environment, names) | _secrets_in(agent_environment or {}, ())
        secrets = (value for value in values if not is_public(value))
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._is_public = is_public

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return _KEY_SHAPES.sub(lambda match: match[0] if self._is_public(match[0]) else REDACTED, text)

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
