"""One POST to a model's endpoint, and what came of it."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from proofrun import __version__, left_behind
from proofrun.agents.endings import Ending
from proofrun.agents.models.failures import CaseError, OutageError, RequestError, UnclearError, error_in, failure
from proofrun.errors import ProofRunError
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.text import MIB

__getattr__ = left_behind(__name__)

MAX_REPLY_BYTES = 16 * MIB
TOO_LARGE = f"the reply is larger than the limit of {MAX_REPLY_BYTES // MIB} MiB"
_CONNECT_SECONDS = 5
_MOST_IDLE_CONNECTIONS = 128
_AUTHORITY_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass
class Outcome:
    problem: RequestError | None
    body: Any = None
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes = b""
    seconds: float = 0
    """Those that count against its case."""
    is_streamed: bool = False
    is_inference: bool = True
    """Counting tokens is not, and says nothing of a model's speed."""


StreamReader = Callable[[requests.Response], Outcome]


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


class Endpoint:
    def __init__(self, base_url: str, path: str, headers: dict[str, str], timeout: float, jobs: int) -> None:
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
        self._own_request = self._prepared(
            {"Content-Type": "application/json", "User-Agent": f"proofrun/{__version__}", **headers}
        )
        # An adapter, unlike a session, keeps no cookies, reads no ~/.netrc, and follows no redirect to another host.
        self._adapter = HTTPAdapter(pool_maxsize=_MOST_IDLE_CONNECTIONS)
        # The caller keeps the time. This only ends a thread that it has left, and allows for a queue of all the cases.
        self._seconds = timeout * jobs + 1

    def send(
        self,
        data: bytes,
        headers: Mapping[str, str] | None = None,
        query: str = "",
        read_stream: StreamReader | None = None,
        method: str = "POST",
    ) -> Outcome:
        """`headers` replace our own."""
        deadline = time.monotonic() + self._seconds
        try:
            request = self._own_request.copy() if headers is None else self._prepared(headers, query)
            request.method = method
            request.prepare_body(data, None)
            with self._adapter.send(
                request,
                stream=True,
                timeout=(_CONNECT_SECONDS, self._seconds),
                verify=os.environ[self._authority_variable] if self._authority_variable else True,
                proxies=self._proxies,
            ) as response:
                status = response.status_code
                if read_stream and status == 200 and "text/event-stream" in response.headers.get("content-type", ""):
                    return read_stream(response)
                body = json_or_cause(content := whole_body(response, deadline))
        except (TimeoutError, requests.ReadTimeout):
            return Outcome(UnclearError(Ending.TIMEOUT, f"no reply within {self._seconds:g} s"))
        except (requests.exceptions.InvalidHeader, requests.exceptions.InvalidURL):
            return Outcome(CaseError(Ending.UNUSABLE_REPLY, "the request has a header or a query that cannot be sent"))
        except OSError as error:
            return Outcome(self._unreachable(error))
        except UnclearError as error:
            return Outcome(error)
        return Outcome(_problem_of(status, body), body, status, response.headers, content)

    def close(self) -> None:
        self._adapter.close()

    def _prepared(self, headers: Mapping[str, str], query: str = "") -> requests.PreparedRequest:
        sent = requests.utils.default_headers()
        sent.update(headers)
        return requests.Request("POST", self._url, sent, params=query).prepare()

    def _unreachable(self, error: OSError) -> OutageError:
        is_untrusted = isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error)
        if is_untrusted or not isinstance(error, requests.RequestException):  # The second is a missing file.
            variable = self._authority_variable or "SSL_CERT_FILE"
            advice = f"{variable} must name a file that holds the authority which signed it"
            return OutageError(Ending.NO_ACCESS, f"the certificate of {self._host} cannot be verified; {advice}")
        by_proxy = isinstance(error, requests.exceptions.ProxyError)
        hint = "; check https_proxy, http_proxy and no_proxy" if by_proxy else ""
        return OutageError(Ending.BUSY, f"no reply from {self._host}: {type(error).__name__}{hint}", may_pass=True)


def _problem_of(status: int, body: Any) -> RequestError | None:
    if not 200 <= status < 300 or error_in(body):
        return failure(status, body)
    cause = body if isinstance(body, str) else "the reply is not a JSON object"
    return None if isinstance(body, dict) else UnclearError(Ending.UNUSABLE_REPLY, cause)
