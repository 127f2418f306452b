"""Reads TOML files that people write, and names the line or the key of any fault."""

import datetime
import re
import sys
from typing import Any

from proofrun.errors import MalformedError, ProofRunError
from proofrun.formats.files import MIB, decode
from proofrun.formats.jsontext import MAX_NESTING
from proofrun.formats.model import M, Place, spell, validate
from proofrun.moved import moved

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_TOML_BYTES = MIB

# The parser's cost is quadratic in the length of a dotted key.
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.){0,200}"|'[^'\n]{0,200}')"""
_LONG_DOTTED_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*(?:{_KEY_PART}[ \t]*\.[ \t]*){{{MAX_NESTING}}}", re.MULTILINE)


class TomlDocument:
    def __init__(self, data: bytes, source: str) -> None:
        self.source = source
        self._text = re.sub(r"\r\n?", "\n", decode(data, source))
        if self._text.lstrip().startswith("{"):
            raise ProofRunError(f"{source}: this is JSON, where TOML was expected")
        try:
            if _LONG_DOTTED_KEY.search(self._text):
                raise RecursionError
            self.data: dict[str, Any] = _dates_as_text(tomllib.loads(self._text), MAX_NESTING)
        except RecursionError:
            raise ProofRunError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels") from None
        except ValueError as error:
            raise ProofRunError(f"{source}: not valid TOML: {error}{self._syntax_hint(str(error))}") from None

    def validate(self, model: type[M]) -> M:
        return validate(model, self.data, self.source, self.locate)

    def fault(self, place: Place, cause: str) -> MalformedError:
        return MalformedError(f"{self.source}: {self.locate(place)}: {cause}")

    def locate(self, place: Place) -> str:
        """For example `rules[pay-verified].when`: tables in a list go by their id."""
        named: list[str] = []
        value: Any = self.data
        for part in place:
            value = _child(value, part)
            has_id = isinstance(part, int) and isinstance(value, dict) and isinstance(value.get("id"), str)
            named.append(
                f"[{value['id'][:60]}]" if has_id else f"[{part}]" if isinstance(part, int) else f".{spell([part])}"
            )
        return "".join(named).lstrip(".")

    def _syntax_hint(self, message: str) -> str:
        match = re.search(r"line (\d+)", message)
        line = self._text.split("\n")[int(match[1]) - 1] if match else ""
        if re.search("[\u201c\u201d\u2018\u2019]", line):
            return "; that line has curly quotes, and TOML needs straight ones"
        if line.startswith("```"):
            return "; remove the Markdown fence"
        return "; that line has a no-break space" if "\u00a0" in line else ""


def _child(value: Any, part: str | int) -> Any:
    if isinstance(value, dict):
        return value.get(part)
    return value[part] if isinstance(value, list) and isinstance(part, int) and part < len(value) else None


def _dates_as_text(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _dates_as_text(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_dates_as_text(item, depth - 1) for item in value]
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value


__getattr__ = moved(to_toml="proofrun.formats.tomlwriter")
