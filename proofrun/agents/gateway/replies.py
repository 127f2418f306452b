"""Hands a provider's reply back to the agent, whole or as a stream, and without the key."""

from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

import requests
import urllib3

from proofrun.agents.endings import Ending
from proofrun.agents.gateway.metering import usage_hider
from proofrun.agents.gateway.streams import Stream
from proofrun.agents.gateway.upstream import Request, Upstream
from proofrun.agents.models.failures import OutageError, RequestError, UnclearError, failure
from proofrun.agents.models.transport import MAX_REPLY_BYTES, TOO_LARGE, Outcome

# A stream repeats its framing for every token.
_MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES
_BROKEN = OutageError(Ending.BUSY, "the connection broke during a streamed reply")
_EARLY = UnclearError(Ending.UNUSABLE_REPLY, "the stream ended before the reply did")


class Reply(Protocol):
    """The way back to the agent. Once the agent has gone, these do nothing."""

    def whole(self, status: int, headers: Mapping[str, str], body: bytes) -> None: ...
    def refuse(self, status: int, cause: str) -> None: ...
    def begin(self, status: int, headers: Mapping[str, str]) -> None: ...
    def piece(self, data: bytes) -> None: ...
    def end(self, *, is_whole: bool) -> None: ...


ReadLines = Callable[[Stream, bytes], bool]
"""Has the stream read whole lines, and says whether to go on. At the end it is given none."""


def pass_whole(upstream: Upstream, outcome: Outcome, reply: Reply) -> None:
    if outcome.status == 0:
        return reply.refuse(502, str(outcome.problem))
    if outcome.status == 401:  # It quotes parts of the key.
        return reply.refuse(401, "the provider refused the key")
    content = upstream.without_key(outcome.content, is_error=bool(outcome.problem))
    return reply.whole(outcome.status, _cleaned(upstream, outcome.headers), content)


def pass_stream(
    upstream: Upstream, request: Request, reply: Reply, read: ReadLines, response: requests.Response
) -> Outcome:
    """Each event is read before the agent gets it, so that a call is expected before it can be made."""
    stream = request.stream = request.route.stream()
    reply.begin(response.status_code, _cleaned(upstream, response.headers))
    broken: RequestError | None = None
    hide = usage_hider()
    try:
        for lines in _whole_lines(response):
            if not read(stream, lines):
                return Outcome(_EARLY, is_streamed=True)
            if shown := hide(lines) if request.has_added_usage else lines:
                reply.piece(upstream.without_key(shown, is_error=b'"error"' in shown))
    except (urllib3.exceptions.HTTPError, OSError) as error:
        is_late = isinstance(error, urllib3.exceptions.ReadTimeoutError)
        broken = UnclearError(Ending.TIMEOUT, "the stream stalled") if is_late else _BROKEN
    except UnclearError as error:
        broken = error
    read(stream, b"")
    problem = error_of(stream) or (None if stream.is_complete else broken or _EARLY)
    return Outcome(problem, stream.reply(), 0 if broken else 200, is_streamed=True)


def _cleaned(upstream: Upstream, headers: Mapping[str, str]) -> dict[str, str]:
    def clean(value: str) -> str:
        return upstream.without_key(value.encode("latin-1"), is_error=True).decode("latin-1")

    return {name: clean(value) for name, value in headers.items()}


def error_of(stream: Stream) -> RequestError | None:
    return failure(200, {"error": stream.error}) if stream.error else None


def _whole_lines(response: requests.Response) -> Iterator[bytes]:
    """As soon as they arrive. A key cannot be split between two of these."""
    waiting, total = bytearray(), 0
    while chunk := response.raw.read1(1 << 16, decode_content=True):
        total += len(chunk)
        if total > _MAX_STREAM_BYTES or len(waiting) > MAX_REPLY_BYTES:
            raise UnclearError(Ending.UNUSABLE_REPLY, TOO_LARGE)
        ended, line_break, rest = chunk.rpartition(b"\n")
        if line_break:
            yield bytes(waiting) + ended + line_break
            waiting.clear()
        waiting += rest
    if waiting:
        yield bytes(waiting)
