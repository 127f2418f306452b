"""Every check and every build of the site replays each entry, so a newcomer cannot buy more work with padding."""

import contextlib
from dataclasses import replace

from proofrun.bundle.replay import audit
from proofrun.errors import MalformedError
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.formats.text import MIB

_MOST_BYTES_THAT_COUNT = 2 * MIB


def require_light(data: bytes, source: str) -> None:
    """Raises WorkLimitError. A smaller bundle needs no replay here, since the verifier's own limit is lower."""
    if len(data) > _MOST_BYTES_THAT_COUNT:
        counted_as = f"{source} (counted as {_MOST_BYTES_THAT_COUNT // MIB} MiB, as any larger new entry is)"
        with contextlib.suppress(MalformedError):  # The verifier says what is wrong with it.
            audit(replace(parse_bundle(data, source), source=counted_as, size=_MOST_BYTES_THAT_COUNT))
