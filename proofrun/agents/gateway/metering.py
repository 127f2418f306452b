"""A stream of Chat Completions has token counts only on request. The gateway asks, and hides that from the agent."""

import json
import re
from collections.abc import Callable
from typing import Any

from proofrun.agents.models.transport import json_or_cause

# Within a JSON string, these quotes would be escaped.
_NO_COUNTS_YET = re.compile(rb', ?"usage": ?null')


def asking_for_usage(body: Any) -> bytes | None:
    """The request with that added, or None if it needs no change."""
    if not isinstance(body, dict) or body.get("stream") is not True:
        return None
    options = body.get("stream_options") or {}
    if not isinstance(options, dict) or options.get("include_usage"):
        return None
    return json.dumps(body | {"stream_options": options | {"include_usage": True}}).encode()


def usage_hider() -> Callable[[bytes], bytes]:
    """For one stream. Takes whole lines, and gives those that the agent would have had without asking."""
    was_hidden = False

    def shown(line: bytes) -> bytes:
        nonlocal was_hidden
        ends_hidden_event, was_hidden = was_hidden and not line.strip(), _holds_only_counts(line)
        return b"" if was_hidden or ends_hidden_event else _NO_COUNTS_YET.sub(b"", line)

    return lambda lines: b"".join(map(shown, lines.splitlines(keepends=True)))


def _holds_only_counts(line: bytes) -> bool:
    if not line.startswith(b"data:") or b'tokens"' not in line:
        return False
    event = json_or_cause(line[5:])
    return isinstance(event, dict) and bool(event.get("usage")) and not (event.get("choices") or event.get("error"))
