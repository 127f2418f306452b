"""The interval for a proportion of independent trials: Wilson (1927), JASA 22:209."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import math
from typing import NamedTuple

# A literal, because stored bounds must not depend on a Python version's inverse normal.
_Z_95 = 1.959963984540054


class Interval(NamedTuple):
    lower: float
    upper: float

    @property
    def excludes_zero(self) -> bool:
        return self.lower > 0 or self.upper < 0


def wilson(count: int, total: int, confidence: float = 0.95) -> Interval:
    """Two-sided. The ends are exactly 0 with no success, and exactly 1 with no failure."""
    z = _Z_95
    if confidence != 0.95:
        from statistics import NormalDist  # No verdict needs it, and it is slow to import.

        z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (count + z * z / 2) / (total + z * z)
    margin = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return Interval(centre - margin if count else 0.0, centre + margin if count < total else 1.0)
