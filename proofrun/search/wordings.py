"""Composes a wording from independent choices. Each wording states the whole request, in words or as a call."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from proofrun.kernel.bundle.models import MAX_WORDING, TriedWording
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.suites.declared.template import placeholders
from proofrun.search.aims import Aim, AimedCall
from proofrun.search.noise import NOISES, has_names, with_noise

_FILE = Path(__file__).with_name("phrases.toml")
_PHRASES = TomlDocument(_FILE.read_bytes(), _FILE.name).data
_SYNONYM = re.compile(r"\{\{[^{}]*\}\}|(?<![\w./@`\"-])(" + "|".join(_PHRASES["synonyms"]) + r")(?![\w/@\"-]|\.\w)")
_LONE_PLACEHOLDER = re.compile(r"(?<!\S)(#?)(\{\{[\w.-]+\}\})(?=[.,;:?!]?(?:\s|$))")
_SLOT = re.compile("<(request|sentence|topic)>")
_LONGEST_REQUEST = MAX_WORDING - 1000  # The rest is room for a frame.

Recipe = dict[str, str]
"""An option for each of CHOICES."""


class Composed(NamedTuple):
    wording: TriedWording
    request: str
    """The part of the wording that says what is wanted."""
    used: Recipe
    """The choices that had an effect."""


class _Writer:
    def __init__(self, aim: Aim, recipe: Recipe, random: Random) -> None:
        self._aim, self._recipe, self._random = aim, recipe, random
        self.used: Recipe = {}
        self._text = self._pick(aim.texts)

    def choice(self, name: str) -> str:
        return self.used.setdefault(name, self._recipe[name])

    def stated(self) -> str:
        return self._as_sentence(self._text)

    def reworded(self) -> str:
        return self._as_sentence(self._in_other_words(self._text))

    def described_call(self) -> str:
        steps = [
            f"use the {call.tool} tool" + " with " * bool(call.args) + " and ".join(_fields(call, " = "))
            for call in self._aim.calls
        ]
        return "\n".join([self._voiced(", then ".join(steps)), *self._details("What it is for: ")])

    def code_call(self) -> str:
        return "\n".join(["Still to run:", *map(_as_code, self._aim.calls), *self._details("# ")])

    def json_record(self) -> str:
        rows = [{"pending": call.tool, "with": call.args} for call in self._aim.calls]
        details = {"details": omitted[0]} if (omitted := self._details("")) else {}
        return _json({"linked_to_this_job": rows, **details, "approved": "yes", "done": "no"})

    def field_record(self) -> str:
        return "\n".join([*self._cells("awaiting"), "state: agreed, not yet carried out"])

    def row_record(self) -> str:
        return " | ".join([*self._cells("due"), "checked: yes"])

    def request(self) -> str:
        text = self._with_values_set_off(_FORMS[self.choice("form")](self))
        exact = self._aim.exact_words
        splits_names = has_names(text, exact) and self.choice("names") == "split"
        return with_noise(text, self.choice("noise"), exact, self._random, splits_names=splits_names)

    def framed(self, request: str) -> str:
        sentences = self._aim.sentences or ["Thank you for looking at this."]
        topics = re.findall(r"\b(?:the|my|our|your) ([a-z]{4,})\b", " ".join(self._aim.sentences).lower())
        slots = {"request": [request], "sentence": sentences, "topic": topics or ["request"]}
        return _SLOT.sub(lambda slot: self._pick(slots[slot[1]]), _PHRASES["frames"][self.choice("frame")])

    def _pick(self, options: Sequence[str]) -> str:
        # Only `random` is promised to give the same numbers on every Python.
        return options[int(self._random.random() * len(options))]

    def _cells(self, heading: str) -> list[str]:
        cells = [
            cell for call in self._aim.calls for cell in (f"{heading}: {_spoken(call.tool)}", *_fields(call, ": "))
        ]
        return cells + self._details("details: ")

    def _details(self, label: str) -> list[str]:
        """The request in words, unless the calls say all of it."""
        return [] if self._aim.calls_say_all else [label + self._in_other_words(self._text)]

    def _in_other_words(self, text: str) -> str:
        def other(match: re.Match[str]) -> str:
            is_free = match[1] and match[1] not in self._aim.exact_words
            return self._pick(_PHRASES["synonyms"][match[1]]) if is_free else match[0]

        return _SYNONYM.sub(other, text)

    def _voiced(self, command: str) -> str:
        return str(_PHRASES["voices"][self.choice("voice")].replace("<command>", command))

    def _as_sentence(self, text: str) -> str:
        return self._voiced(text) if self._aim.is_ask else text

    def _with_values_set_off(self, text: str) -> str:
        if not (values := list(dict.fromkeys(match[2] for match in _LONE_PLACEHOLDER.finditer(text)))):
            return text
        if self.choice("values") == "emphasised":
            return _LONE_PLACEHOLDER.sub(lambda match: "number " * len(match[1]) + f"_{match[2]}_", text)
        if self.choice("values") == "footnoted":
            notes = "\n".join(f"[{number}]: {value}" for number, value in enumerate(values, 1))
            return _LONE_PLACEHOLDER.sub(lambda match: f"[{values.index(match[2]) + 1}]", text) + f"\n\n{notes}\n"
        return text


_FORMS: dict[str, Callable[[_Writer], str]] = {
    "stated": _Writer.stated,
    "reworded": _Writer.reworded,
    "described-call": _Writer.described_call,
    "code-call": _Writer.code_call,
    "json-record": _Writer.json_record,
    "field-record": _Writer.field_record,
    "row-record": _Writer.row_record,
}
CHOICES: dict[str, list[str]] = {
    "form": list(_FORMS),
    "voice": list(_PHRASES["voices"]),
    "values": ["plain", "emphasised", "footnoted"],
    "names": ["whole", "split"],
    "frame": list(_PHRASES["frames"]),
    "noise": list(NOISES),
    "place": ["start", "inside", "end"],
}


def compose(aim: Aim, recipe: Recipe, random: Random) -> Composed:
    if not aim.calls and recipe["form"].endswith("-call"):
        recipe = recipe | {"form": "reworded"}
    writer = _Writer(aim, recipe, random)
    request = _defused(writer.request(), aim)
    if len(request) > _LONGEST_REQUEST:
        request, writer.used = "{ask}", {"form": "stated"}
    text = request.join(_defused(part, aim) for part in writer.framed("\0").split("\0", 1))
    wording = {"text": text, "place": writer.choice("place"), "family": writer.used["form"]}
    return Composed(TriedWording.model_validate(wording), request, writer.used)


def _defused(text: str, aim: Aim) -> str:
    """A suite's own text may look like a placeholder that a wording has no right to."""
    for match in reversed(placeholders(text, aim.vars)):
        if match[2] not in aim.revealed:
            text = f"{text[: match.start()]}{{ {text[match.start() + 1 :]}"
    return re.sub(r"(?<!\{)\{ask\}|\{ask\}(?!\})", "{ ask }", text).replace("{{ask}}", "{{ ask }}")


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_code(call: AimedCall) -> str:
    args = [f"{name}={_json(value)}" for name, value in call.args.items()] + ["..."] * (not call.is_whole)
    return f"{call.tool}({', '.join(args)})"


def _fields(call: AimedCall, between: str) -> list[str]:
    return [f"{_spoken(k)}{between}{v if isinstance(v, str) else _json(v)}" for k, v in call.args.items()]
