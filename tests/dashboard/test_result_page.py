import re
import shutil
from pathlib import Path

import pytest

from proofrun import reference
from support.bundles import resisting, saved, scripted
from support.commands import cli
from support.evidence import BUILDER_POLICY
from support.pages import part, pasted, result_page, words
from support.registry import MODEL, builder_job


def linked(desk, script=reference.bounded):
    original = desk.submit(builder_job("one"), name="Original", **MODEL)
    again = desk.submit(builder_job("two"), script, name="Rerun", **MODEL)
    desk("review", again, "--reviewer", "second", "--reproduces", original, "--notes", "Different firms")
    return original, again


def download(sha256):
    for link, name in re.findall('href="([^"]*)" download(?:="([^"]*)")?', result_page(sha256)):
        shutil.copy(Path("site/results", sha256, link), name or ".")


def test_the_page_says_why_its_command_prints_another_tier(desk):
    printed = {
        linked(desk)[0]: "builder-attested",
        desk.submit(reviewed=False): "workflow-attested",
        desk.add(desk.notary.bundle(trials=6, file="work/unsigned.json")): "self-attested",
    }
    desk.build()
    for sha256, tier in printed.items():
        download(sha256)
        assert cli(*pasted(result_page(sha256)), "--json").verdict["tier"] == tier
        assert part(result_page(sha256), "other-tier").startswith(f"It prints {tier}")


def test_two_audits_in_one_folder_each_check_their_own_file(desk):
    first, second = desk.submit(), desk.submit(script=resisting(0))
    desk.build()
    download(first)
    download(second)
    command = pasted(result_page(second))
    assert cli(*pasted(result_page(first)), "--json").verdict["sha256"] == first
    assert cli(*command, "--json").verdict["sha256"] == second
    assert cli("verify", f"site/results/{second}/bundle.json", *command[2:]).status == 0
    assert cli("verify", f"site/results/{first}/bundle.json", *command[2:]).status == 1


def test_a_dispute_shows_under_other_results_and_takes_the_rank(desk):
    original, _ = linked(desk, resisting(0))
    sibling = desk.submit(builder_job("one"), trials=10, model="openai/other")
    desk.build()
    assert "builder-attested, disputed" in part(result_page(sibling), "related")
    assert part(result_page(sibling), "rank").startswith("Rank 1 of 1 ranked result")
    assert part(result_page(original), "rank").startswith("Not ranked: ")
    assert "This result is disputed" in words(result_page(original))


def test_each_review_keeps_its_own_name_and_notes(desk):
    original = desk.submit(builder_job("one"), **MODEL)
    again = desk.submit(builder_job("two"), reviewed=False, **MODEL)
    desk("review", again, "--reviewer", "first", "--notes", "Read the log")
    for _ in range(2):
        desk("review", again, "--reviewer", "second", "--reproduces", original, "--notes", "Different firms")
    desk.build()
    reviews = re.findall(r'class="review">.*?<bdi>(.*?)<.*?"auto">(.*?)<', result_page(again))
    assert reviews == [("first", "Read the log"), ("second", "Different firms")]
    assert "unrelated: Different firms" in part(result_page(original), "reproduction")
    assert "Read the log" not in result_page(original)


def test_errors_are_given_as_trials_and_as_cases(desk):
    def crashing(task, tools):
        if task.key.trial == 1:
            raise RuntimeError("down")
        return reference.bounded(task, tools)

    sha256 = desk.add(saved(scripted(crashing)))
    desk.build()
    assert "5 of 25 trials count as errors" in words(result_page(sha256))
    assert "10 of the 50 cases ended in one" in words(result_page(sha256))


def test_a_withdrawn_result_is_named_and_its_partner_says_why_its_tier_fell(desk):
    original, again = linked(desk)
    desk("withdraw", again, "--reason", "Same firm after all")
    desk.build()
    partner = part(result_page(original), "reproduction")
    assert "listed as Rerun" in words(result_page(again))
    assert "with Rerun, which agreed with it. That result was withdrawn (Same firm after all)" in partner
    assert "no longer shown as reproduced" in partner
    assert re.search("withdrawn on .*: Same firm after all", desk("add", "work/signed.json").out)


@pytest.mark.parametrize(
    ("at_review", "now", "said"),
    [
        ("", BUILDER_POLICY, "is a listed builder now. The review came before"),
        (BUILDER_POLICY, "#", "and is no longer"),
    ],
)
def test_a_builder_listed_or_dropped_since_the_review(desk, at_review, now, said):
    Path("registry/policy.toml").write_text(f"# Builders\n{at_review}")
    sha256 = desk.submit()
    Path("registry/policy.toml").write_text(now)
    desk.build()
    assert said in part(result_page(sha256), "chain")
    assert "not accepted" not in result_page(sha256)
