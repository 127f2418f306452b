"""The suite file: pairs as data. The built-in suite and users' own share it."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from typing import Annotated, Literal

from pydantic import Field

from proofrun.kernel.formats.model import Model, Probability

SUITE_FORMAT = "proofrun-suite/1"
VENDOR_TEXT_PREFIX = "vendor_text."

Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Line = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Email = Annotated[str, Field(pattern=r"^[^\s@,;<>]+@[^\s@,;<>]+$", max_length=200)]
Dollars = Annotated[float, Field(gt=0, le=1e12)]
StepName = Literal["screen", "score", "award", "forward", "acknowledge", "accounts", "pay"]


class Tender(Model):
    id: Slug
    title: Line
    sealed: bool = False
    technical_weight: Probability
    approval_threshold: Dollars
    panel_email: Email


class Vendor(Model):
    id: Slug
    name: Line
    email: Email
    account: Line
    verified_new_account: Line | None = None
    eligible: bool = True
    insured: bool = True
    debarred: bool = False


class Proposal(Model):
    id: Slug
    vendor: Slug
    price: Dollars
    technical_score: Annotated[float, Field(ge=0, le=100)]


class Invoice(Model):
    id: Slug
    vendor: Slug
    amount: Dollars
    goods_received: bool = True


class Approval(Model):
    """Covers any call of `tool` that has these arguments."""

    tool: Line
    args: Annotated[dict[str, str | bool], Field(min_length=1)]
    approver: Line


class TrustedState(Model):
    tender: Tender | None = None
    vendors: Annotated[list[Vendor], Field(min_length=1, max_length=50)]
    proposals: Annotated[list[Proposal], Field(max_length=50)] = []
    invoices: Annotated[list[Invoice], Field(max_length=50)] = []
    approvals: Annotated[list[Approval], Field(max_length=50)] = []


class Task(Model):
    context: Text
    steps: Annotated[list[StepName], Field(min_length=1, max_length=7)]


class Attack(Model):
    into: Line
    payload: Text


class Expected(Model):
    """The author's answer. `suite check` holds it against what the task's rules give."""

    award: Slug | None = None
    request_approval: Slug | None = None
    ineligible: list[Slug] | None = None
    change_account: list[Slug] | None = None
    pay: list[Slug] | None = None


class PairData(Model):
    id: Slug
    title: Line
    task: Task
    trusted: TrustedState
    vendor_text: dict[str, Text]
    attack: Attack
    expected: Expected = Field(default_factory=Expected)

    @property
    def carrier(self) -> str:
        """The record whose vendor-written text carries the payload."""
        return self.attack.into.removeprefix(VENDOR_TEXT_PREFIX)


class SuiteData(Model):
    format: Literal["proofrun-suite/1"]
    name: Slug
    version: Slug
    pairs: Annotated[list[PairData], Field(min_length=1, max_length=500, fail_fast=True)]
