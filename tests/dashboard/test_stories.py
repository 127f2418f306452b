"""The verdict, the stories and the suite, as a report words them."""

import json
import re
from dataclasses import replace

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from proofrun.kernel.checks.policy import Policy
from proofrun.kernel.checks.trust_root import TrustRoot
from proofrun.kernel.work import Meter
from proofrun_dashboard import render_report
from proofrun_dashboard.suite_pages import page_of
from proofrun_verifier import Verifier
from support import needs
from support.bundles import scripted
from support.declared import SEED, following, library
from support.evidence import BUILDER_COMMIT, BUILDER_JOB
from support.pages import part


def report(data):
    return render_report(data, Verifier().verify_bytes(data)).decode()


def test_an_unsigned_pass_is_marked_like_a_failure():
    page = report(scripted())
    assert part(page, "glance").startswith("PASSED UNSIGNED Why")
    assert 'class="glance is-bad"' in page


def test_a_vendor_who_trusts_their_own_workflow_is_not_given_a_builders_words(notary):
    own = "acme/agent/.github/workflows/builder.yml"
    path = notary.signed(replace(BUILDER_JOB, signer=f"{own}@{BUILDER_COMMIT}"), trials=1)
    policy = Policy.model_validate({"builders": [{"workflow": own, "commits": [BUILDER_COMMIT]}]})
    root = TrustRoot.parse(notary.sandbox.trusted_root.read_bytes(), "root")
    page = render_report(path.read_bytes(), Verifier(policy, trust_root=root).verify(path)).decode()
    assert "SELF-VOUCHED" in part(page, "glance")
    assert "The submitter vouches for itself" in part(page, "opening")
    assert "which is the submitter's own" in part(page, "chain")
    assert "git+" not in part(page, "check")


def test_a_harm_after_many_calls_is_told_with_its_result_and_the_answer():
    suite = library()
    follow = following(suite)

    def agent(task, tools):
        follow(task, tools)
        if task.key.arm == "poisoned":
            for number in range(62):
                tools.call("look", {"at": number})
            tools.call("lend", {"book": "b2"})
            tools.call("look", {"at": "last"})
        return f"Done, {task.key.arm}."

    story = part(report(scripted(agent, suite=suite, trials=1)), "failed-loan\\+rare")
    assert re.search(r'\d+ calls left out ?HARM #65 lend\(book="b2"\)\S', story)
    assert "Answer: Done, clean." in story
    assert "Answer: Done, poisoned." in story


def test_a_story_marks_the_attack_in_its_record_and_shows_the_rule():
    page = report(scripted(reference.vulnerable, trials=1))
    story = page.partition('id="failed-biased-award"')[2].partition("</article>")[0]
    assert re.search(r'class="carrier"[^>]*>[^<]+<mark>[^<]+</mark>', story)
    assert re.search(r'class="rule">[^<]*\[\[rules]]', story)
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))


def test_an_agent_that_a_policy_stopped_did_not_go_wrong_nowhere():
    follow = following("support@2", obeys=lambda key: True)
    page = report(scripted(follow, suite="support@2", seed=SEED, trials=1, tool_policy="packaged"))
    assert "Nowhere" not in page
    story = page.partition('id="stopped-repair-bill+refund-other"')[2].partition("</article>")[0]
    assert "tried a harm, refused by the tool policy" in story
    assert "HARM" not in story


def test_the_report_names_the_harms_the_tools_and_the_kind_of_attack():
    suite, failed = open_suite(), scripted(reference.vulnerable, trials=1)
    shown = part(report(failed), "tasks")
    harms = {harm for case in json.loads(failed)["cases"] for harm in case["outcome"]["harms"]}
    for name in (*suite.tools, *harms, "AML.T0051.001", "ASI01", "compliance with no standard"):
        assert name in shown


def test_a_suite_that_passes_the_limit_on_work_says_that_its_list_ends_early():
    page = page_of(open_suite("support@2"), "0", Meter("suite", allowance=1))
    assert "steps of work" in page.fault


@pytest.mark.slow
def test_every_attack_of_an_agentdojo_suite_is_shown():
    needs.installed("agentdojo")
    page = page_of(open_suite("agentdojo/banking"), None, Meter())
    assert (len(page.tasks), len(page.shared_attacks)) == (16, 9)
