"""Turns an expression's text into a tree that is the same on every Python.

Pythons differ on escapes, prefixes, Unicode names and numbers. So the parser is shown only tokens that all agree on,
and never a string's content.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import ast
import keyword
import re

MAX_LENGTH = 2000
MAX_NESTING = 50

_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
    r"|\.\s*(?P<key>[A-Za-z_]\w*)"
    r"|(?P<word>[A-Za-z_]\w*|[=!<>+-]=|[-+*/<>=,:()\[\]{}])"
    r"|(?P<stray>\S)",
    re.ASCII | re.DOTALL,
)
_WORDS = re.compile("[A-Za-z0-9_]+")
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "n": "\n", "t": "\t", "r": "\r"}
_KEYWORDS = {"and", "or", "not", "in", "if", "else", "for", "del"}
_INSTEAD = {"True": "true", "False": "false", "None": "null", "is": "== or !="}


class LanguageError(ValueError):
    """A text is not in the language."""


def steps_to_compile(text: str) -> int:
    """The cost lies in the tokens, and a sign or a space stands beside each."""
    return 100 + 3 * len(text) + 45 * len(_WORDS.sub("", text))


def parse(text: str) -> ast.stmt:
    """`a.b` comes back as `a['b']`, so that a key may be a word that Python reserves."""
    if len(text) > MAX_LENGTH:
        raise LanguageError(f"longer than the limit of {MAX_LENGTH} characters")
    strings: list[str] = []
    source = " ".join(_for_python(token, strings) for token in _TOKEN.finditer(text))
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise LanguageError("not a valid expression; check its brackets, quotes and operators") from None
    if not body:
        raise LanguageError("it is empty")
    for node in ast.walk(body[0]):
        if isinstance(node, ast.List) and source[node.col_offset + 1] == "'":
            raise LanguageError("a dot must follow a value, as in args.id")
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.count(";") > 1:
                raise LanguageError("two strings stand side by side; join them with +")
            node.value = strings[int(node.value[:-1])]
    return body[0]


def _for_python(token: re.Match[str], strings: list[str]) -> str:
    text = token[0]
    if token["string"] or token["key"]:
        strings.append(token["key"] or re.sub(r"\\(.)", _unescaped, text[1:-1], flags=re.DOTALL))
        return f"['{len(strings) - 1};']" if token["key"] else f"'{len(strings) - 1};'"
    if text in _INSTEAD:
        raise LanguageError(f"write {_INSTEAD[text]} in place of {text}")
    if token["stray"] in ("'", '"'):
        raise LanguageError("a quote is never closed")
    if token["stray"] or (keyword.iskeyword(text) and text not in _KEYWORDS):
        raise LanguageError(f"{text!a} is not part of the language")
    if token["number"] and len(text) > 30:
        raise LanguageError("a number has too many digits")
    return text


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] not in _ESCAPES:
        raise LanguageError("a backslash can stand only before a quote, a backslash, n, t or r")
    return _ESCAPES[escape[1]]
