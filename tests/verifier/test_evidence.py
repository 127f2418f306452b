import base64
import copy
import hashlib
import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.attest import signing
from proofrun.errors import ProofRunError
from proofrun.kernel.checks import core
from proofrun.kernel.checks.trust_root import SHIPPED_ROOT
from proofrun_verifier import Attestations, Policy, Verifier, load_trust_root
from proofrun_verifier import api as verifier_api
from support import needs
from support.bundles import doctored, saved, scripted
from support.commands import cli, load, process
from support.evidence import BUILDER_JOB, BUILDER_POLICY, OWN_JOB, TRUST_BUILDER

ATTESTATION = Path("bundle.json.sigstore.json")
DEFINITION = "predicate.buildDefinition."


def setting(path, value):
    def edit(document):
        *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
        for part in parents:
            document = document[part]
        document[last] = value

    return edit


def test_a_full_verdict_runs_the_numbered_checks_in_order(notary):
    notary.signed(BUILDER_JOB)
    verdict = notary.verify(*TRUST_BUILDER).verdict
    listed = re.findall(r"\d+ (?:[a-z]+)?\.([a-z_]+)", core.__doc__)
    assert [check["code"].partition(".")[2] for check in verdict["checks"]] == listed[:17]
    assert all(check["status"] == "passed" and check["detail"] for check in verdict["checks"])
    assert verdict["file"] == "bundle.json"
    assert verdict["content_sha256"] == load("bundle.json")["content_sha256"]
    assert verdict["sha256"] == hashlib.sha256(Path("bundle.json").read_bytes()).hexdigest()
    assert verdict["public_trust_root"] is False
    assert verdict["claimed_origin"]["run_id"] == "4242"
    assert verdict["plan"]["trials"] == 5
    entry = load(ATTESTATION)["verificationMaterial"]["tlogEntries"][0]
    assert verdict["log_entry"]["index"] == int(entry["logIndex"])


def test_the_same_inputs_give_the_same_report_in_another_process(notary):
    notary.signed(BUILDER_JOB)
    first = notary.verify(*TRUST_BUILDER)
    again = process(
        "verify", "bundle.json", *notary.root, "--json", *TRUST_BUILDER, env={"PYTHONHASHSEED": "5", "TZ": "Asia/Tokyo"}
    )
    assert again.out == first.out


def test_the_reader_is_told_of_a_private_root_and_of_requiring_no_identity(notary):
    notary.signed()
    [root, identity] = notary.verify().verdict["notes"]
    assert "NOT Sigstore's public" in root
    assert "No identity was required" in identity
    assert notary.verify("--repo", "acme/agent").verdict["notes"] == [root]


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("predicateType", "https://example.com/other", "predicate"),
        ("subject.0.digest.sha256", "0" * 64, "subject"),
        (DEFINITION + "buildType", "https://example.com/build", "statement"),
        (DEFINITION + "resolvedDependencies.0.digest.gitCommit", "c" * 40, "statement"),
        (DEFINITION + "externalParameters.workflow.repository", "https://github.com/big/name", "statement"),
        (DEFINITION + "externalParameters.debug", True, "statement"),
        (DEFINITION + "internalParameters.github.runner_environment", "self-hosted", "statement"),
        ("predicate.runDetails.builder.id", f"https://github.com/{TRUST_BUILDER[1]}", "statement"),
        (
            "predicate.runDetails.metadata.invocationId",
            "https://github.com/acme/agent/actions/runs/1/attempts/1",
            "statement",
        ),
    ],
)
@pytest.mark.parametrize("like_actions_attest", [False, True])
def test_a_validly_signed_statement_that_lies_fails(notary, path, value, code, like_actions_attest):
    notary.sign(notary.bundle(), edit=setting(path, value), like_actions_attest=like_actions_attest)
    result = notary.verify(*TRUST_BUILDER)
    assert list(result.failed) == [f"attestation.{code}"]
    assert result.status == 1
    assert result.verdict["tier"] is None
    assert result.verdict["identity"] is None
    assert result.verdict["provenance"] == "none"
    [check] = [check for check in result.verdict["checks"] if check["status"] == "failed"]
    assert all(check[part] for part in ("expected", "found", "advice"))
    assert "re-saved" not in check["found"]


@pytest.mark.parametrize(
    ("path", "value"), [("plan.trials", 50), ("plan.gate", None), ("plan.agent.name", "x"), ("plan", None)]
)
def test_the_statements_plan_must_be_the_bundles(notary, path, value):
    notary.sign(notary.bundle(), edit=setting(f"{DEFINITION}externalParameters.{path}", value))
    failed = notary.verify().failed
    assert list(failed) == ["attestation.plan"]
    assert f"found {path} is" in failed["attestation.plan"]


def test_a_statement_of_another_type_or_with_no_sha256_fails(notary):
    def empty(statement):
        statement.update(predicateType="https://example.com/other", predicate={"a": 1})

    notary.sign(notary.bundle(), edit=empty)
    assert "https://example.com/other" in notary.verify().failed["attestation.predicate"]
    assert list(notary.verify().failed) == ["attestation.predicate"]
    notary.sign("bundle.json", edit=setting("subject.0.digest", {"sha512": "0" * 128}))
    assert list(notary.verify().failed) == ["attestation.subject"]


@pytest.mark.parametrize("payload", [b"not JSON", b"[]", b'{"subject": 5}'])
def test_a_signed_payload_that_is_no_statement_fails(notary, monkeypatch, payload):
    class Unchecked(signing.Statement):
        """sigstore's client refuses to sign these, but a dishonest signer need not use it."""

        def __init__(self, _):
            self._contents = payload

    monkeypatch.setattr(signing, "Statement", Unchecked)
    notary.signed()
    failed = notary.verify().failed
    assert list(failed) == ["attestation.predicate", "attestation.subject"]
    assert failed["attestation.subject"].endswith("found one over nothing")


@pytest.mark.parametrize(
    ("edit", "code", "phrase"),
    [
        (setting("subject.0.digest.sha256", "0" * 64), "subject", f"found one over {'0' * 64}"),
        (setting(DEFINITION + "buildType", "https://example.com/build"), "statement", "which is neither"),
    ],
)
def test_a_failure_shows_what_the_statement_says(notary, edit, code, phrase):
    notary.sign(notary.bundle(), edit=edit, like_actions_attest=True)
    assert phrase in notary.verify().failed[f"attestation.{code}"]


def test_actions_attest_is_accepted_with_detail_added_but_not_with_a_plan(notary):
    detail = setting(DEFINITION + "internalParameters.github.new", "x")
    notary.sign(notary.bundle(), edit=detail, like_actions_attest=True)
    assert notary.verify().verdict["tier"] == "workflow-attested"
    notary.sign("bundle.json", edit=detail)
    assert list(notary.verify().failed) == ["attestation.statement"]
    notary.sign("bundle.json", edit=setting(DEFINITION + "externalParameters.plan", {}), like_actions_attest=True)
    assert list(notary.verify().failed) == ["attestation.statement"]


@pytest.mark.parametrize(
    "change",
    [{"repository": "acme/other"}, {"commit": "c" * 40}, {"ref": "refs/heads/x"}, {"run_id": "1"}, {"run_attempt": 2}],
)
def test_the_signer_must_be_the_run_that_the_bundle_names(notary, change):
    notary.sign(notary.bundle(replace(OWN_JOB, **change)))
    assert list(notary.verify().failed) == ["attestation.origin"]


def test_a_bundle_made_elsewhere_cannot_be_signed_into_a_tier(notary):
    notary.sign(saved(scripted()))
    assert "names no GitHub run" in notary.verify().failed["attestation.origin"]


def test_a_later_attempt_is_accepted_and_shown(notary):
    notary.sign(notary.bundle(), replace(OWN_JOB, run_attempt=3))
    verdict = notary.verify().verdict
    assert verdict["ok"] is True
    assert verdict["identity"]["run_attempt"] == 3
    assert "The trials ran in attempt 1, and attempt 3 signed them." in verdict["notes"]


def test_a_signature_does_not_rescue_wrong_content(notary):
    honest = notary.bundle(script=reference.vulnerable).read_bytes()
    notary.sign(saved(doctored(honest, lambda bundle: bundle["cases"][1]["outcome"].update(harms=[]))), BUILDER_JOB)
    result = notary.verify(*TRUST_BUILDER)
    assert result.status == 1
    assert result.verdict["tier"] is None
    assert result.verdict["builder"] is None
    assert result.verdict["recorded_by"] is None


def test_a_signed_malformed_bundle_is_named_and_fails_on_its_content_alone(notary):
    malformed = doctored(notary.bundle().read_bytes(), lambda bundle: bundle.update(tier="reproduced"))
    notary.sign(saved(malformed), like_actions_attest=True)
    result = notary.verify()
    assert result.failed == {"content.format": "expected a well-formed bundle; found tier: unknown field"}
    assert result.verdict["file"] == "bundle.json"
    assert result.verdict["tier"] is None
    assert result.verdict["sha256"] == hashlib.sha256(malformed).hexdigest()


def test_content_checks_that_an_earlier_failure_prevents_are_listed_as_skipped(notary):
    saved(doctored(scripted(), lambda bundle: bundle["cases"].pop(), redo_statistics=False))
    skipped = [check["code"] for check in notary.verify().verdict["checks"] if check["status"] == "skipped"]
    assert skipped == ["content.outcomes", "content.summary", "content.gate", "attestation.present"]


def test_a_claimed_run_without_an_attestation_is_pending(notary):
    verdict = notary.verify(bundle=notary.bundle()).verdict
    assert verdict["ok"] is True
    assert verdict["tier"] == "self-attested"
    assert verdict["provenance"] == "pending"
    assert verdict["recorded_by"] == "caller"
    assert verdict["notes"][0].endswith("none in bundle.json.sigstore.json.")
    assert verdict["checks"][-1]["code"] == "attestation.present"
    assert verdict["checks"][-1]["status"] == "skipped"
    assert notary.verify(bundle=saved(scripted())).verdict["provenance"] == "none"
    assert notary.verify("--attestation", "absent.json").is_refusal("absent.json")


def test_an_empty_file_and_a_missing_certificate_fail_with_their_own_codes(notary):
    notary.signed()
    attestation = load(ATTESTATION)
    ATTESTATION.write_text("\n")
    assert notary.verify().status == 1
    assert list(notary.verify().failed) == ["attestation.present"]
    assert "which is empty" in notary.verify().failed["attestation.present"]
    del attestation["verificationMaterial"]["certificate"]
    ATTESTATION.write_text(json.dumps(attestation))
    assert notary.verify().status == 1
    assert list(notary.verify().failed) == ["attestation.certificate"]


def test_one_attestation_of_many_must_meet_the_whole_policy_by_itself(notary):
    notary.bundle()
    self_hosted = notary.signature("bundle.json", replace(BUILDER_JOB, runner="self-hosted"))
    unrelated = notary.signature("bundle.json", edit=setting("subject.0.digest.sha256", "0" * 64))
    own, builder = notary.signature("bundle.json"), notary.signature("bundle.json", BUILDER_JOB)
    old_kind = own.replace(b'"kind":"dsse"', b'"kind":"intoto"')
    ATTESTATION.write_bytes(old_kind + unrelated + self_hosted + own)
    assert notary.verify().verdict["identity"]["runner"] == "github-hosted"
    assert notary.verify("--signer-digest", BUILDER_JOB.signer_commit).status == 1
    ATTESTATION.write_bytes(unrelated + self_hosted)
    assert list(notary.verify().failed) == ["identity.runner"]
    ATTESTATION.write_bytes(self_hosted + own)
    assert list(notary.verify("--repo", "x/y").failed) == ["identity.repository"]
    for lines in (own + builder, builder + own):
        ATTESTATION.write_bytes(lines)
        assert notary.verify(*TRUST_BUILDER).verdict["tier"] == "builder-attested"
        assert notary.verify(*TRUST_BUILDER, "--signer-digest", OWN_JOB.commit).verdict["ok"]
    ATTESTATION.write_bytes(old_kind)
    assert notary.verify().is_refusal("intoto", "gh attestation verify")


def test_trusted_roots_come_as_one_document_or_as_lines(notary):
    notary.signed()
    sandbox = load(notary.sandbox.trusted_root)
    for text in (json.dumps(sandbox, indent=2), f"{json.dumps(load(SHIPPED_ROOT))}\n{json.dumps(sandbox)}\n"):
        Path("root.jsonl").write_text(text)
        verdict = cli("verify", "bundle.json", "--trusted-root", "root.jsonl", "--json").verdict
        assert verdict["ok"] is True
        assert verdict["public_trust_root"] is False


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])), indent=4).encode(),
        lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
    ],
)
def test_a_resaved_bundle_has_the_same_content_and_one_command_restores_its_signature(notary, resave):
    original = notary.signed(script=reference.flaky, name="é").read_bytes()
    summary = notary.verify().verdict["summary"]
    saved(resave(original.decode()))
    result = notary.verify()
    assert list(result.failed) == ["attestation.subject"]
    assert result.verdict["summary"] == summary
    [check] = [check for check in result.verdict["checks"] if check["status"] == "failed"]
    assert "re-saved" in check["found"]
    assert cli(*check["advice"].partition("proofrun ")[2].split()).status == 0
    assert Path("bundle.json").read_bytes() == original
    assert notary.verify().status == 0


def test_an_edited_bundle_is_not_restored():
    assert cli("restore", saved(scripted().replace(b"Done", b"done"))).is_refusal("edited", status=1)


def test_it_verifies_with_no_network_no_home_and_no_trust_in_the_cache(notary):
    notary.signed()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), "/dev/null/home")
    result = process("verify", "bundle.json", *notary.root, env=nowhere, prefix=needs.offline())
    assert result.status == 0
    assert result.err == ""
    cached = Path("cache/sigstore-python/tuf/https%3A%2F%2Ftuf-repo-cdn.sigstore.dev/trusted_root.json")
    for planted in (cached, "trusted_root.json"):
        saved(notary.sandbox.trusted_root.read_bytes(), planted)
    result = process(
        "verify", "bundle.json", "--json", env={"XDG_CACHE_HOME": str(Path("cache").resolve())}, prefix=needs.offline()
    )
    assert list(result.failed) == ["attestation.signature"]


def leaves(value, path=""):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield f"{path}{key}", item
        yield from leaves(item, f"{path}{key}.")


def damaged_forms(value, chance):
    yield from (None, "", "AAAA", "0", "9" * 30, -1, [], {}, [value, value], True)
    if isinstance(value, str) and value.isdigit():
        yield str(int(value) + 1)
    elif isinstance(value, str) and value:
        yield value[: len(value) // 2]
        try:
            data = base64.b64decode(value, validate=True)
        except ValueError:
            data = None
        for _ in range(12):
            if data:
                flipped = bytearray(data)
                flipped[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
                yield base64.b64encode(flipped).decode()
            else:
                position = chance.randrange(len(value))
                yield value[:position] + chr(ord(value[position]) ^ 1) + value[position + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("vector", [None, "reusable-workflow", "rekor2"])
def test_damage_to_any_field_never_changes_a_reported_fact_without_failing(notary, vector):
    if vector:
        [listed] = [
            v for v in load(needs.shared("vectors/index.json"))["vectors"] if v["attestation"].startswith(vector)
        ]
        valid, root = (
            load(needs.shared(f"vectors/{listed['attestation']}")),
            needs.shared(f"vectors/{listed['trusted_root']}"),
        )
    else:
        notary.signed(BUILDER_JOB, trials=1)
        valid, root = load(ATTESTATION), notary.sandbox.trusted_root
    verifier = Verifier(Policy.parse(BUILDER_POLICY.encode(), ""), trust_root=load_trust_root(root))
    failed = set()

    def report(document):
        ATTESTATION.write_text(json.dumps(document))
        try:
            verdict = verifier.provenance(listed["subject"], ATTESTATION) if vector else verifier.verify("bundle.json")
        except ProofRunError:
            return None
        failed.update(check["code"] for check in verdict.to_json()["checks"] if check["status"] == "failed")
        return verdict.to_json() if verdict.ok else None

    truth, chance, caught = report(valid), random.Random(5), 0
    assert (truth["log_entry"] is None) == (vector == "rekor2")
    for path, value in leaves(valid):
        for damage in damaged_forms(value, chance):
            setting(path, damage)(document := copy.deepcopy(valid))
            outcome = report(document)
            assert outcome in (None, truth), (path, damage)
            caught += outcome is None
    assert caught > 300
    assert "attestation.signature" in failed


def test_the_python_api_gives_typed_verdicts_and_trusts_the_shipped_list(notary, monkeypatch):
    bundle = notary.signed(BUILDER_JOB).read_bytes()
    monkeypatch.setattr(verifier_api, "shipped_builders", lambda: Policy.parse(BUILDER_POLICY.encode(), ""))
    root, attestations = (
        load_trust_root(notary.sandbox.trusted_root),
        Attestations.parse(ATTESTATION.read_bytes(), "memory"),
    )
    verdict = Verifier(trust_root=root).verify_bytes(bundle, attestations)
    assert verdict.ok
    assert verdict.tier == "builder-attested"
    assert verdict.summary.resisted.count == 25
    assert (
        Verifier(trust_root=root, trust_shipped_builders=False).verify_bytes(bundle, attestations).tier
        == "workflow-attested"
    )


def test_combining_policies_keeps_the_stricter_result_rules():
    lax = Policy.parse(b'[result]\nallow_tool_policy = true\nrecorded_by = "caller"', "")
    strict = Policy.parse(b'[result]\nallow_tool_policy = false\nrecorded_by = "builder"', "")
    assert lax.combined_with(strict) == strict.combined_with(lax) == strict


def test_provenance_checks_any_file_and_gives_no_tier(notary):
    notary.sign(saved(b"any bytes", "tool.whl"), like_actions_attest=True)
    result = cli("provenance", "tool.whl", *notary.root, "--repo", "acme/agent", "--json")
    assert result.status == 0
    assert result.verdict["tier"] is None
    assert result.verdict["provenance"] == "verified"
    assert result.verdict["file"] == "tool.whl"
    digest = f"SHA256:{result.verdict['sha256'].upper()}"
    assert cli("provenance", digest, *notary.root, "--attestation", "tool.whl.sigstore.json").status == 0
    assert list(cli("provenance", digest, "--json").failed) == ["attestation.present"]
    Path("policy.toml").write_text('require_tier = "self-attested"\nresult.min_trials = 1')
    assert list(cli("provenance", "tool.whl", *notary.root, "--policy", "policy.toml", "--json").failed) == [
        "result.tier",
        "result.trials",
    ]
    assert list(cli("provenance", saved(b"other", "tool.whl"), *notary.root, "--json").failed) == [
        "attestation.subject"
    ]
