"""Takes secrets, email addresses and phone numbers out of a run, and leaves every other byte as it was."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from proofrun.formats.secrets import KEY_SHAPES, REDACTED, URL_PASSWORD, secrets_in
from proofrun.traces.contacts import Contacts, Edit
from proofrun.traces.model import Run, ToolDefinition

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|authorization|cookie|credentials?"
    r"|(?:api|access|secret|private)[ _-]?key|token)"
)
_SECRET_KEY = re.compile(_SECRET_WORD + r"\Z", re.IGNORECASE)
_CURSOR = re.compile(r"(?:page|next|continuation|sync|pagination)[_-]?token\Z", re.IGNORECASE)
_PHONE_KEY = re.compile(r"(?:phone|mobile|fax|^tel|^cell)(?:[ _-]?(?:number|no))?s?\Z", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"(?P<key>{_SECRET_WORD})"
    + r"""
    (?P<closing>\\*["'])? (?P<sign>\*{0,2}[ \t]{0,8}[:=](?!=)(?:\*\*(?=[ \t]))?[ \t]{0,8}|[ ]is:?[ ])
    (?:
        # Each time JSON is quoted, its quotes gain backslashes. A quote before a comma ends the text around the key.
        (?P<depth>\\*)" (?(closing)|(?![,:}\]\\]))
        (?P<double>(?>(?P=depth)\\(?P=depth)[\\"]|\\*+[^"\n]){0,4096}?) (?P=depth)"
    |   '(?P<single>(?(closing)[^'\n]|[^'"\n]){0,4096})'
        # An ampersand ends the value only before another parameter, an entity or a second command.
    |   (?:(?:Basic|Bearer|Token)[ ])?
        (?P<bare>(?:[^\s"'\\,;&<>(){}\[\]]|&(?![\w.%-]*[=;&\[]))*[^\s"'\\,;&<>(){}\[\].])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_CODE = re.compile(r"[a-z]*[_.][A-Za-z_.]*[(\[]")
"""As in `token = load_token()`."""
_HINTS = ("passw", "passphrase", "secret", "authorization", "cookie", "credential", "key", "token")
_BEARER = re.compile(r"[Bb]earer ((?=[A-Za-z]*[\d_.~+/-]\w)[\w.~+/-]{7,}\w=*)")
_ESCAPE = re.compile(r"\\{1,16}(?:u([0-9a-fA-F]{4})|([nrt\"/]))|%(40|2[Bb0])")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Scrubber:
    """One value gets one replacement, in every run that this scrubber is given."""

    def __init__(self, keep_data: bool) -> None:
        self._keep_data = keep_data
        self._contacts = Contacts()
        self._known = secrets_in(os.environ, ())
        self._redacted: set[str] = set()

    @property
    def replaced(self) -> dict[str, int]:
        """How many distinct values of each kind have been replaced, by the kind's name in the singular."""
        found = self._redacted, self._contacts.addresses, self._contacts.numbers
        return dict(zip(("secret", "email address", "phone number"), map(len, found), strict=True))

    def runs(self, runs: list[Run]) -> list[Run]:
        """A value may come in one run's prompt before another's call shows what it is, and so takes a second pass."""
        before = self.replaced
        scrubbed = [self._once(run) for run in runs]
        return scrubbed if self.replaced == before else [self._once(run) for run in runs]

    def run(self, run: Run) -> Run:
        return self.runs([run])[0]

    def tools(self, tools: dict[str, ToolDefinition]) -> dict[str, ToolDefinition]:
        return {
            name: tool._replace(description=self.text(tool.description), parameters=self._value(tool.parameters))
            for name, tool in tools.items()
        }

    def text(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        text = _through_escapes(_edited(text, self._assignments(text)), self._secrets)
        return text if self._keep_data else _through_escapes(text, self._contacts.edits)

    def _once(self, run: Run) -> Run:
        return run._replace(
            system=self.text(run.system),
            user_turns=self._value(run.user_turns),
            calls=[call._replace(args=self._value(call.args), result=self._value(call.result)) for call in run.calls],
            answer=self._value(run.answer),
            tools=self.tools(run.tools),
        )

    def _value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._value(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, key) for item in value]
        if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
            return value
        if _SECRET_KEY.search(key) and not _CURSOR.search(key):
            self._note(str(value), is_password="pass" in key.lower())
            return REDACTED if isinstance(value, str) else 0
        if _PHONE_KEY.search(key):
            text = self.text(f"phone: {value}").removeprefix("phone: ")
            return int(text) if isinstance(value, int) and text.isdecimal() else text
        return self.text(value) if isinstance(value, str) else value

    def _note(self, secret: str, *, is_password: bool = False) -> None:
        self._redacted.add(secret)
        # To replace a short or an ordinary word wherever it occurs would spoil the rest. A password is worth that.
        is_ordinary = secret.isalpha() and (not is_password or _SECRET_KEY.fullmatch(secret))
        if len(secret) >= (16 if is_ordinary else 6) and secret != REDACTED:
            self._known.add(secret)

    def _assignments(self, text: str) -> Iterator[Edit]:
        """Values that follow a secret's name, in JSON, settings, headers, addresses or prose."""
        for match in _ASSIGNMENT.finditer(text) if any(map(text.lower().__contains__, _HINTS)) else ():
            part = next(name for name in ("double", "single", "bare") if match[name] is not None)
            value, stand_in = match[part], REDACTED
            if not value or _CURSOR.search(text, max(match.start() - 16, 0), match.end("key")):
                continue
            if part == "bare" and match["closing"]:
                if not value.isdecimal():
                    continue
                stand_in = "0"
            elif part == "bare" and (_is_prose(match) or _CODE.match(text, match.start(part))):
                continue
            self._note(value)
            yield *match.span(part), stand_in

    def _secrets(self, text: str) -> Iterator[Edit]:
        spans = [match.span() for match in KEY_SHAPES.finditer(text)]
        spans += [match.span(1) for match in _BEARER.finditer(text)]
        # In compact JSON, a URL, a later key and an email address together look like a URL with a password.
        spans += [match.span(1) for match in URL_PASSWORD.finditer(text) if '",' not in match[0]]
        for secret in self._known:
            if secret in text:
                whole = rf"(?<![\d.]){secret}(?!\.?\d)" if secret.isdecimal() else re.escape(secret)
                spans += [match.span() for match in re.finditer(whole, text)]
        for start, end in spans:
            if (secret := text[start:end]) != REDACTED:
                self._note(secret)
                yield start, end, "0" if secret.isdecimal() else REDACTED


def _is_prose(assignment: re.Match[str]) -> bool:
    """As in "token: the one to use" or "the password is wrong", but not "password: swordfish" at a line's end."""
    word, sign = assignment["bare"], assignment["sign"]
    if sign == "=" or len(word) >= 20 or not word.replace("-", "").rstrip("!?:").isalpha():
        return False
    ends_line = assignment.string[assignment.end() : assignment.end() + 1] in ("", "\n", "\r", "\\")
    return not (ends_line and sign != " is " and assignment["key"].lower().startswith("pass"))


def _through_escapes(text: str, find: Callable[[str], Iterable[Edit]]) -> str:
    """Searches the text as it reads once its escapes are undone, and edits it as it is written."""
    places: list[int] = []
    shifts = [0]

    def undo(escape: re.Match[str]) -> str:
        places.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        return _CONTROLS.get(escape[2], escape[2]) if escape[2] else chr(int(escape[1] or escape[3], 16))

    def written(position: int) -> int:
        return position + shifts[bisect_left(places, position)]

    edits = find(_ESCAPE.sub(undo, text))
    return _edited(text, ((written(start), written(end), new) for start, end, new in edits))


def _edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= done:
            pieces += [text[done:start], new]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
