"""What checking a suite file gives, in any format."""

from collections.abc import Iterable
from typing import NamedTuple

from proofrun.kernel.suites.base import Suite


class Checked(NamedTuple):
    suite: Suite | None
    faults: list[str]
    remarks: Iterable[str]
    """They take replays of their own, so they are worked out only as they are read, once."""
