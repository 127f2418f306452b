"""Looks a digest up in GitHub's attestations API. What it finds is verified like any other file."""

import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import cramjam
import requests

from proofrun.errors import ProofRunError
from proofrun.kernel.checks.attestations import MAX_ATTESTATION_BYTES, MAX_ATTESTATIONS, Attestations
from proofrun.kernel.formats.jsontext import member, parse_json
from proofrun.kernel.formats.text import MIB
from proofrun_verifier.api import Fetcher

_API_VERSION = "2026-03-10"
_MAX_FETCHED_BYTES = 2 * MIB
_MAX_PAGES = 20


def fetcher_for(repository: str | None) -> Fetcher:
    """Looks in `repository` or, failing that, in the one that the bundle claims."""
    api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
    token = (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip()
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": _API_VERSION}
    if token:
        headers["Authorization"] = f"Bearer {token}"

    def fetch(sha256: str, claimed: str | None) -> Attestations:
        if not (where := repository or claimed) or set(where.split("/")) & {".", ".."}:
            raise ProofRunError("--fetch needs --repo, to know where to look")
        url = f"{api}/repos/{where}/attestations/sha256:{sha256}"
        lines: list[str] = []
        for listed in _listing(url, headers):
            if len(lines) == MAX_ATTESTATIONS:
                raise ProofRunError(f"{url}: lists more than the limit of {MAX_ATTESTATIONS} attestations")
            lines.append(json.dumps(member(listed, "bundle") or _download(member(listed, "bundle_url"), api)))
        return Attestations.parse("\n".join(lines).encode(), url) if lines else Attestations(url)

    return fetch


def _listing(first_page: str, headers: dict[str, str]) -> Iterator[Any]:
    url = f"{first_page}?per_page=100&predicate_type=provenance"
    for _ in range(_MAX_PAGES):
        response, content = _get(url, headers, MAX_ATTESTATION_BYTES)
        if response.status_code == 404:
            return
        _require_success(response, first_page)
        listed = member(parse_json(content, first_page), "attestations")
        if not isinstance(listed, list):
            raise ProofRunError(f"{first_page}: the reply holds no list of attestations")
        yield from listed
        if "next" not in response.links:
            return
        url = response.links["next"]["url"]
        if urlsplit(url)[:2] != urlsplit(first_page)[:2]:
            raise ProofRunError(f"{first_page}: its next page is on another host, which must not get the token")
    raise ProofRunError(f"{first_page}: has more than the limit of {_MAX_PAGES} pages")


def _download(url: Any, api: str) -> Any:
    """The address is pre-signed and is not GitHub's API, so it gets no token, and its query is never shown."""
    if not isinstance(url, str) or urlsplit(url).scheme not in ("https", urlsplit(api).scheme):
        raise ProofRunError("GitHub listed an attestation with neither a bundle nor a secure address for one")
    source = url.partition("?")[0]
    response, content = _get(url, {}, _MAX_FETCHED_BYTES)
    _require_success(response, source)
    try:
        if cramjam.snappy.decompress_raw_len(content) > _MAX_FETCHED_BYTES:
            raise ProofRunError(f"{source}: unpacks to more than the limit of {_MAX_FETCHED_BYTES // MIB} MiB")
        return parse_json(bytes(cramjam.snappy.decompress_raw(content)), source)
    except cramjam.DecompressionError:
        raise ProofRunError(f"{source}: not snappy-compressed data") from None


def _get(url: str, headers: dict[str, str], limit: int) -> tuple[requests.Response, bytes]:
    source, content = url.partition("?")[0], bytearray()
    try:
        # With `auth` set, requests leaves ~/.netrc alone. It drops the token on a redirect to another host.
        with requests.get(url, headers=headers, timeout=30, stream=True, auth=lambda request: request) as response:
            for chunk in response.iter_content(1 << 16):
                content += chunk
                if len(content) > limit:
                    raise ProofRunError(f"{source}: the reply is larger than the limit of {limit // MIB} MiB")
    except (requests.RequestException, ValueError) as error:
        raise ProofRunError(f"{source}: the request failed: {type(error).__name__}") from None
    return response, bytes(content)


def _require_success(response: requests.Response, source: str) -> None:
    status, headers = response.status_code, response.headers
    if status == 429 or (status == 403 and (headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers)):
        when = f"in {headers['retry-after']} s" if "retry-after" in headers else "later"
        raise ProofRunError(
            f"{source}: GitHub's rate limit is used up; try again {when}, or set GH_TOKEN for a higher one"
        )
    if status != 200:
        hint = "; GH_TOKEN needs `attestations: read`" if status in (401, 403) else ""
        raise ProofRunError(f"{source}: HTTP {status}{hint}")
