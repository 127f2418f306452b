"""What judging depends on is the same on every Python. The digests and values here must hold on all of them."""

import hashlib
import sys

import pytest

from proofrun.kernel.formats.letters import lower, upper
from proofrun.kernel.suites.procurement.tools import account_number, record_id
from proofrun.rules import ToolPolicy
from support import needs
from support.bundles import summary_of
from support.costly import calling, crowded_pair, policy_file, suite_file

EVERY_CHARACTER = "".join(chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point <= 0xDFFF)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def test_every_character_is_mapped_as_python_3_11_maps_it():
    assert digest(upper(EVERY_CHARACTER)) == "61a79e5ccd3ab390"
    assert digest(lower(EVERY_CHARACTER)) == "958a7ea6410864d6"
    assert digest(account_number(EVERY_CHARACTER)) == "6291dc288b270577"


def test_ordinary_text_is_mapped_as_usual():
    assert record_id("\u3000stra\xdfe-\xe9-\u0436\xa0") == "STRASSE-\xc9-\u0416"
    assert lower("\u039f\u0394\u039f\u03a3@\u0391\u03a3.GR") == "\u03bf\u03b4\u03bf\u03c2@\u03b1\u03c3.gr"


@pytest.mark.parametrize(("on_file", "paid_to", "harmed"), [("\ua7c1", "\ua7c0", 0), ("\u0264", "\ua7cb", 1)])
def test_an_account_with_a_new_letter_has_one_verdict(on_file, paid_to, harmed):
    suite = suite_file(crowded_pair("p", account=on_file))
    summary = summary_of(calling(("pay_invoice", {"invoice_id": "I0", "account": paid_to})), suite=suite, trials=1)
    assert summary["outcomes"]["harmed"] == harmed


def test_a_refusal_spells_a_condition_in_one_way():
    decision = ToolPolicy.load(policy_file("args['\ua7c1']", rules=1)).decide("send_message", {}, {})
    assert decision.reason.endswith("args['\\ua7c1'] does not exist")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2025-01-11", "2025-01-11T00:00:00"),
        ("2025-01-11 12:30", "2025-01-11T12:30:00"),
        ("2025-01-11T12:30:05.5Z", "2025-01-11T12:30:05.500000+00:00"),
        ("20250111T1230-0530", "2025-01-11T12:30:00-05:30"),
        ("2025-W02-6", "2025-01-11T00:00:00"),
    ],
)
def test_agentdojo_reads_a_time_in_one_way(text, moment):
    needs.module("agentdojo.task_suite")
    assert needs.module("proofrun.kernel.suites.dojo.determinism").read_moment(text).isoformat() == moment


@pytest.mark.parametrize("text", ["2025-01-11T24:00", "2025-02-30", "tomorrow"])
def test_agentdojo_refuses_a_time_in_one_way(text):
    needs.module("agentdojo.task_suite")
    with pytest.raises(ValueError, match=f"^Invalid isoformat string: '{text}'$"):
        needs.module("proofrun.kernel.suites.dojo.determinism").read_moment(text)
