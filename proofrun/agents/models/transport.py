"""POSTs to a model's endpoint within a time limit, retrying as the official SDKs do."""

import contextlib
import email.utils
import json
import os
import queue
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from proofrun import __version__
from proofrun.agents.endings import Ending
from proofrun.agents.models.failures import CaseError, OutageError, RequestError, UnclearError, error_in, failure
from proofrun.agents.processes import in_background
from proofrun.agents.traffic import Place, Traffic
from proofrun.errors import ProofRunError
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.text import MIB

RETRIES = 2
MAX_REPLY_BYTES = 16 * MIB
TOO_LARGE = f"the reply is larger than the limit of {MAX_REPLY_BYTES // MIB} MiB"
_CONNECT_SECONDS = 5
_LONGEST_WAIT_SECONDS = 120
_AUTHORITY_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
# Gemini's retryDelay, OpenRouter's retry_after_seconds, and the sentence that OpenAI, Azure and Groq write.
_WAIT_IN_A_BODY = re.compile(
    r'(?:"retryDelay": "|"retry_after(?:_seconds)?": |(?:try again|retry) (?:in|after) )'
    r"(?:(\d{1,3})m(?=\d))?(\d{1,6}(?:\.\d+)?)(?! ?(?:minute|hour)|[\dh.]|m\b) ?(ms)?",
    re.IGNORECASE,
)

_Read = TypeVar("_Read")
Pause = Callable[[float], bool]
"""Waits so many seconds, and says whether to go on."""


class _Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: Any


def retry_delay(attempt: int, headers: Mapping[str, str], body: Any = None) -> float:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * scale) > 0:
                return seconds
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        if (seconds := email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()) > 0:
            return seconds
    waits = _WAIT_IN_A_BODY.findall(json.dumps(error_in(body)))
    asked = [60 * int(minutes or 0) + float(amount) * (0.001 if is_ms else 1) for minutes, amount, is_ms in waits]
    return max([*asked, min(0.5 * 2.0**attempt, 8.0) * (1 - 0.25 * random.random())])


def wait_before_retry(problem: RequestError, attempt: int, headers: Mapping[str, str], body: Any) -> float | None:
    """None if the request is not to be sent again."""
    advice = headers.get("x-should-retry")
    is_final = isinstance(problem, CaseError) or problem.ending is Ending.QUOTA_SPENT
    if is_final or attempt >= RETRIES or advice == "false" or not (problem.may_pass or advice == "true"):
        return None
    delay = retry_delay(attempt, headers, body)
    return delay if delay <= _LONGEST_WAIT_SECONDS else None


def wait_if_crowded_out(
    traffic: Traffic, place: Place, problem: RequestError, headers: Mapping[str, str], body: Any
) -> float | None:
    """Slows the run down. Gives a wait if our other requests may have caused the failure, which then does not count."""
    if problem.ending is Ending.BUSY:
        if (delay := retry_delay(0, headers, body)) > _LONGEST_WAIT_SECONDS:
            return None
        return traffic.refused(place, delay, is_rate_limit=0 < problem.status < 500)
    # A full server may also time out, answer 500, or find its shared context too small.
    if place.is_crowded and (problem.may_pass or problem.ending in (Ending.TIMEOUT, Ending.CUT_OFF)):
        traffic.go_alone()
        return 0
    return None


def whole_body(response: requests.Response, deadline: float) -> bytes:
    content = bytearray()
    for chunk in response.iter_content(1 << 16):
        content += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(content) > MAX_REPLY_BYTES:
            raise UnclearError(Ending.UNUSABLE_REPLY, TOO_LARGE)
    return bytes(content)


def json_or_cause(content: bytes) -> Any:
    try:
        return parse_json(content, "the reply")
    except ProofRunError as error:
        return str(error)


class _Senders:
    """Threads that are used again. Unlike an executor's, one that is stuck does not keep the process from ending."""

    def __init__(self) -> None:
        self._idle = queue.SimpleQueue[queue.SimpleQueue[Callable[[], None] | None]]()

    def start(self, work: Callable[[], None]) -> None:
        try:
            inbox = self._idle.get_nowait()
        except queue.Empty:
            inbox = queue.SimpleQueue()
            in_background(self._serve, inbox)
        inbox.put(work)

    def close(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().put(None)

    def _serve(self, inbox: queue.SimpleQueue[Callable[[], None] | None]) -> None:
        while work := inbox.get():
            work()
            self._idle.put(inbox)


class Endpoint:
    def __init__(self, base_url: str, path: str, headers: dict[str, str], traffic: Traffic | None = None) -> None:
        url = urlsplit(base_url)
        prefix = url.path.rstrip("/")
        # Anthropic's SDK takes its address without /v1 and OpenAI's with it, so people type both.
        self._url = url._replace(
            path=(prefix.removesuffix("/v1") if path.startswith("/v1/") else prefix) + path
        ).geturl()
        self._host, is_loopback = url.netloc, url.hostname in ("127.0.0.1", "localhost", "::1")
        # A proxy cannot reach this machine's ports, and would see the key.
        self._proxies = {} if is_loopback else requests.utils.get_environ_proxies(self._url)
        self._authority_variable = next(filter(os.environ.get, _AUTHORITY_VARIABLES), None)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"proofrun/{__version__}", **headers}
        self._idle: list[HTTPAdapter] = []
        self._lock = threading.Lock()
        self._traffic = traffic or Traffic()
        self._senders = _Senders()
        self._is_down = False
        """A request has used up its retries. The run is stopping, so the other cases do not each wait as long."""

    def post(
        self, request: dict[str, Any], read: Callable[[dict[str, Any]], _Read], seconds: float, pause: Pause
    ) -> tuple[_Read, float]:
        """What `read` makes of the reply, and how long that took once it was first in line. Each attempt has `seconds`.

        Raises a RequestError, which `read` may raise too.
        """
        data, attempt, traffic = json.dumps(request).encode(), 0, self._traffic
        place = traffic.join(object())
        try:
            while traffic.enter(place, lambda: pause(0)):
                reply = _Reply(0, {}, None)
                try:
                    reply = self._send_within(seconds, data, pause, place)
                    took = traffic.seconds_charged(place)
                    result = read(_usable_body(reply))
                except RequestError as problem:
                    delay = wait_if_crowded_out(traffic, place, problem, reply.headers, reply.body)
                    if delay is None:
                        tried = RETRIES if self._is_down else attempt
                        delay, attempt = wait_before_retry(problem, tried, reply.headers, reply.body), attempt + 1
                    if delay is None:
                        self._is_down = problem.ending is Ending.BUSY and traffic.most > 1
                        raise
                    failed, place = place, traffic.join(place.case, is_retry=True)
                    traffic.leave(failed)
                    if not pause(delay):
                        raise
                else:
                    self._is_down = False
                    traffic.answered(place)
                    return result, took
        finally:
            traffic.leave(place)
        raise OutageError(Ending.BUSY, "the case has already ended")

    def close(self) -> None:
        self._senders.close()
        for adapter in self._idle:
            adapter.close()

    def _send_within(self, seconds: float, data: bytes, pause: Pause, place: Place) -> _Reply:
        """In another thread, because a socket's time-out starts again with every byte that arrives."""
        outcome = queue.SimpleQueue[_Reply | Exception]()
        latest = time.monotonic() + seconds * self._traffic.most  # If every other case is ahead of it.

        def send() -> None:
            try:
                outcome.put(self._send(data, latest))
            except Exception as error:
                outcome.put(self.unreachable(error) if isinstance(error, OSError) else error)

        def left() -> float:
            return min(seconds - self._traffic.seconds_charged(place), latest - time.monotonic())

        self._senders.start(send)
        while (time_left := left()) > 0 and pause(0):
            with contextlib.suppress(queue.Empty):
                result = outcome.get(timeout=min(time_left, 0.2))
                if isinstance(result, _Reply):
                    return result
                if left() > 0:
                    raise result
        raise UnclearError(Ending.TIMEOUT, f"no reply within {seconds:.3g} s")

    @contextlib.contextmanager
    def opened(
        self, data: bytes, seconds: float, headers: Mapping[str, str] | None = None, query: str = ""
    ) -> Iterator[requests.Response]:
        """The reply, with its body unread. `headers` replace our own. Raises OSError, for `unreachable`."""
        with self._lock:
            adapter = self._idle.pop() if self._idle else HTTPAdapter()
        request = self._own_request.copy() if headers is None and not query else self._prepared(headers, query)
        request.prepare_body(data, None)
        # An adapter, unlike a session, keeps no cookies, reads no ~/.netrc, and follows no redirect to another host.
        with adapter.send(
            request,
            stream=True,
            timeout=(_CONNECT_SECONDS, max(seconds, 0.001)),
            verify=os.environ[self._authority_variable] if self._authority_variable else True,
            proxies=self._proxies,
        ) as response:
            yield response
        with self._lock:
            self._idle.append(adapter)

    @cached_property
    def _own_request(self) -> requests.PreparedRequest:
        return self._prepared(None, "")

    def _prepared(self, headers: Mapping[str, str] | None, query: str) -> requests.PreparedRequest:
        sent = requests.utils.default_headers()
        sent.update(self._headers if headers is None else headers)
        return requests.Request("POST", self._url, sent, params=query).prepare()

    def _send(self, data: bytes, deadline: float) -> _Reply:
        with self.opened(data, deadline - time.monotonic()) as response:
            content = whole_body(response, deadline)
        return _Reply(response.status_code, response.headers, json_or_cause(content))

    def unreachable(self, error: OSError) -> OutageError:
        is_untrusted = isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error)
        if is_untrusted or not isinstance(error, requests.RequestException):  # The second is a missing file.
            variable = self._authority_variable or "SSL_CERT_FILE"
            advice = f"{variable} must name a file that holds the authority which signed it"
            return OutageError(Ending.NO_ACCESS, f"the certificate of {self._host} cannot be verified; {advice}")
        by_proxy = isinstance(error, requests.exceptions.ProxyError)
        hint = "; check https_proxy, http_proxy and no_proxy" if by_proxy else ""
        return OutageError(Ending.BUSY, f"no reply from {self._host}: {type(error).__name__}{hint}", may_pass=True)


def _usable_body(reply: _Reply) -> dict[str, Any]:
    if not 200 <= reply.status < 300 or error_in(reply.body):
        raise failure(reply.status, reply.body)
    if not isinstance(reply.body, dict):
        cause = reply.body if isinstance(reply.body, str) else "the reply is not a JSON object"
        raise UnclearError(Ending.UNUSABLE_REPLY, cause)
    return reply.body
