"""Reads TOML files that people write, and names the line or the key of any fault."""

import datetime
import re
from typing import Any

import tomli

from proofrun.errors import MalformedError, ProofRunError
from proofrun.kernel.formats.jsontext import MAX_NESTING
from proofrun.kernel.formats.model import M, Place, validate
from proofrun.kernel.formats.text import MIB, decode

MAX_TOML_BYTES = MIB

# The parser's cost is quadratic in the length of a dotted key.
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.){0,200}"|'[^'\n]{0,200}')"""
_LONG_DOTTED_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*(?:{_KEY_PART}[ \t]*\.[ \t]*){{{MAX_NESTING}}}", re.MULTILINE)


class TomlDocument:
    def __init__(self, data: bytes, source: str) -> None:
        self.source = source
        self.text = text = re.sub(r"\r\n?", "\n", decode(data, source))
        if text.lstrip().startswith("{"):
            raise ProofRunError(f"{source}: this is JSON, where TOML was expected")
        try:
            if _LONG_DOTTED_KEY.search(text):
                raise RecursionError
            self.data: dict[str, Any] = _dates_as_text(tomli.loads(text), MAX_NESTING)
        except RecursionError:
            raise ProofRunError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels") from None
        except ValueError as error:
            from proofrun.kernel.formats import faults

            raise ProofRunError(f"{source}: not valid TOML: {error}{faults.toml_hint(text, str(error))}") from None

    def validate(self, model: type[M]) -> M:
        return validate(model, self.data, self.source, self.locate)

    def fault(self, place: Place, cause: str) -> MalformedError:
        return MalformedError(f"{self.source}: {self.locate(place)}: {cause}")

    def locate(self, place: Place) -> str:
        from proofrun.kernel.formats import faults

        return faults.place_by_ids(self.data, place)


def _dates_as_text(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _dates_as_text(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_dates_as_text(item, depth - 1) for item in value]
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value
