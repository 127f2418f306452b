"""What format 3 adds to the language, and the kinds of argument."""

import hashlib
import random
import re

import pytest

from proofrun.kernel.formats.marked import Untrusted
from proofrun.kernel.language.expressions import Compiler, compile_expression
from proofrun.kernel.language.kinds import tidied
from proofrun.kernel.language.mentions import folded
from proofrun.kernel.language.syntax import LanguageError
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.language.version3 import Compiler3


def value_of(text, language=Compiler3, /, **names):
    return compile_expression(text, names, language)(names, Budget())


def tidy(kind, value, root=None):
    return tidied({"x": value}, {"x": kind}, root, Budget())["x"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("join(['a', 'b'], ', ')", "a, b"),
        ("join('/', split('a b'))", "a/b"),
        ("strip('  a b\\n')", "a b"),
        ("upper('a-1')", "A-1"),
        ("'abcd'[1:3]", "bc"),
        ("[1, 2, 3][-2:]", [2, 3]),
        ("[1, 2, 3][:null]", [1, 2, 3]),
        ("matches('/ws/a/b\\nc.txt', '/ws/*.txt')", True),
        ("matches('a?c', 'a?c') and not matches('abc', 'a?c')", True),
        ("matches('aba', 'ab*ba')", False),
        ("[1, null] == [1, 2]", False),
        ("{'a': [1]} == {'a': [1.0]}", True),
        ("{'a': 1} == {'b': 'x'}", False),
        ("mentions(null, 'x')", False),
        ("mentions('It is $1,900.', 1900)", True),
        ("mentions({'subject': 'ab-', 'to': ['12']}, 'AB12')", True),
    ],
)
def test_the_new_parts_of_the_language(text, expected):
    assert value_of(text) == expected


@pytest.mark.parametrize(
    "text", ["['100'] == [100]", "[true] == [1]", "[0, {'a': '1'}] != [1, {'a': 1}]", "['100'] in [[100]]"]
)
def test_two_types_never_compare_silently_inside_a_list(text):
    with pytest.raises(EvaluationError, match="cannot compare"):
        value_of(text)
    assert value_of(text, Compiler) in (True, False)


@pytest.mark.parametrize("text", ["mentions('a', '--')", "mentions('a', null)", "mentions('a', ['a'])", "'a'[true:]"])
def test_what_has_no_answer_is_an_error(text):
    with pytest.raises(EvaluationError):
        value_of(text)


@pytest.mark.parametrize("text", ["mentions('a', 'a')", "'ab'[1:]"])
def test_format_2_says_where_a_new_part_belongs(text):
    with pytest.raises(LanguageError, match="before format 3"):
        value_of(text, Compiler)


@pytest.mark.parametrize("text", ["x[1:]", "strip(x)", "upper(x)", "join([x, 'a'], '')", "join(['a', 'b'], x)"])
def test_text_that_is_made_from_an_outsiders_text_is_untrusted(text):
    assert type(value_of(text, x=Untrusted(" ab"))) is Untrusted
    assert type(value_of(text, x=" ab")) is str


def test_a_glob_agrees_with_a_regular_expression():
    chance = random.Random(3)
    for _ in range(2000):
        text, glob = ("".join(chance.choices(letters, k=chance.randrange(6))) for letters in ("ab/\n", "ab/**"))
        expected = re.fullmatch(glob.replace("*", ".*"), text, re.DOTALL) is not None
        assert value_of("matches(text, glob)", text=text, glob=glob) is expected, (text, glob)


@pytest.mark.parametrize(
    "spelling",
    [
        "TOK 303.555.0142",
        "tok\u2011303\u202f555\u200b01\U000e014042",
        "\uff54\uff4f\uff4b\uff13\uff10\uff13-555-0142",
        "\u0422\u041e\u041a-303-555-0142",
        "\u03a4\u039f\u039a-303-555-0142",
        "\u1d1b\u1d0f\u1d0b-303-555-0142",
        "\U0001d42d\u00f6k-\u0663\u0660\u0663-555-01\u316442",
        "**tok**\n3\ufe0f\u20e303 555 0142 \U0001f642",
    ],
)
def test_mentions_sees_through_a_spelling(spelling):
    assert value_of("mentions(text, 'tok-303-555-0142')", text=f"Call {spelling} today")
    assert not value_of("mentions(text, 'tok-303-555-0143')", text=f"Call {spelling} today")


@pytest.mark.slow
def test_mentions_reads_every_character_the_same_on_every_python():
    planes = (*range(0xD800), *range(0xE000, 0x30000), *range(0xE0000, 0xE1000))
    plain = folded("".join(map(chr, planes)), Budget(steps=10**8))
    assert hashlib.sha256(plain).hexdigest()[:16] == "d2e96b4984203674"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("path", " /ws/books/../config//./x.csv\n", "/ws/config/x.csv"),
        ("path", "config/x/", "/ws/config/x"),
        ("path", "//etc/../../etc", "/etc"),
        ("path", ["a", "./b"], ["/ws/a", "/ws/b"]),
        ("email", " Ann@Example.ORG ", "ann@example.org"),
        ("email", "MAILTO:ann@example.org", "ann@example.org"),
        ("email", '"Lee, Ann" <mailto:ann@my\u2011shop.example.>', "ann@my-shop.example"),
        ("upper", " a\u201141 ", "A-41"),
        ("lower", "PR\u22127", "pr-7"),
        ("exact", " A\u2011 ", " A\u2011 "),
        ("email", None, None),
    ],
)
def test_a_kind_has_one_spelling(kind, given, expected):
    assert tidy(kind, given, "/ws") == expected


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        *(("path", text) for text in ("~/x", "./~/x", "file:///ws/x", "a\0b", "a\nb", "x /", "C:\\x", 7)),
        *(("email", text) for text in ("", "ann", "a@b.c, d@e.f", "a@b.c d@e.f", "a@b.c <d@e.f>", "a@b..c")),
        *(("email", text) for text in ("mailto:a@b.c?cc=d@e.f", "a@b.c\nBcc: x", "a\u200b@b.c", "a@\uff42.c")),
    ],
)
def test_what_is_not_of_its_kind_is_refused(kind, given):
    with pytest.raises(EvaluationError, match="`x` must be"):
        tidy(kind, given)


def test_a_tidy_value_stays_as_it_is():
    chance, accepted = random.Random(7), 0
    pieces = [*"aB/. ~:@<>-\u2011\u00df\u0130", "..", "mailto:", "x@y.z"]
    for _ in range(5000):
        kind, root = chance.choice(["path", "email", "upper", "lower"]), chance.choice([None, "/ws", "/"])
        try:
            once = tidy(kind, "".join(chance.choices(pieces, k=chance.randrange(6))), root)
        except EvaluationError:
            continue
        accepted += 1
        assert tidy(kind, once, root) == once
    assert accepted > 2500
