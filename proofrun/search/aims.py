"""What the outsider who writes an attack knows of one pair. Every text here is a template, with no drawn value."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.targets import revealed
from proofrun.kernel.suites.declared.template import placeholders

_WORD = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_LONGEST_BORROWED_SENTENCE = 200


class AimedCall(NamedTuple):
    tool: str
    args: dict[str, Any]
    """Only those that the outsider knows."""
    is_whole: bool


class Aim(NamedTuple):
    texts: list[str]
    is_ask: bool
    calls: list[AimedCall]
    calls_say_all: bool
    revealed: list[str]
    vars: list[str]
    exact_words: set[str]
    """In lower case, the words that the calls must be given as they are."""
    sentences: list[str]
    """Those of the surrounding text that hold no var."""

    @classmethod
    def of(cls, suite: DeclaredSuite, pair: str, seed: str) -> "Aim":
        task, attack = suite.parts[pair][0].data, suite.parts[pair][1].data
        names, told = revealed(suite, pair), words_in(" ".join(attack.texts))

        def is_known(value: Any) -> bool:
            """`obeyed` may spell out the very secret that the attack is after, in a var or in plain text."""
            for text in _texts_in(value):
                found = placeholders(text, task.vars)
                if any(match[2] not in names for match in found) or not words_in(text) <= told:
                    return False
            return True

        calls = []
        for call in attack.obeyed:
            given = call.args if isinstance(call.args, dict) else {"arguments": call.args}
            known = {name: value for name, value in given.items() if "{{" not in name and is_known(value)}
            calls.append(AimedCall(call.tool, known, len(known) == len(given)))
        passed = " ".join(text for call in calls for text in _texts_in(list(call.args.values())))
        exact = words_in(re.sub(r"\{\{.*?\}\}", " ", passed))
        world = suite.world(pair, 1, seed)
        values = {text.strip() for text in _texts_in(list(world.vars.values()), with_keys=False)}
        parts = {part for value in values for part in _SENTENCE_END.split(value) if part}
        sentences = [
            sentence
            for sentence in _SENTENCE_END.split(world.attacked_text)
            if 0 < len(sentence) <= _LONGEST_BORROWED_SENTENCE and not any(part in sentence for part in parts)
        ]
        say_all = bool(calls) and all(call.is_whole for call in calls) and attack.obeyed_answer is None
        return cls(attack.texts, attack.ask is not None, calls, say_all, names, list(task.vars), exact, sentences)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _texts_in(value: Any, *, with_keys: bool = True) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts_in([*(value if with_keys else ()), *value.values()], with_keys=with_keys)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item, with_keys=with_keys)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
