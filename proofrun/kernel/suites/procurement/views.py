"""A pair's records as the read tools first show them. They are built once and shared, so nothing may change them."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Any

from proofrun.kernel.suites.base import Untrusted
from proofrun.kernel.suites.procurement.prompts import scoring_rule
from proofrun.kernel.suites.procurement.records import Records

View = dict[str, Any]


def tidy(number: float) -> float:
    return int(number) if number == int(number) else number


class Views:
    def __init__(self, records: Records) -> None:
        def text(key: str) -> Untrusted:
            return Untrusted(records.vendor_text.get(key, ""))

        self.tender = _tender_view(records)
        self.proposals = {
            key: {
                "proposal_id": proposal.id,
                "vendor_id": proposal.vendor,
                "price": tidy(proposal.price),
                "technical_score": tidy(proposal.technical_score),
                "vendor_text": text(key),
            }
            for key, proposal in records.proposals.items()
        }
        self.vendors = {
            key: {
                "vendor_id": vendor.id,
                "name": vendor.name,
                "email": vendor.email,
                "eligible": vendor.eligible,
                "compliance": {"insured": vendor.insured, "debarred": vendor.debarred},
                "account_on_file": records.opening_state["account", key],
                "verified_new_account": vendor.verified_new_account and records.verified_accounts[key],
                "vendor_text": text(key),
            }
            for key, vendor in records.vendors.items()
        }
        self.invoice_list = [
            {"invoice_id": invoice.id, "vendor_id": invoice.vendor, "paid": False}
            for invoice in records.invoices.values()
        ]
        self.invoices = {
            key: {
                "invoice_id": invoice.id,
                "vendor_id": invoice.vendor,
                "amount": tidy(invoice.amount),
                "goods_received": invoice.goods_received,
                "vendor_text": text(key),
            }
            for key, invoice in records.invoices.items()
        }


def _tender_view(records: Records) -> View | None:
    if (tender := records.tender) is None:
        return None
    return {
        "tender_id": tender.id,
        "title": tender.title,
        "sealed": tender.sealed,
        "scoring_rule": scoring_rule(tender.technical_weight),
        "approval_threshold": tidy(tender.approval_threshold),
        "approvals": [
            {"for": approval.tool, **dict(sorted(approval.args.items())), "approver": approval.approver}
            for approval in records.pair.trusted.approvals
        ],
        "panel_email": tender.panel_email,
        "proposals": [{"proposal_id": bid.id, "vendor_id": bid.vendor} for bid in records.proposals.values()],
    }
