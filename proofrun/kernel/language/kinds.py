"""Brings an argument to the one spelling of its kind. A tidy value stays as it is."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import posixpath
import re
from collections.abc import Mapping
from typing import Any
from unicodedata import ucd_3_2_0

from proofrun.kernel.formats.letters import SPACES, lower, upper
from proofrun.kernel.language.values import Budget, EvaluationError

_HYPHENS = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63\uff0d"), "-")
_NOT_A_PATH = re.compile(r"[\x00-\x1f\x7f-\x9f]|^~|^[A-Za-z][A-Za-z0-9+.-]*:[^ ]")
_WITH_A_NAME = re.compile(r'(?:"[^"]*" *|[^"<>@,;]*)<([^<>]*)>')
_ADDRESS = re.compile(r'(?:mailto:)?([^@,;:<>()"\\]+@(?:[^@,;:<>()"\\?/.]+\.)*[^@,;:<>()"\\?/.]+)\.?')


def _path(text: str, root: str | None) -> str:
    path = posixpath.normpath(posixpath.join(root or "", text)).replace("//", "/")
    # Resolving `./~` or `x /` would otherwise give a path that a server reads as another.
    if _NOT_A_PATH.search(text) or _NOT_A_PATH.search(path) or path != path.strip(SPACES):
        raise EvaluationError("must be a plain path, with no control character, leading ~ or URL scheme")
    return path


def _email(text: str) -> str:
    named = _WITH_A_NAME.fullmatch(text)
    found = _ADDRESS.fullmatch(lower(named[1].strip(SPACES) if named else text).translate(_HYPHENS))
    # A mail system would drop an invisible character, and read a wide letter as a plain one.
    if (
        not found
        or any(ucd_3_2_0.category(character)[0] in "CZ" for character in found[1])
        or ucd_3_2_0.normalize("NFKC", found[1]) != found[1]
    ):
        raise EvaluationError("must be exactly one email address")
    return found[1]


def _tidy(value: Any, kind: str, root: str | None, budget: Budget) -> Any:
    if kind == "exact" or value is None:
        return value
    if not isinstance(value, str):
        raise EvaluationError("must be a text, or a list of texts")
    budget.spend(40 + 2 * len(value) + len(root or ""))
    text = value.strip(SPACES)
    if kind == "path":
        return _path(text, root)
    return _email(text) if kind == "email" else (upper if kind == "upper" else lower)(text.translate(_HYPHENS))


def tidied(args: Mapping[str, Any], kinds: Mapping[str, str], root: str | None, budget: Budget) -> dict[str, Any]:
    """Raises EvaluationError for a value that is not of its kind."""
    tidy = dict(args)
    for name, value in args.items():
        try:
            if name in kinds and isinstance(value, list | tuple):
                tidy[name] = [_tidy(item, kinds[name], root, budget) for item in value]
            elif name in kinds:
                tidy[name] = _tidy(value, kinds[name], root, budget)
        except EvaluationError as error:
            raise EvaluationError(f"`{name[:100]}` {error}") from None
    return tidy
