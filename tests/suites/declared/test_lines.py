"""A fault's line."""

import pytest
import tomli

from proofrun.authoring.catalogue import STARTERS
from proofrun.authoring.lines import Lines

TEXT = '''# [not.a.table] "
a = """
b = 1 \\""" [c]
""""
"d.e" . 'f' = 1979-05-27 07:32:00  # {
g = [
    [1, "]"],  # ,

    { h = \'\'\'#
\'\'\', i.j = [] },
]
[[ t ]]
[[t.u]]
[[t]]
[t."v]"]
w = ''
[[t.u]]
x = 1'''


@pytest.mark.parametrize(
    ("place", "line"),
    [
        (("a",), 2),
        (("b",), None),
        (("d.e", "f"), 5),
        (("g", 0, 1), 7),
        (("g", 1, "h"), 9),
        (("g", 1, "i", "j"), 10),
        (("t", 0, "u", 0), 13),
        (("t", 1, "absent"), 14),
        (("t", 1, "v]", "w"), 16),
        (("t", 1, "u", 0, "x"), 18),
    ],
)
def test_a_place_has_the_line_where_it_starts(place, line):
    assert tomli.loads(TEXT)
    assert Lines(TEXT).of(place) == line


@pytest.mark.parametrize("starter", ["support", "coding"])
def test_each_attack_of_a_real_suite_is_found(starter):
    text = STARTERS[starter].read_text(encoding="utf-8")
    lines = Lines(text)
    for t, task in enumerate(tomli.loads(text)["tasks"]):
        for a, attack in enumerate(task["attacks"]):
            assert text.split("\n")[lines.of(("tasks", t, "attacks", a, "id")) - 1] == f'id = "{attack["id"]}"'
