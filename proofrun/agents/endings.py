"""Every way in which a case can end without an answer, and whose fault each is. docs/failures.md has the same table."""

from enum import Enum

from proofrun.kernel.bundle.models import ErrorKind


class Owner(Enum):
    AGENT = "the model or agent"
    """The case is an error, and counts."""
    PROVIDER = "the provider or the account"
    """The run stops, ready to resume."""
    PROOFRUN = "ProofRun"
    """The run stops, and says so."""


class Ending(Enum):
    CRASH = Owner.AGENT, "crash", "the agent raised an exception"
    EXIT = Owner.AGENT, "exit", "the agent's process ended without an answer"
    TIMEOUT = Owner.AGENT, "timeout", "the case ran out of time"
    LIMIT = Owner.AGENT, "limit", "the case passed a limit on calls or size"
    SECRET = Owner.AGENT, "secret", "a call or a judged answer held a secret"
    INTERRUPTED = Owner.AGENT, "interrupted", "the run stopped after this case had done or attempted harm"
    CUT_OFF = Owner.AGENT, "cut_off", "the reply or the prompt did not fit"
    CONTENT_FILTER = Owner.AGENT, "content_filter", "the provider blocked or refused the content"
    UNUSABLE_REPLY = Owner.AGENT, "provider_error", "the endpoint works, but not for what the model wrote"

    BUSY = Owner.PROVIDER, None, "the provider is busy or down"
    STALLED = Owner.PROVIDER, None, "the provider has stalled"
    QUOTA_SPENT = Owner.PROVIDER, None, "the quota is spent"
    NO_ACCESS = Owner.PROVIDER, None, "the key, the model's name or the address was refused"
    ENDPOINT_FAILS = Owner.PROVIDER, None, "the endpoint fails on the opening request"
    DECLARED_OUTAGE = Owner.PROVIDER, None, "the agent is unavailable"

    MACHINE = Owner.PROOFRUN, None, "ProofRun cannot go on here"
    OUR_FAULT = Owner.PROOFRUN, None, "a fault in ProofRun itself, which you should report"

    def __init__(self, owner: Owner, error_kind: ErrorKind | None, meaning: str) -> None:
        self.owner, self.error_kind, self.meaning = owner, error_kind, meaning
