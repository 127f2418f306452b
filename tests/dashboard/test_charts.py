import math
from itertools import combinations
from pathlib import Path

from proofrun import reference
from proofrun_dashboard.charts import LETTERS, pictures_of
from proofrun_dashboard.tables import Line, Table
from proofrun_registry.ranking import Place
from proofrun_registry.store import Registry
from proofrun_registry.survey import survey
from support.bundles import saved, scripted


def test_a_thousand_results_in_two_places_get_eight_letters_that_do_not_touch(desk):
    digests = [desk.add(saved(scripted(script))) for script in (reference.bounded, reference.vulnerable)]
    safe, harmful = map(survey(Registry(Path("registry"))).listed.get, digests)
    lines = [Line(safe, Place(1))] * 500 + [Line(harmful, Place(501))] * 500
    pictures = pictures_of(Table(safe.plan.suite, ranked=lines, unranked=[], trials=5))
    assert "".join(mark.letter for mark in pictures.marks) == LETTERS
    assert min(math.dist(a.label, b.label) for a, b in combinations(pictures.marks, 2)) > 16
    assert [dot.y for dot in pictures.dots] == [pictures.axes.place(1, harm).y for harm in (1, 0)]
