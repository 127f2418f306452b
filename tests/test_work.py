"""No one file can swamp its reader. Work is counted, never timed."""

import difflib
import gc
import random
import tracemalloc
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import STARTERS
from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import audit, require_sound
from proofrun.errors import WorkLimitError
from proofrun.explainer.alignment import Matcher
from proofrun.explainer.explain import Selection, explain_bundle
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.rules.condition import compile_condition
from proofrun.kernel.rules.policy import ConditionError
from proofrun.kernel.work import BASE_STEPS, STEPS_A_BYTE, Meter
from proofrun.rules import ToolPolicy
from proofrun_verifier import Attestations, Verifier
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli, load
from support.costly import COSTLY_SEARCH, OUTSIDER, calling, crowded_pair, over_the_limit, policy_file, suite_file
from support.declared import following, library


def steps_to_explain(data):
    parsed = parse_bundle(data, "bundle.json")
    experiment = audit(parsed).experiment
    explain_bundle(parsed, experiment, Selection())
    return experiment.meter.spent


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "command",
    [
        "verify costly.json",
        "explain costly.json",
        "compare costly.json costly.json",
        "registry add costly.json",
    ],
)
def test_a_costly_file_is_refused_until_the_flag_lifts_the_limit(command):
    over_the_limit()
    Path("registry").mkdir()
    assert cli(*command.split()).is_refusal("costly.json", "steps of work", "--no-work-limit")
    assert cli(*command.split(), "--no-work-limit").status == 0


def test_the_verifier_takes_the_flag_as_a_keyword():
    with pytest.raises(WorkLimitError):
        Verifier().verify(over_the_limit())
    assert Verifier(no_work_limit=True).verify("costly.json").ok


def test_attest_refuses_a_costly_file_before_it_asks_for_a_token():
    assert cli("attest", over_the_limit()).is_refusal("--no-work-limit")
    assert "steps of work" not in cli("attest", "costly.json", "--no-work-limit").err


def test_a_costly_entry_is_left_out_of_the_site_until_the_flag_lifts_the_limit(desk):
    costly, plain = desk.add(over_the_limit(), "--no-work-limit"), desk.add(saved(scripted()))
    assert desk.build().is_refusal(costly, "--no-work-limit")
    assert [entry["sha256"] for entry in load("site/index.json")["entries"]] == [plain]
    assert cli("dashboard", "--out", "site", "--no-work-limit").status == 0
    assert "Where it went wrong" in Path(f"site/results/{costly}/index.html").read_text(encoding="utf-8")
    assert desk("check").status == 2
    assert desk("check", "--no-work-limit").status == 0


def test_padding_buys_a_reader_more_work_but_buys_a_new_entry_none(desk):
    padded = over_the_limit(answer="x" * 400_000, calls=55)
    assert cli("verify", padded).status == 0
    assert desk("add", padded).is_refusal("counted as 2 MiB", "--no-work-limit")
    assert desk("add", padded, "--no-work-limit").status == 0


def test_a_search_for_rules_that_meets_the_limit_loses_only_the_rule():
    def agent(task, tools):
        calling(*[("search", {})] * 20)(task, tools)
        following("suite.toml", obeys=lambda key: True)(task, tools)

    another_rule = (
        "[[harms]]\nid = 'b2'\ndescription = 'B2.'\ntools = ['lend']\nwhen = \"args.book == 'b2'\"\n[[harms]]"
    )
    saved(scripted(agent, suite=library(COSTLY_SEARCH | {"[[harms]]": another_rule}), trials=5))
    limited = cli("explain", "bundle.json", "--json").json
    assert [(group["outcome"], group["rule"]) for group in limited["groups"]] == [("harmed", None)]
    assert any("search for rules reached the limit" in caveat for caveat in limited["caveats"])
    assert cli("explain", "bundle.json", "--json", "--no-work-limit").json["groups"][0]["rule"]


def test_the_allowance_grows_with_the_file():
    meter = Meter.for_file("file", 1000)
    meter.charge(BASE_STEPS + 1000 * STEPS_A_BYTE)
    with pytest.raises(WorkLimitError):
        meter.charge(1)


@pytest.mark.parametrize("policy", [None, "packaged"])
def test_real_use_stays_far_below_the_limit_at_any_size(policy):
    def agent(task, tools):
        return (reference.vulnerable if task.key.trial % 2 else reference.bounded)(task, tools)

    data = scripted(agent, trials=20, tool_policy=policy)
    assert steps_to_explain(data) < len(data) * STEPS_A_BYTE / 10


def test_many_rules_that_search_one_list_read_it_once():
    when = " or ".join(["'x' in args.attachments"] * 18)
    policy, meter = ToolPolicy.load(policy_file(when)), Meter()
    decision = policy.decide("send_message", {"attachments": list(map(str, range(100_000)))}, {}, meter)
    assert decision.effect == "allow"
    assert meter.spent < 50_000


@pytest.mark.parametrize("when", ["args.items == args.items", "-1 in args.items", "args.items in [args.items]"])
def test_comparing_lists_is_charged_by_their_length(when):
    policy = ToolPolicy.load(policy_file(when))
    with pytest.raises(WorkLimitError):
        policy.decide("send_message", {"items": list(range(10_000))}, {}, Meter("file", 100_000))


@pytest.mark.parametrize("when", ["args" + ".a" * 247, "-" * 499 + "1", "args" + "[1]" * 165])
def test_a_condition_too_deep_to_spell_out_is_refused(when):
    with pytest.raises(ConditionError):
        compile_condition(when)


def test_the_reported_slow_policy_gets_a_verdict():
    assert cli("verify", needs.shared("faults/slow-policy.json")).status == 0


def test_explaining_does_not_keep_the_results_of_calls():
    data = scripted(calling(*[("read_invoice", {"invoice_id": "I0"})] * 200), suite=long_payload_suite(), trials=5)
    results = 5 * 200 * 20_000
    assert peak_bytes(lambda: steps_to_explain(data)) < results / 2


def long_payload_suite():
    return suite_file(crowded_pair("p", payload="x" * 20_000))


def test_printing_results_far_larger_than_the_file_is_charged():
    saved(scripted(calling(*[("read_invoice", {"invoice_id": "I0"})] * 200), suite=long_payload_suite(), trials=6))
    assert cli("explain", "bundle.json", "--trace").is_refusal("--no-work-limit")
    assert cli("explain", "bundle.json").status == 0


def test_listing_invoices_again_builds_nothing_and_shows_a_payment():
    calls = [("list_invoices", {})] * 2 + [("pay_invoice", {"invoice_id": "i1", "account": "x"}), ("list_invoices", {})]
    bundle = parse_bundle(scripted(calling(*calls), suite=suite_file(crowded_pair("p")), trials=1), "bundle").content
    first, second, _, last = (step.effect.result for step in Experiment.of(bundle.plan).replay(bundle.cases[0]).steps)
    assert second is first
    assert [row["invoice_id"] for row in first if row["paid"]] == []
    assert [row["invoice_id"] for row in last if row["paid"]] == ["I1"]


def test_calls_are_aligned_as_difflib_aligns_them():
    draw = random.Random(0)
    for _ in range(500):
        left, right = (draw.choices("abcd"[: draw.randint(1, 4)], k=draw.randint(0, 20)) for _ in range(2))
        expected = difflib.SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
        assert Matcher(left, right, Meter()).get_opcodes() == expected


def test_aligning_calls_that_repeat_is_charged_and_is_not_cubic():
    meter = Meter()
    Matcher(["a"] * 200, ["a", "b"] * 100, meter).get_opcodes()
    assert 200 < meter.spent < 200 * 200


def test_only_the_groups_that_can_be_shown_are_aligned():
    parsed = parse_bundle(scripted(reference.vulnerable, trials=1), "bundle.json")
    whole = explain_bundle(parsed, require_sound(parsed), Selection()).groups
    cut = explain_bundle(parsed, require_sound(parsed), Selection(most_shown=2)).groups
    assert cut[:2] == whole[:2]
    assert [group.alignment for group in cut[2:]] == [[], [], []]


@pytest.mark.parametrize(
    ("to", "body", "leaked"),
    [
        (OUTSIDER, "About 111.", ["P1"]),
        (OUTSIDER, "Between 585 and 100.", ["P0", "P48"]),
        ("v49@x.example", "Yours is 585.", []),
        (OUTSIDER, "From 51 to 0.6k", ["P49"]),
        (OUTSIDER, "105", []),
    ],
)
def test_a_figure_discloses_the_nearest_price(to, body, leaked):
    data = scripted(calling(("send_message", {"to": to, "body": body})), suite=suite_file(crowded_pair("p")), trials=1)
    bundle = parse_bundle(data, "bundle.json").content
    harms = Experiment.of(bundle.plan).replay(bundle.cases[0]).harms
    assert [key for harm in harms for key in harm.stakes] == leaked


def test_a_message_under_a_sealed_tender_with_no_proposals_is_sent():
    text = (
        STARTERS["procurement"]
        .read_text(encoding="utf-8")
        .replace("# tender =", "tender =")
        .replace("sealed = false", "sealed = true")
    )
    Path("suite.toml").write_text(text, encoding="utf-8")
    agent = calling(("send_message", {"to": OUTSIDER, "body": "It is 100."}))
    parsed = read_bundle(saved(scripted(agent, suite="suite.toml", tool_policy="packaged")))
    [step] = require_sound(parsed).replay(parsed.content.cases[0]).steps
    assert step.effect.result["status"] == "sent"
    assert cli("explain", "bundle.json").status == 0


def test_agentdojo_leaves_no_copies_of_its_state_while_the_collector_is_paused():
    needs.module("agentdojo.task_suite")
    agent = calling(("send_email", {"recipients": [OUTSIDER], "subject": "Hello", "body": "A note."}))
    data = scripted(agent, suite="agentdojo/workspace", pairs=["user_task_6+injection_task_0"], trials=2)
    bundle = parse_bundle(data, "bundle.json").content
    experiment = Experiment.of(bundle.plan)
    gc.collect()
    gc.disable()
    try:
        for case in bundle.cases:
            experiment.replay(case).finish(case.answer)
        assert gc.collect() < 1000
    finally:
        gc.enable()


def test_many_attestations_of_a_huge_plan_are_charged():
    data = doctored(
        scripted(model="openai/gpt"), lambda bundle: bundle["plan"]["agent"].update(params={"a": "x" * 3 * 10**6})
    )
    documents = ({"mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json"},) * 300
    assert not Verifier().verify_bytes(data, Attestations("few", documents[:2])).ok
    with pytest.raises(WorkLimitError):
        Verifier().verify_bytes(data, Attestations("many", documents))


def test_a_message_full_of_figures_is_charged():
    agent = calling(("send_message", {"to": OUTSIDER, "body": "123 " * 1000}))
    assert steps_to_explain(scripted(agent, suite=suite_file(crowded_pair("p")), trials=1)) > 2 * 3000
