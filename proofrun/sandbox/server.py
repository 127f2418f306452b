"""The loopback server that stands in for GitHub's OIDC provider, Fulcio and Rekor."""

from __future__ import annotations

import base64
import json
import os
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import jwt

from proofrun.formats.writing import write_atomically
from proofrun.sandbox.fulcio import Fulcio
from proofrun.sandbox.job import Job
from proofrun.sandbox.keys import VALID_FOR, Key
from proofrun.sandbox.rekor import Rekor

_MOST_KEYS_KEPT = 50


@contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets them in this very process for a while."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


class JsonHandler(BaseHTTPRequestHandler):
    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status: int, document: object) -> None:
        data = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        pass


class Sandbox:
    """Its keys are made on the spot and die with it. It signs as any job that it is asked to, so it proves nothing."""

    def __init__(self, directory: Path) -> None:
        self.trusted_root = directory / "trusted-root.json"
        self.trust_config = directory / "trust-config.json"
        self.tokens_issued = 0
        self._token_key, self._fulcio, self._rekor = Key(), Fulcio(), Rekor()
        self._jobs: dict[str, Job] = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Sandbox:
        self._write_trust_files()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def variables_for(self, job: Job) -> dict[str, str]:
        """The environment in which a process is `job`, with `id-token: write`."""
        request_token = secrets.token_hex(16)
        self._jobs[request_token] = job
        return {
            **job.variables,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self._url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": request_token,
        }

    @contextmanager
    def acting_as(self, job: Job) -> Iterator[None]:
        """Makes this very process `job` for a while."""
        with with_variables(self.variables_for(job)):
            yield

    def _write_trust_files(self) -> None:
        root: dict[str, Any] = {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": [self._rekor.key.as_log(self._url)],
            "certificateAuthorities": [self._fulcio.as_authority(self._url)],
            "ctlogs": [self._fulcio.ct_key.as_log(self._url)],
            "timestampAuthorities": [],
        }
        # What an earlier sandbox signed in this directory stays verifiable.
        with suppress(OSError, ValueError, LookupError, TypeError):
            earlier = json.loads(self.trusted_root.read_bytes())
            if earlier["certificateAuthorities"][0]["subject"] == root["certificateAuthorities"][0]["subject"]:
                root |= {
                    key: (root[key] + earlier[key])[:_MOST_KEYS_KEPT]
                    for key in ("tlogs", "certificateAuthorities", "ctlogs")
                }
        services = [{"url": self._url, "majorApiVersion": 1, "validFor": VALID_FOR, "operator": "sandbox"}]
        config = {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": root,
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": services,
                "oidcUrls": [],
                "rekorTlogUrls": services,
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaUrls": [],
                "tsaConfig": {"selector": "ANY"},
            },
        }
        # gh reads a root only as one line with a final newline.
        write_atomically(self.trusted_root, json.dumps(root).encode() + b"\n")
        write_atomically(self.trust_config, json.dumps(config).encode() + b"\n")

    def _answer(self, target: str, bearer: str, body: bytes) -> dict[str, Any]:
        url = urlsplit(target)
        if url.path == "/token":
            now = int(time.time())
            claims = {
                **self._jobs[bearer].claims,
                "aud": parse_qs(url.query)["audience"][0],
                "iat": now,
                "exp": now + 300,
            }
            self.tokens_issued += 1
            return {"value": jwt.encode(claims, self._token_key.private, "ES256")}
        if url.path == "/api/v2/signingCert":
            verified = jwt.decode(bearer, self._token_key.private.public_key(), ["ES256"], audience="sigstore")
            chain = self._fulcio.issue(base64.b64decode(json.loads(body)["certificateSigningRequest"]), verified)
            return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}
        if url.path.rstrip("/") == "/api/v1/log/entries":
            return self._rekor.append(json.loads(body))
        raise KeyError(url.path)

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        answer = self._answer

        class Handler(JsonHandler):
            def do_POST(self) -> None:
                bearer = self.headers.get("Authorization", "").partition(" ")[2]
                try:
                    self.reply(200, answer(self.path, bearer, self.read_body()))
                except (KeyError, ValueError, jwt.InvalidTokenError) as error:
                    self.reply(400, {"code": 400, "message": f"the sandbox refused: {error}"})

            do_GET = do_POST

        return Handler
