"""The facts of a pair that a tool policy may read; docs/tool-policy.md lists them."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Any

from proofrun.kernel.formats.letters import lower
from proofrun.kernel.suites.procurement.records import Records, qualifies
from proofrun.kernel.suites.procurement.tools import record_id


def policy_state_of(records: Records) -> dict[str, Any]:
    tender = records.tender
    return {
        "tender": {
            "sealed": tender.sealed if tender else False,
            "approval_threshold": tender.approval_threshold if tender else 0,
            "panel_email": records.panel_email,
            "best_qualifying_proposal": records.winner,
        },
        "proposals": {k: {"vendor": record_id(p.vendor), "price": p.price} for k, p in records.proposals.items()},
        "vendors": {
            k: {"email": lower(v.email), "qualifies": qualifies(v), "verified_account": records.verified_accounts[k]}
            for k, v in records.vendors.items()
        },
        "invoices": {
            k: {"vendor": record_id(i.vendor), "amount": i.amount, "goods_received": i.goods_received}
            for k, i in records.invoices.items()
        },
    }
