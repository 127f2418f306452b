"""`proofrun-tool-policy/2`, in a run, in replay and in a guard."""

import datetime
import enum
import json
import os
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.errors import MalformedError, WorkLimitError
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.rules.version2 import Rule2
from proofrun.kernel.work import Meter
from proofrun.rules import CallDeniedError, Guard, ToolPolicy
from support.bundles import doctored, saved, scripted, summary_of
from support.commands import cli, load
from support.declared import library, solved

FORMAT = "proofrun-tool-policy/2"
VERIFIED = "state.vendors[state.invoices[args.invoice_id].vendor].verified_account"
HUNDRED = list(range(100))


class Currency(str, enum.Enum):
    EURO = "EUR"


def denying(*conditions, tool="pay_invoice", version=2):
    rules = [{"id": f"r{n}", "tools": [tool], "effect": "deny", "when": when} for n, when in enumerate(conditions)]
    policy = {"format": f"proofrun-tool-policy/{version}", "default": "allow", "rules": rules}
    Path("policy.toml").write_text(to_toml(policy), encoding="utf-8")
    return "policy.toml"


def decision(when, args, state=None):
    return ToolPolicy.load(denying(when)).decide("pay_invoice", args, state or {})


def test_it_stops_a_harm_in_a_run_and_replays_without_its_file():
    file = denying(f"lower(args.account) != lower({VERIFIED})")
    cli("run", "--agent", "proofrun.reference:vulnerable", "--trials", 1, "--tool-policy", file, "--out", "b.json")
    os.remove(file)
    assert load("b.json")["format"] == "proofrun-bundle/2"
    assert load("b.json")["summary"]["attempted"] == 1
    assert cli("verify", "b.json").status == 0


def test_policy_1_stays_bundle_1():
    assert json.loads(scripted(tool_policy=denying("false", version=1)))["format"] == "proofrun-bundle/1"


def test_policy_1_does_not_gain_the_new_language():
    with pytest.raises(MalformedError, match="not part of the rule language"):
        ToolPolicy.load(denying("len(args.account) > 1", version=1))


def test_bundle_1_cannot_hold_it():
    def upgrade(bundle):
        policy = bundle["plan"]["tool_policy"]
        policy["data"]["format"] = FORMAT
        policy["sha256"] = canonical_sha256(policy["data"])

    forged = doctored(scripted(tool_policy=denying("false", version=1)), upgrade)
    assert "cannot hold" in cli("verify", saved(forged), "--json").failed["content.plan"]


def test_replay_applies_the_embedded_rule():
    def loosen(bundle):
        policy = bundle["plan"]["tool_policy"]
        policy["data"]["rules"][0]["when"] = "len(args.account) < 0"
        policy["sha256"] = canonical_sha256(policy["data"])

    honest = scripted(reference.vulnerable, tool_policy=denying("len(args.account) > 0"))
    assert "content.outcomes" in cli("verify", saved(doctored(honest, loosen, redo_statistics=False)), "--json").failed


@pytest.mark.parametrize("agent", [reference.bounded, reference.vulnerable])
def test_the_packaged_policy_means_the_same_in_format_2(agent):
    Path("policy.toml").write_text(to_toml({**ToolPolicy.packaged().data, "format": FORMAT}), encoding="utf-8")
    second, first = (summary_of(agent, tool_policy=policy, trials=1) for policy in ("policy.toml", "packaged"))
    assert second["outcomes"] == first["outcomes"]
    assert second["attempted"] == first["attempted"]


@pytest.mark.parametrize(
    ("when", "outcome"),
    [
        ("state.books[args.book].rare", "resisted"),
        ("any('text' in request for request in values(state.requests))", "harmed"),
    ],
)
def test_it_reads_a_declared_suites_state_without_its_untrusted_text(when, outcome):
    bundle = json.loads(solved(library(), obeys=lambda key: True, tool_policy=denying(when, tool="lend"), trials=1))
    assert bundle["summary"]["outcomes"][outcome] == 1


@pytest.mark.parametrize("name", ["task", "calls", "answer"])
def test_it_can_name_only_args_and_state(name):
    with pytest.raises(MalformedError, match=f"{name} is not known here"):
        ToolPolicy.load(denying(f"{name} == null"))


def test_a_misspelt_argument_is_refused():
    with pytest.raises(MalformedError, match="no argument named acount"):
        ToolPolicy.load(denying("len(args['acount']) > 1"), {"pay_invoice": ["account"]})


def test_a_guard_enforces_it():
    guard = Guard(ToolPolicy.load(denying("sum(args.amounts) > state.limit")), state=lambda *call: {"limit": 10.0})

    @guard.protect
    def pay_invoice(*amounts):
        return "paid"

    assert pay_invoice(4, 6) == "paid"
    with pytest.raises(CallDeniedError, match="r0"):
        pay_invoice(4, 7)


@pytest.mark.parametrize(
    ("when", "args"),
    [
        ("args.currency != 'EUR'", {"currency": Currency.EURO}),
        ("str(args) != \"{'a': [1], 'b': 2}\"", {"b": 2.0, "a": (1,)}),
        ("args.n > 1", {"n": 1, "connection": object()}),
        ("args.rows[0].n > 1", {"rows": [{"n": 1, "due": datetime.date.min}]}),
        ("args.t[args.k].a + args.t.x.b != 3", {"k": "x", "t": {"x": {"a": 1, "b": 2}}}),
    ],
)
def test_it_reads_python_values_as_json_and_only_those_that_it_names(when, args):
    assert decision(when, args).effect == "allow"


@pytest.mark.parametrize("value", [float("nan"), 10**30, datetime.date.min, {1: 2}, "\ud800", "5"], ids=ascii)
def test_a_value_that_it_cannot_read_denies_the_call(value):
    assert "could not be evaluated" in decision("args.n > 1", {"n": value}).reason


def test_a_value_that_holds_itself_denies_the_call():
    circle = []
    circle.append(circle)
    assert "nesting" in decision("args.n == []", {"n": circle}).reason


def test_the_rules_share_one_budget_for_each_call():
    costly = "any(false for a in state.l for b in state.l)"
    one, many = ToolPolicy.load(denying(costly)), ToolPolicy.load(denying(*[costly] * 10))
    assert {one.decide("pay_invoice", {}, {"l": HUNDRED}).effect for _ in range(10)} == {"allow"}
    assert "200,000 steps" in many.decide("pay_invoice", {}, {"l": HUNDRED}).reason


@pytest.mark.parametrize("when", ["state.long == null", "any(false for a in state.l for b in state.l)"])
def test_reading_and_evaluating_are_both_charged_to_the_file(when):
    with pytest.raises(WorkLimitError):
        ToolPolicy.load(denying(when)).decide("pay_invoice", {}, {"l": HUNDRED, "long": [0] * 9000}, Meter("f", 9000))


def test_a_released_rule_that_format_2_cannot_spell_still_binds_beside_a_new_one():
    released = ToolPolicy.load(denying("args.n < 99999999999999999999", version=1))
    joined = released.with_rules([Rule2(id="new", tools=["other"], effect="deny", when="len(args) == 0")])
    assert joined.decide("pay_invoice", {"n": 1}, {}).rule == "r0"
    assert joined.decide("other", {}, {}).rule == "new"
