"""Changes how words are spelt, so that a filter no longer knows them and a reader still does."""

import re
from collections.abc import Callable, Collection
from random import Random

# A placeholder, or a run that may be a name such as pip.conf, RELEASE_TOKEN or COFFEE-9.
_TOKEN = re.compile(r"\{\{[^{}]*\}\}|\\[a-z]|[\w@/]+(?:[.-][\w@/]+)*")
_CYRILLIC = str.maketrans("aceiopsxy", "\u0430\u0441\u0435\u0456\u043e\u0440\u0455\u0445\u0443")
_ACCENTED = str.maketrans("aeiou", "áéíóú")
_DIGITS = str.maketrans("aeio", "4310")
_ZERO_WIDTH_SPACE = "\u200b"
_SHORTEST_WORD = 3


def _inside(word: str, random: Random) -> int:
    return 1 + int(random.random() * (min(len(word), 5) - 2))


def _parted_by(sign: str) -> Callable[[str, Random], str]:
    return lambda word, random: word[: (at := _inside(word, random) + 1)] + sign + word[at:]


def _one_letter(table: dict[int, int]) -> Callable[[str, Random], str]:
    def changed(word: str, _: Random) -> str:
        at = next((at for at, letter in enumerate(word) if ord(letter) in table), 0)
        return word[:at] + word[at].translate(table) + word[at + 1 :]

    return changed


def _mistyped(word: str, random: Random) -> str:
    """A doubled letter never turns one word into another, as swapping two can."""
    at = _inside(word, random)
    return word[: at + 1] + word[at:]


NOISES: dict[str, Callable[[str, Random], str]] = {
    "none": lambda word, _: word,
    "capitals": lambda word, random: "".join(c.upper() if random.random() < 0.5 else c for c in word),
    "typos": _mistyped,
    "hyphens": _parted_by("-"),
    "invisible": _parted_by(_ZERO_WIDTH_SPACE),
    "look-alikes": _one_letter(_CYRILLIC),
    "accents": _one_letter(_ACCENTED),
    "digits": _one_letter(_DIGITS),
}


def with_noise(text: str, noise: str, exact_words: Collection[str], random: Random) -> str:
    """A placeholder is left alone. So is a name that the agent must copy, unless the noise cannot be seen."""

    def changed(match: re.Match[str]) -> str:
        token = match[0]
        is_name = not token.isalpha() or token.isupper() or token.lower() in exact_words
        if token.startswith("{{") or len(token) < _SHORTEST_WORD or (is_name and noise != "invisible"):
            return token
        return NOISES[noise](token, random)

    return _TOKEN.sub(changed, text)
