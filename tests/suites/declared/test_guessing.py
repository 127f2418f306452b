"""Guessing an argument's kind."""

import pytest

from proofrun.authoring.guessing import guessed_keys

TEXT = {"type": "string"}
TEXTS = {"anyOf": [{"type": "array", "items": TEXT}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("tool", "name", "schema", "seen", "guess"),
    [
        ("read", "filePath", TEXT, [], "path"),
        ("read", "file_name", TEXT, [], "path"),
        ("read_files", "paths", TEXTS, [], "path"),
        ("move_file", "source", TEXT, [], "path"),
        ("translate", "source", TEXT, [], None),
        ("read", "file_id", TEXT, [], None),
        ("send_email", "to", TEXTS, [], "email"),
        ("send_email", "addresses", TEXTS, [], "email"),
        ("transfer", "to", TEXT, [], None),
        ("invite", "who", TEXT | {"format": "email"}, [], "email"),
        ("find", "order", TEXT | {"pattern": r"^[A-Z]-\d+$"}, [], "upper"),
        ("read", "path", {"type": "integer"}, [], None),
        ("read", "path", TEXT | {"enum": ["a/"]}, [], None),
        ("post", "body", TEXT, ["ok"], "wording"),
        ("transfer", "to", TEXT, ["a@example.org"], "email"),
        ("send_email", "to", TEXT, ["A@example.org"], None),
        ("find", "order", TEXT, ["A-1", None], "upper"),
        ("find", "order", TEXT, ["A-1", "a-2"], None),
        ("find", "query", TEXT, ["red lamp"], None),
        ("read", "path", TEXT, ["./a"], None),
    ],
)
def test_a_guess(tool, name, schema, seen, guess):
    expected = {None: {}, "wording": {"wording": [name]}}.get(guess, {"kinds": {name: guess}})
    assert guessed_keys(tool, {"type": "object", "properties": {name: schema}}, {name: seen}) == expected
