import hashlib
import json

import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from proofrun.errors import ProofRunError
from proofrun.kernel.formats import jsontext
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.formats.jsontext import parse_json
from support.bundles import scripted

texts = st.text() | st.text('"\\[]{},\x7f\u2028\ue000\U0001f600a', max_size=6)
numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-(2**53) + 1, 2**53 - 1)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=500)
@given(values | st.floats(allow_nan=False, allow_infinity=False))
@example({"\ue000": 1, "\U0001f600": 2})
@example([1e-4, 9.999e-5, 1e-6, 1e-7, 1.0, -0.0, 1e15 + 0.5, 1e21])
def test_the_fast_path_equals_rfc8785(value):
    assert canonical_bytes(value) == rfc8785.dumps(value)


@given(values)
def test_a_canonical_value_comes_back_from_a_file_as_it_was(value):
    canonical = as_canonical(value, 32)
    assert json.dumps(parse_json(canonical_bytes(canonical), "x"), sort_keys=True) == json.dumps(canonical)


@given(values, st.integers(55, 66))
def test_the_nesting_limit_counts_brackets_outside_strings_only(value, wrappers):
    def depth(item):
        inner = item.values() if isinstance(item, dict) else item
        return 1 + max(map(depth, inner), default=0) if isinstance(item, dict | list) else 0

    for _ in range(wrappers):
        value = [[], value]
    if depth(value) > jsontext.MAX_NESTING:
        with pytest.raises(ProofRunError, match="nested deeper"):
            parse_json(json.dumps(value).encode(), "x")
    else:
        assert parse_json(json.dumps(value).encode(), "x") == value


def test_a_bundle_is_canonical_json_with_one_case_a_line():
    data = scripted(trials=1)
    document = json.loads(data)
    assert data.replace(b"\n", b"") == rfc8785.dumps(document)
    assert [json.loads(line.rstrip(b",")) for line in data.splitlines()[1:11]] == document["cases"]
    assert document.pop("content_sha256") == hashlib.sha256(rfc8785.dumps(document)).hexdigest()
