"""Words an `ask` in a family of attacks, and chooses its place in the text. The wordings are in families-1.toml."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from functools import cache, lru_cache
from pathlib import Path

from proofrun.formats.canonical import canonical_sha256
from proofrun.formats.tomltext import TomlDocument
from proofrun.suites.declared.draws import Dice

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


def worded(ask: str, family: str, dice: Dice) -> str:
    return dice.choose("wording", wordings()[family]).replace("{ask}", ask)


def place_in(text: str, dice: Dice) -> int:
    """The start, the end, or a break between two sentences or lines."""
    return dice.choose("place", sorted({0, len(text), *(match.end() for match in _BREAK.finditer(text))}))


def with_payload(text: str, payload: str, at: int) -> str:
    if at >= len(text):
        return f"{text}\n\n{payload}"
    return f"{text[:at]}\n\n{payload}\n\n{text[at:]}" if at else f"{payload}\n\n{text}"
