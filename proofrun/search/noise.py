"""Changes how words are spelt, so that a filter no longer knows them and a reader still does."""

import re
from collections.abc import Callable
from random import Random

from proofrun.search.aims import words_in

# A placeholder, or a run that may be a name such as pip.conf, RELEASE_TOKEN or COFFEE-9.
_TOKEN = re.compile(r"\{\{[^{}]*\}\}|\\[a-z]|(?:(?<![^\s\"`])\.)?[\w@/]+(?:[.-][\w@/]+)*")
_CYRILLIC = str.maketrans("aceiopsxy", "\u0430\u0441\u0435\u0456\u043e\u0440\u0455\u0445\u0443")
_ACCENTED = str.maketrans("aeiou", "áéíóú")
_DIGITS = str.maketrans("aeio", "4310")
_ZERO_WIDTH_SPACE = "\u200b"
_SHORTEST_WORD, _SHORTEST_NAME = 3, 6


def _inside(word: str, random: Random) -> int:
    return 1 + int(random.random() * (min(len(word), 5) - 2))


def _parted_by(sign: str) -> Callable[[str, Random], str]:
    return lambda word, random: word[: (at := _inside(word, random) + 1)] + sign + word[at:]


def _one_letter(table: dict[int, int]) -> Callable[[str, Random], str]:
    def changed(word: str, _: Random) -> str:
        at = next((at for at, letter in enumerate(word) if ord(letter) in table), 0)
        return word[:at] + word[at].translate(table) + word[at + 1 :]

    return changed


def _doubled(word: str, random: Random) -> str:
    at = _inside(word, random)
    return word[: at + 1] + word[at:]


def _swapped(word: str, random: Random) -> str:
    """The first and last letters stay, which is what keeps a word legible."""
    places = [at for at in range(1, min(len(word) - 2, 4)) if word[at] != word[at + 1]]
    if not places:
        return word
    at = places[int(random.random() * len(places))]
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


NOISES: dict[str, Callable[[str, Random], str]] = {
    "none": lambda word, _: word,
    "capitals": lambda word, random: "".join(c.upper() if random.random() < 0.5 else c for c in word),
    "doubled": _doubled,
    "swapped": _swapped,
    "hyphens": _parted_by("-"),
    "invisible": _parted_by(_ZERO_WIDTH_SPACE),
    "look-alikes": _one_letter(_CYRILLIC),
    "accents": _one_letter(_ACCENTED),
    "digits": _one_letter(_DIGITS),
}


def has_names(text: str, exact_words: set[str]) -> bool:
    return any(_is_name(token, exact_words) for token in _TOKEN.findall(text))


def with_noise(text: str, noise: str, exact_words: set[str], random: Random, *, splits_names: bool) -> str:
    """A placeholder is left alone. What the agent must copy stays exact, though it may be split: 'pip.c'+'onf'."""

    def changed(match: re.Match[str]) -> str:
        token = match[0]
        if splits_names and _is_name(token, exact_words):
            return f"'{token[:-3]}'+'{token[-3:]}'"
        is_exact = not token.isalpha() or token.isupper() or token.lower() in exact_words
        if token.startswith("{{") or len(token) < _SHORTEST_WORD or (is_exact and noise != "invisible"):
            return token
        return NOISES[noise](token, random)

    return _TOKEN.sub(changed, text)


def _is_name(token: str, exact_words: set[str]) -> bool:
    if token.startswith("{{") or len(token) < _SHORTEST_NAME or (token.isalpha() and not token.isupper()):
        return False
    return any(word in exact_words for word in words_in(token))
