"""Whether a text holds a value, however it is spelt. It uses Unicode 3.2, the one table that every Python carries."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re
from functools import lru_cache
from typing import Any
from unicodedata import ucd_3_2_0

from proofrun.kernel.formats.letters import lower, upper
from proofrun.kernel.language.values import Budget, EvaluationError, weigh

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
_FILLERS = "\u115f\u1160"  # Letters, but blank ones.
# Small letters that pass for Latin ones, as they are or as capitals: Cyrillic, Greek, and Latin's own variants.
_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0441\u0501\u0435\u043d\u04bb\u0456\u0458\u043a\u04cf\u043c\u043e\u0440\u051b\u0455\u0442\u051d"
    "\u0445\u0443\u03b1\u03b2\u03b5\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c7\u03c5\u03b6\u0251\u0261"
    "\u1d00\u0299\u1d04\u1d05\u1d07\ua730\u0262\u029c\u026a\u1d0a\u1d0b\u029f\u1d0d\u0274\u1d0f\u1d18\u0280\ua731"
    "\u1d1b\u1d1c\u1d20\u1d21\u028f\u1d22",
    "abcdehhijkimopqstw" + "xyabehikmnoptxyzag" + "abcdefghijklmnoprs" + "tuvwyz",
)
_STEPS_A_CHARACTER = 24


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """Its letters and digits, in lower case and without accents."""
    parts = lower(upper(ucd_3_2_0.normalize("NFKD", character))).translate(_LOOK_ALIKES)
    kept = (part for part in parts if ucd_3_2_0.category(part)[0] in "LN" and part not in _FILLERS)
    return "".join(str(ucd_3_2_0.decimal(part, part)) for part in kept)


def folded(value: Any, budget: Budget) -> bytes:
    """The letters and digits of a text, or of all that a list or a table holds."""
    if type(value) is dict or type(value) is list:
        weigh(value, budget)
        items = [*value.values(), *value] if type(value) is dict else value
        return b"".join(folded(item, budget) for item in items)
    budget.spend(4)
    text = value if isinstance(value, str) else "" if value is None else str(value)
    # One mail is held against every customer, and is folded only once.
    if text not in budget.folded:
        budget.spend(8 + len(text) // 8 + _STEPS_A_CHARACTER * (len(text) - len(text.encode("ascii", "ignore"))))
        plain = text if text.isascii() else _BEYOND_ASCII.sub(lambda found: _plain(found[0]), text)
        budget.folded[text] = plain.encode().lower().translate(None, _ASCII_SIGNS)
    return budget.folded[text]


def mentions(budget: Budget, text: Any, value: Any) -> bool:
    if type(value) in (dict, list, bool) or not (part := folded(value, budget)):
        raise EvaluationError("mentions looks for one text or number, which must have a letter or a digit")
    whole = folded(text, budget)
    budget.spend(len(whole) * (8 + min(len(part), 1024)) // 512)
    return part in whole
