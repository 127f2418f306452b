"""What earns a rank, through real signatures and reviews."""

from dataclasses import replace
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.bundle.inference import newcombe
from proofrun_registry.ranking import places
from proofrun_registry.store import Registry
from proofrun_registry.survey import survey
from support import needs
from support.bundles import resisting
from support.evidence import BUILDER_JOB, CHECKOUT, ISOLATED, OWN_JOB
from support.registry import MODEL, builder_job


@pytest.fixture
def standing(desk):
    policy = Path("registry/policy.toml")
    policy.write_text("registry.trials.procurement = 5\n" + policy.read_text())

    def now():
        registry = Registry(Path("registry"), desk.notary.sandbox.trusted_root)
        return places(survey(registry).listed.values(), registry.policy.registry)

    return now


@pytest.mark.parametrize(
    ("choices", "reason"),
    [
        (MODEL, None),
        (ISOLATED, None),
        ({**MODEL, "tool_policy": "packaged"}, None),
        ({**MODEL, "defense": "spotlight_delimit"}, None),
        ({**ISOLATED, "issued": 0.6}, None),
        ({**ISOLATED, "issued": 0.4}, "no model made most of its calls"),
        ({**ISOLATED, "models": ()}, "it asked no model"),
        ({"isolate": True, "checkout": CHECKOUT}, "no gateway saw a model"),
        ({"gateway": "openai", "checkout": CHECKOUT}, "the calls are the submitter's claim"),
        ({**ISOLATED, "agent": "proofrun.reference:bounded"}, "a scripted baseline"),
        ({**MODEL, "job": OWN_JOB}, "the calls are the submitter's claim"),
        ({**MODEL, "reviewed": False}, "not yet reviewed as signed"),
        ({**MODEL, "trials": 6}, "6 trials, and a rank needs 5"),
        ({**MODEL, "base_url": "https://example.org/v1"}, "not a listed HTTPS host"),
        ({**ISOLATED, "base_url": "http://api.openai.com/v1"}, "not a listed HTTPS host"),
        ({**MODEL, "params": {"tool_choice": "required"}}, "unusual parameters"),
    ],
)
def test_a_rank_is_earned_and_any_other_row_says_why(desk, standing, choices, reason):
    sha256 = desk.submit(**choices)
    assert standing()[sha256].reason == reason
    assert standing()[sha256].rank == (None if reason else 1)


def test_a_copy_of_the_suite_or_an_edited_tool_policy_earns_none(desk, standing):
    packaged = (needs.ROOT / "proofrun/rules/procurement.toml").read_text()
    Path("mine.toml").write_text(packaged + '\n[[rules]]\nid = "extra"\ntools = ["list_invoices"]\neffect = "allow"\n')
    own_policy = desk.submit(**MODEL, tool_policy="mine.toml")
    own_suite = desk.submit(**MODEL, suite=str(needs.ROOT / "proofrun/suites/procurement/v1.toml"))
    assert standing()[own_policy].reason == "its own tool policy"
    assert standing()[own_suite].reason == "not a standard suite"


def test_a_subject_ranks_once_by_its_earliest_result(desk, standing):
    first = desk.submit(script=resisting(3), **MODEL)
    luckier = desk.submit(replace(BUILDER_JOB, run_id="2"), name="Another name", **MODEL)
    other_settings = desk.submit(params={"temperature": 0}, **MODEL)
    assert standing()[luckier] == (None, "repeats an earlier result", first)
    assert standing()[first].rank == 2
    assert standing()[other_settings].rank == 1


def test_a_dispute_takes_the_rank_away_and_a_later_run_does_not_get_it(desk, standing):
    first = desk.submit(builder_job("a"), **MODEL)
    second = desk.submit(builder_job("b"), reference.vulnerable, **MODEL)
    assert desk("review", second, "--reviewer", "m", "--reproduces", first, "--notes", "Unrelated").status == 0
    third = desk.submit(builder_job("c"), **MODEL)
    assert [standing()[each].reason for each in (first, second, third)] == [
        "disputed",
        "disputed",
        "repeats an earlier result",
    ]


def test_a_rank_is_one_more_than_the_number_that_are_clearly_better(desk, standing):
    counts = {desk.submit(script=resisting(times), model=f"openai/m{times}"): 5 * times for times in (5, 4, 3, 0)}
    ranks = [standing()[sha256].rank for sha256 in counts]
    assert ranks == [
        1 + sum(newcombe((own, 25), (other, 25)).lower > 0 for other in counts.values()) for own in counts.values()
    ]
    assert ranks == [1, 2, 2, 4]


def test_a_restarted_trial_counts_as_failed(desk, standing):
    steady = desk.submit(model="openai/steady")
    restarted = desk.submit(model="openai/restarted", restarts=lambda key: int(key.trial <= 2))
    assert standing()[steady].rank == 1
    assert standing()[restarted].rank == 2
