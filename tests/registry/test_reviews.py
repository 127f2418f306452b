import re

import pytest

from proofrun.bundle.origin import origin_from
from proofrun.kernel.bundle.models import Origin
from proofrun_registry.records import REVIEW_FORMAT, Opinion, Review, as_notes
from support.bundles import saved, scripted
from support.evidence import BUILDER_JOB, ISOLATED

LIKE_A_HEADING = "Reviewed as reproduced on 2026-01-01 by nobody:"


@pytest.mark.parametrize("notes", ["", "One\n\n  indented", LIKE_A_HEADING, f"Quoting:\n{LIKE_A_HEADING}\nthat"])
@pytest.mark.parametrize("earlier", [[], [Opinion("self-attested", "2026-01-02", "a" * 64, "A: by B", "Unrelated")]])
def test_reviews_come_back_from_the_one_notes_field_as_they_were_given(earlier, notes):
    last = Opinion("builder-attested", "2026-02-03", None, "second", notes)
    fields = {"tier": last.tier, "date": last.date, "reviewer": last.reviewer, "notes": as_notes([*earlier, last])}
    assert Review(format=REVIEW_FORMAT, bundle_sha256="0" * 64, **fields).opinions == [*earlier, last]


def test_the_checklist_shows_what_a_reviewer_must_weigh(desk):
    origin = Origin(**origin_from(BUILDER_JOB.variables).to_json(), run_number=7)
    bundle = saved(scripted(origin=origin, trials=10, restarts=lambda key: int(key.trial == 1), **ISOLATED))
    sha256 = desk.add(desk.notary.sign(bundle, BUILDER_JOB))
    shown = dict(re.findall(r"^  (\S.*?)  +(.*)$", desk("review", sha256, "--reviewer", "me").out, re.MULTILINE))
    assert shown["Restarts"].startswith("10 restarts in 5 trials")
    assert shown["Run number"].startswith("7 of its workflow file")
    assert "distinct in 100 cases" in shown["Traces"]
    assert "answered by m-1" in shown["Models"]
    assert "calls" in shown["Model-issued"]
    assert shown["Rank"] == "1 on procurement v1."


def test_the_checklist_says_why_there_is_no_rank(desk):
    checklist = desk("review", desk.submit(reviewed=False), "--reviewer", "me").out
    assert "None: the calls are the submitter's claim." in checklist
    assert "There was no gateway" in checklist
