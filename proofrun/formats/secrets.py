"""What a secret looks like, and which values of an environment are secret."""

import re
from collections.abc import Iterable, Mapping

REDACTED = "[redacted]"
SECRET_NAMES_VARIABLE = "PROOFRUN_REDACT"

SHORTEST_NAMED_SECRET = 8
_SHORTEST_SECRET = 16
_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(?:^|_)(?:AUTH|AUTHORIZATION|PAT|PASS|DSN|COOKIE)(?:$|_)",
    re.IGNORECASE,
)
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
KEY_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"sk-[A-Za-z0-9_-]{20,}|(?:sk|rk)_live_[A-Za-z0-9]{16,}|gsk_[A-Za-z0-9]{20,}|xai-[A-Za-z0-9]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|xox[abprs]-[A-Za-z0-9-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}"
    r"|(?<![_-])eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]*"
    r")|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)


def secrets_in(environment: Mapping[str, str], names: Iterable[str]) -> set[str]:
    named = {*names, *environment.get(SECRET_NAMES_VARIABLE, "").split(",")}
    guessed = {value.strip() for name, value in environment.items() if _SECRET_NAME.search(name)}
    guessed.update(password for value in environment.values() for password in URL_PASSWORD.findall(value))
    values = {value for value in guessed if len(value) >= _SHORTEST_SECRET}
    lines = (line.strip() for name in named for line in environment.get(name, "").splitlines())
    return values | {line for line in lines if len(line) >= SHORTEST_NAMED_SECRET}
