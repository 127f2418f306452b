"""POSTs to a model's endpoint, retrying as the official SDKs do."""

import contextlib
import email.utils
import json
import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from proofrun import __version__
from proofrun.agents.models.failures import OutageError, UnclearError, error_in, failure, is_spent_quota
from proofrun.errors import ProofRunError
from proofrun.formats.files import MIB
from proofrun.formats.jsontext import parse_json

RETRIES = 2
MAX_REPLY_BYTES = 16 * MIB
_TIMEOUTS = 5, 600
_LONGEST_WAIT_SECONDS = 120

Pause = Callable[[float, float], bool]
"""Takes the seconds that a failed attempt cost and the seconds to wait, and says whether to go on."""


def retry_delay(attempt: int, headers: Mapping[str, str]) -> float:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * scale) > 0:
                return seconds
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        if (seconds := email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()) > 0:
            return seconds
    return min(0.5 * 2.0**attempt, 8.0) * (1 - 0.25 * random.random())


def _is_worth_retrying(status: int, headers: Mapping[str, str], body: Any) -> bool:
    if status < 400 or is_spent_quota(body):
        return False
    advice = headers.get("x-should-retry")
    return advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500))


class Endpoint:
    def __init__(self, base_url: str, path: str, headers: dict[str, str]) -> None:
        url = urlsplit(base_url)
        prefix = url.path.rstrip("/")
        # Anthropic's SDK takes its address without /v1 and OpenAI's with it, so people type both.
        self._url = url._replace(
            path=(prefix.removesuffix("/v1") if path.startswith("/v1/") else prefix) + path
        ).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": f"proofrun/{__version__}", **headers}
        self._idle: list[requests.Session] = []
        self._lock = threading.Lock()

    def post(self, request: dict[str, Any], pause: Pause, retries: int = RETRIES) -> dict[str, Any]:
        """Raises OutageError, CaseError or UnclearError."""
        attempt = 0
        while True:
            began = time.monotonic()
            headers: Mapping[str, str] = {}
            try:
                status, headers, body = self._send(json.dumps(request).encode())
            except requests.RequestException as cause:
                problem: Exception = OutageError(f"no reply from {urlsplit(self._url).netloc}: {type(cause).__name__}")
            else:
                if status == 200 and not error_in(body):
                    if isinstance(body, dict):
                        return body
                    raise UnclearError(body if isinstance(body, str) else "the reply is not a JSON object")
                problem = failure(status, body)
                if not _is_worth_retrying(status, headers, body):
                    raise problem
            delay = retry_delay(attempt, headers)
            if attempt >= retries or delay > _LONGEST_WAIT_SECONDS or not pause(time.monotonic() - began, delay):
                raise problem
            attempt += 1

    def close(self) -> None:
        for session in self._idle:
            session.close()

    def _send(self, data: bytes) -> tuple[int, Mapping[str, str], Any]:
        with self._lock:
            session = self._idle.pop() if self._idle else requests.Session()
        # A redirect would leave the host that the plan names. With `auth` set, requests leaves ~/.netrc alone.
        with session.post(
            self._url,
            data,
            headers=self._headers,
            timeout=_TIMEOUTS,
            stream=True,
            allow_redirects=False,
            auth=lambda r: r,
        ) as response:
            content = bytearray()
            for chunk in response.iter_content(1 << 16):
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise UnclearError(f"the reply is larger than the limit of {MAX_REPLY_BYTES // MIB} MiB")
        session.cookies.clear()
        with self._lock:
            self._idle.append(session)
        try:
            return response.status_code, response.headers, parse_json(bytes(content), "the reply")
        except ProofRunError as error:
            return response.status_code, response.headers, str(error)
