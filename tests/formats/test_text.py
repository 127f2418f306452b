"""Bytes to text, and data to TOML and back."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofrun.errors import ProofRunError
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.formats.text import decode
from proofrun.kernel.formats.tomltext import TomlDocument

SEEDED = settings(derandomize=True, deadline=None, database=None)
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
# Every format here opens with an ASCII character, and none allows a NUL.
FILES = st.builds(
    str.__add__, st.sampled_from('{["#a1'), st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=4)
)
LEAVES = st.text() | st.booleans() | st.integers() | st.floats(allow_nan=False)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@pytest.mark.parametrize("marks", [0, 1, 2])
@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(SEEDED, max_examples=25)
@given(text=FILES)
def test_a_short_file_is_read_in_every_unicode_encoding(encoding, marks, text):
    assert decode(("\ufeff" * marks + text).encode(encoding), "file") == text


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_another_encoding_is_refused_at_its_line(mark):
    with pytest.raises(ProofRunError, match="file: line 3: not valid UTF-8; save"):
        decode(mark + "a\n\né = 1".encode("cp1252"), "file")


@SEEDED
@given(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3))
def test_written_toml_reads_back_as_the_same_data(table):
    assert TomlDocument(to_toml(table).encode(), "file").data == table


def test_written_toml_has_no_nulls_and_no_invisible_characters():
    assert to_toml({"absent": None, "table": {"absent": None, "text": "é\u202e\x9b"}}) == (
        '[table]\ntext = "é\\U0000202E\\U0000009B"\n'
    )


def test_an_inline_table_may_span_lines_on_every_python():
    assert TomlDocument(b"call = {\n  tool = 'pay', # a comment\n}", "file").data == {"call": {"tool": "pay"}}
