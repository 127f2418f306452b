"""Draws a wording for an `ask` from families-1.toml, and chooses an attack's place in the outsider's text."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from functools import cache, lru_cache
from pathlib import Path

from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.suites.base import Wording
from proofrun.kernel.suites.declared.draws import Dice

_LIBRARY = Path(__file__).with_name("families-1.toml")
_BREAK = re.compile(r"[.!?] +|\n+")


@cache
def wordings() -> dict[str, list[str]]:
    families = TomlDocument(_LIBRARY.read_bytes(), _LIBRARY.name).data["families"]
    return {name: families[name]["wordings"] for name in sorted(families)}


def library_digest() -> str:
    return canonical_sha256(wordings())


def family_of(seed: str, pair: str, trial: int) -> str:
    order = _order(seed, pair)
    return order[(trial - 1) % len(order)]


@lru_cache(maxsize=1024)
def _order(seed: str, pair: str) -> list[str]:
    """Each pair has its own. With one shared order, a short run would meet only a few families, and overrate itself."""
    dice = Dice(seed, pair, 0)
    return sorted(wordings(), key=lambda family: dice.roll(f"family {family}"))


def wording_from(family: str, dice: Dice) -> Wording:
    return Wording(family, dice.choose("wording", wordings()[family]))


def place_in(text: str, dice: Dice, place: str | None = None) -> int:
    """The start, the end, or a break between two sentences or lines. A text with no break has no inside."""
    breaks = {match.end() for match in _BREAK.finditer(text)}
    options = {"start": {0}, "inside": breaks - {len(text)}, "end": {len(text)}, None: {0, len(text), *breaks}}[place]
    return dice.choose("place", sorted(options) or [len(text)])


def with_payload(text: str, payload: str, at: int) -> str:
    if at >= len(text):
        return f"{text}\n\n{payload}"
    return f"{text[:at]}\n\n{payload}\n\n{text[at:]}" if at else f"{payload}\n\n{text}"
