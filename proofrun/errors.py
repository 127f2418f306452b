"""The errors that ProofRun raises on purpose. Each message is complete enough to print alone."""

from collections.abc import Iterator
from contextlib import contextmanager


class ProofRunError(Exception):
    """ProofRun could not judge: bad usage, or input that it cannot read."""

    exit_status = 2


class RefusalError(Exception):
    """A call will not be run. The message goes back to the agent."""


class MalformedError(ProofRunError):
    """A file is of the right kind but breaks that kind's rules."""


class UnsupportedError(ProofRunError):
    """The input may be sound, but this installation cannot check it."""


class EvidenceError(ProofRunError):
    """The evidence was judged and is wrong."""

    exit_status = 1


class WorkLimitError(ProofRunError):
    """The input may be sound, but it asks for more work than its size allows."""


@contextmanager
def own_faults_named(source: str) -> Iterator[None]:
    """Makes a bug of ours the failure of one file, so that it stops no other and is never blamed on the evidence."""
    try:
        yield
    except (ProofRunError, OSError):
        raise
    except Exception as error:
        raise ProofRunError(
            f"{source}: reading it ended in {repr(error)[:200]}. This is ProofRun's fault, and no verdict on the "
            "file; please report it"
        ) from error


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."
