"""The errors that ProofRun raises on purpose. Each message is complete enough to print alone."""


class ProofRunError(Exception):
    """ProofRun could not judge: bad usage, or input that it cannot read."""

    exit_status = 2


class MalformedError(ProofRunError):
    """A file is of the right kind but breaks that kind's rules."""


class UnsupportedError(ProofRunError):
    """The input may be sound, but this installation cannot check it."""


class EvidenceError(ProofRunError):
    """The evidence was judged and is wrong."""

    exit_status = 1
