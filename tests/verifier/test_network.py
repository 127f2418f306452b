"""--fetch and --refresh-root, against loopback stand-ins for GitHub's API and Sigstore's TUF repository."""

import contextlib
import datetime
import json
from pathlib import Path
from urllib.parse import quote

import cramjam
import pytest
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, Root, Snapshot, TargetFile, Targets, Timestamp

from proofrun_verifier import refreshing
from support.bundles import saved
from support.commands import cli, load
from support.http import serving


@pytest.fixture
def github(monkeypatch):
    """Starts an API that answers with `answer(request, url)`, and gives the requests that it gets."""
    with contextlib.ExitStack() as servers:

        def start(answer):
            seen = []
            url = servers.enter_context(serving(lambda request: seen.append(request) or answer(request, url)))
            monkeypatch.setenv("GITHUB_API_URL", url)
            monkeypatch.setenv("GH_TOKEN", "the-token")
            return seen

        yield start


def listing(blob):
    def answer(request, url):
        if request.path.startswith("/blob"):
            return 200, blob, {}
        return 200, {"attestations": [{"bundle": None, "bundle_url": f"{url}/blob?sig=secret"}]}, {}

    return answer


def test_fetch_follows_pages_and_sends_the_token_only_to_the_api(notary, github):
    signature = notary.signature(notary.bundle())
    other = json.loads(notary.signature(saved(b"other", "other"), like_actions_attest=True))
    last_page = listing(bytes(cramjam.snappy.compress_raw(signature)))

    def answer(request, url):
        if "per_page=100" in request.path:
            return 200, {"attestations": [{"bundle": other}]}, {"Link": f'<{url}/page?after=x>; rel="next"'}
        return last_page(request, url)

    seen = github(answer)
    assert notary.verify().verdict["provenance"] == "pending"
    assert seen == []
    verdict = notary.verify("--fetch").verdict
    assert verdict["tier"] == "workflow-attested"
    assert seen[0].path.startswith(f"/repos/acme/agent/attestations/sha256:{verdict['sha256']}?")
    assert [request.headers.get("authorization") for request in seen] == ["Bearer the-token", "Bearer the-token", None]
    assert cli("provenance", "other", *notary.root, "--fetch", "--repo", "acme/agent").status == 0
    assert cli("provenance", "other", "--fetch").is_refusal("needs --repo")


@pytest.mark.parametrize("reply", [(404, {}, {}), (200, {"attestations": []}, {})])
def test_none_found_is_pending_and_meets_no_requirement(notary, github, reply):
    notary.bundle()
    github(lambda request, url: reply)
    verdict = notary.verify("--fetch").verdict
    assert verdict["ok"] is True
    assert verdict["provenance"] == "pending"
    assert "/repos/acme/agent/" in verdict["notes"][0]
    assert notary.verify("--fetch", "--repo", "acme/agent").status == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda *_: (403, {}, {"x-ratelimit-remaining": "0"}), "rate limit"),
        (lambda *_: (429, {}, {"retry-after": "60"}), "in 60 s"),
        (lambda *_: (403, {}, {}), "attestations: read"),
        (lambda *_: (200, b"<html>", {}), "HTML"),
        (lambda *_: None, "request failed"),
        (
            lambda *_: (200, {"attestations": []}, {"Link": '<http://127.0.0.1:1/x>; rel="next"'}),
            "must not get the token",
        ),
        (lambda _, url: (200, {"attestations": []}, {"Link": f'<{url}/x>; rel="next"'}), "limit of 20 pages"),
        (lambda *_: (200, {"attestations": [{"bundle_url": "file:///etc/passwd"}]}, {}), "secure address"),
        (listing(b"\xff\xff\xff\xff\x07junk"), "unpacks to more than"),
        (listing(b"\x20junk"), "not snappy"),
        (listing(b"x" * (3 << 20)), "larger than the limit"),
    ],
)
def test_a_failed_lookup_exits_2(notary, github, answer, cause):
    notary.bundle()
    github(answer)
    result = notary.verify("--fetch")
    assert result.is_refusal(cause)
    assert "secret" not in result.err


def tuf_repository(targets):
    key, expires = CryptoSigner.generate_ecdsa(), datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(1)
    roles = {"root": Root(expires=expires, consistent_snapshot=False), "targets": Targets(expires=expires)}
    roles |= {"snapshot": Snapshot(expires=expires), "timestamp": Timestamp(expires=expires)}
    roles["targets"].targets = {name: TargetFile.from_data(name, data) for name, data in targets.items()}
    for name in roles:
        roles["root"].add_key(key.public_key, name)
    files = {f"/targets/{name}": data for name, data in targets.items()}
    for name, role in roles.items():
        (metadata := Metadata(role)).sign(key)
        files[f"/{name}.json"] = metadata.to_bytes()
    return files


@pytest.mark.parametrize("is_tampered", [False, True])
def test_refresh_root_takes_the_root_that_tuf_vouches_for(notary, monkeypatch, is_tampered):
    notary.signed()
    signing = json.dumps(load(notary.sandbox.trust_config)["signingConfig"]).encode()
    files = tuf_repository(
        {"trusted_root.json": notary.sandbox.trusted_root.read_bytes(), "signing_config.v0.2.json": signing}
    )
    if is_tampered:
        files["/targets/trusted_root.json"] = files["/targets/trusted_root.json"].replace(b"\n", b" ")
    with serving(lambda request: (200, files[request.path], {}) if request.path in files else (404, b"", {})) as url:
        monkeypatch.setattr(refreshing, "PUBLIC_TUF_URL", url)
        for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(Path(name).resolve()))
        saved(files["/root.json"], f"XDG_DATA_HOME/sigstore-python/tuf/{quote(url, safe='')}/root.json")
        result = cli("verify", "bundle.json", "--refresh-root")
    assert result.is_refusal("could not refresh") if is_tampered else result.status == 0
