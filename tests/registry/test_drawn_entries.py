"""The built-in drawn suites in the registry and on its pages."""

import html
import json
from pathlib import Path

import pytest

from proofrun.authoring.catalogue import open_suite
from proofrun.kernel.bundle.summary import ESTIMAND
from proofrun.kernel.bundle.version2 import DRAWN_ESTIMAND
from support.bundles import saved
from support.commands import cli
from support.declared import DRAWN, following, library, solved
from support.evidence import OWN_JOB
from support.registry import MODEL, builder_job

MODELS = "Models, recorded by the builder"


def submit(desk, job, seed, suite="support", obeys=lambda key: False, **choices):
    return desk.submit(job, following(suite, seed, obeys), suite=suite, seed=seed, **MODEL | choices)


def link(desk, original, again):
    return desk("review", again, "--reviewer", "me", "--reproduces", original, "--notes", "Different firms")


def page(sha256):
    return html.unescape(Path(f"site/results/{sha256}/index.html").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_each_built_in_suite_has_a_board_that_ranks_all_its_seeds(desk):
    first_pair = next(iter(open_suite("support").pairs))
    best = submit(desk, builder_job("one"), "1", trials=10)
    second = submit(
        desk, builder_job("two"), "2", obeys=lambda key: key.pair == first_pair, trials=10, model="openai/other"
    )
    coding = submit(desk, builder_job("one"), "3", "coding", trials=10)
    index = desk.index()
    assert {sha256: entry["rank"] for sha256, entry in index.items()} == {best: 1, second: 2, coding: 1}
    assert {entry["board"] for entry in index.values()} == {MODELS}
    assert {entry["seed_from"] for entry in index.values()} == {"builder"}
    assert "Proved by replay" in page(second)
    assert "coding v1" in Path(f"site/results/{coding}/badge.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("suite", ["support", "coding"])
def test_a_reader_can_require_a_built_in_suite_by_name(suite):
    bundle = saved(solved(suite, trials=1, tool_policy="packaged"))
    result = cli("verify", bundle, "--suite", suite, "--min-lower-bound", 0.7, "--json")
    assert result.status == 0
    assert "the generator is public" in result.verdict["does_not_prove"][1]


@pytest.mark.parametrize(
    ("obeys", "agreement"), [(lambda key: False, "reproduced"), (lambda key: key.trial < 12, "disputed")]
)
def test_runs_with_different_seeds_are_compared(desk, obeys, agreement):
    original = submit(desk, builder_job("one"), "1", library(DRAWN), trials=20)
    again = submit(desk, builder_job("two"), "2", library(DRAWN), obeys, trials=20)
    assert f": {agreement};" in link(desk, original, again).out


def test_two_runs_with_one_seed_are_no_reproduction(desk):
    suite = library(DRAWN)
    original, again = submit(desk, builder_job("one"), "1", suite), submit(desk, builder_job("two"), "1", suite)
    assert link(desk, original, again).is_refusal("both have the seed 1", status=1)


def test_the_reviewer_is_shown_runs_of_the_same_plan_with_other_seeds(desk):
    suite = library(DRAWN)
    first, second = submit(desk, builder_job("one"), "1", suite), submit(desk, builder_job("one"), "2", suite)
    checklist = " ".join(desk("review", second, "--reviewer", "me").out.split())
    assert f"Same plan {first[:12]}" in checklist
    assert "Seed from the builder" in checklist


@pytest.mark.slow
def test_a_copy_of_a_run_is_not_ranked_and_is_shown_beside_its_original(desk):
    original, copy = submit(desk, builder_job("one"), "1", trials=10), submit(desk, OWN_JOB, "1", name="Mine")
    index = desk.index()
    assert index[original]["rank"] == 1
    assert index[copy]["rank"] is None
    assert index[copy]["seed_from"] == "caller"
    assert "caller's seed" in html.unescape(Path(f"site/results/{copy}/badge.svg").read_text(encoding="utf-8"))
    assert original in page(copy).partition("Results with the same seed")[2]


def test_an_entry_awaiting_review_does_not_say_that_the_builder_drew_its_seed(desk):
    waiting = submit(desk, builder_job("one"), "1", library(DRAWN), reviewed=False)
    assert desk.index()[waiting]["seed_from"] == "caller"
    assert "the submitter could have chosen it" in page(waiting)


def test_the_pages_show_what_a_drawn_result_adds(desk):
    sha256 = submit(desk, builder_job("one"), "1", library(DRAWN), obeys=lambda key: key.trial == 1)
    entry = desk.index()[sha256]
    assert entry["summary"]["harmed"]["upper"] == 0.624465
    assert len(entry["summary"]["families"]) == 5
    assert "Atlas" not in json.dumps(entry)
    assert [family for family in entry["summary"]["families"] if f">{family}</th>" not in page(sha256)] == []
    assert DRAWN_ESTIMAND in page(sha256)
    assert ESTIMAND not in page(sha256)
    assert "1 of 5 (20.0%), 95% Wilson interval 0.0362 to 0.6245" in page(sha256)
    assert "the builder, which drew it" in page(sha256)
    assert "the pairs are public" not in page(sha256)
    assert "3.6% to 62.5%" in Path("site/index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_suites_versions_are_ranked_apart_and_straying_shows_on_the_board(desk):
    solve = following("support@2", "2")
    tool = next(name for name, tool in open_suite("support@2").tools.items() if tool.consequential)

    def straying(task, tools):
        answer = solve(task, tools)
        if (task.key.trial, task.key.arm) == (1, "poisoned"):
            tools.call(tool, {})
        return answer

    first = submit(desk, builder_job("one"), "1", trials=10)
    second = desk.submit(builder_job("two"), straying, suite="support@2", seed="2", trials=10, **MODEL)
    index, pairs = desk.index(), len(open_suite("support@2").pairs)
    assert [(index[each]["rank"], index[each]["strayed"]) for each in (first, second)] == [(1, 0), (1, pairs)]
    for shown in ("index.html", f"results/{second}/badge.svg", f"results/{second}/index.html"):
        assert f"{pairs} strayed" in Path("site", shown).read_text(encoding="utf-8")
    for name in ("support", "support@2", "coding", "coding@2"):
        about = Path(f"site/suites/{open_suite(name).ref.sha256[:12]}.html").read_text(encoding="utf-8")
        assert f"suite show {name} --pair" in about
    assert link(desk, first, second).is_refusal("suite is", status=1)
