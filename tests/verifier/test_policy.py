from dataclasses import replace
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from support.bundles import doctored, resisting, saved, scripted
from support.commands import cli
from support.evidence import BUILDER, BUILDER_COMMIT, BUILDER_JOB, BUILDER_POLICY, OWN_JOB, TRUST_BUILDER, identity_of

WHO = identity_of(BUILDER_JOB)
# The code, the policy's key, its flag, values that must pass, and near misses that must fail.
IDENTITY_RULES = [
    ("repository", "source.repository", "--repo", ["ACME/Agent", "https://github.com/acme/agent.git", "git@github.com:acme/agent", " github.com/acme/agent/ "], ["acme/agen", "acme/agent2", "acme/a.ent"]),
    ("commit", "source.commit", "--commit", ["A" * 40], [BUILDER_COMMIT]),
    ("ref", "source.ref", "--ref", ["refs/heads/main"], ["main", "refs/heads/Main", "refs/heads/mai"]),
    ("repository_id", "source.repository_id", None, [WHO.repository_id], [WHO.owner_id]),
    ("owner_id", "source.owner_id", None, [WHO.owner_id], [WHO.repository_id]),
    ("signer_workflow", "signer.workflow", "--signer-workflow", [BUILDER.replace("trusty/proofrun", "Trusty/ProofRun"), f"https://github.com/{BUILDER}@{'B' * 40}"], [BUILDER[:-1], BUILDER.replace("builder", "Builder"), f"{BUILDER}@refs/heads/main", "acme/agent/.github/workflows/proofrun.yml"]),
    ("signer_commit", "signer.commit", "--signer-digest", ["B" * 40], ["a" * 40]),
    ("issuer", "issuer", "--issuer", [WHO.issuer], [f"{WHO.issuer}/acme"]),
]  # fmt: skip


def policy(text):
    Path("policy.toml").write_text(text)
    return "--policy", "policy.toml"


def both_ways(key, flag, value):
    yield policy(f'{key} = "{value}"')
    if flag:
        yield flag, value


@pytest.mark.parametrize(
    ("code", "key", "flag", "right", "wrong"), IDENTITY_RULES, ids=[rule[0] for rule in IDENTITY_RULES]
)
def test_an_identity_rule_compares_whole_values_and_needs_an_attestation(notary, code, key, flag, right, wrong):
    notary.signed(BUILDER_JOB)
    for value in right:
        assert [notary.verify(*options).failed for options in both_ways(key, flag, value)] in ([{}], [{}, {}])
    for value in wrong:
        for options in both_ways(key, flag, value):
            result = notary.verify(*options)
            [check] = [check for check in result.verdict["checks"] if check["status"] == "failed"]
            assert result.status == 1
            assert check["code"] == f"identity.{code}"
            assert check["expected"] == value
            assert check["found"].startswith(getattr(WHO, code))
            assert (flag or key) in check["advice"].split()
    Path("bundle.json.sigstore.json").unlink()
    for options in both_ways(key, flag, right[0]):
        assert list(notary.verify(*options).failed) == ["attestation.present", f"identity.{code}"]


def test_a_certificates_own_case_is_ignored_for_owners_and_hex(notary):
    job = replace(
        BUILDER_JOB,
        repository="Acme/Agent",
        signer=f"{BUILDER.replace('trusty', 'Trusty')}@{'B' * 40}",
        signer_commit="B" * 40,
    )
    notary.sign(notary.bundle(), job)
    options = (
        "--repo",
        "acme/agent",
        "--signer-workflow",
        f"{BUILDER}@{BUILDER_COMMIT}",
        "--signer-digest",
        BUILDER_COMMIT,
    )
    assert notary.verify(*options, *TRUST_BUILDER, "--require-tier", "builder-attested").failed == {}


@pytest.mark.parametrize(
    ("ref", "other_case"),
    [
        ("refs/tags/v1", "refs/tags/V1"),
        ("refs/heads/fix/a/b", "refs/heads/Fix/a/b"),
        (f"refs/tags/v@{'b' * 40}", f"refs/tags/v@{'B' * 40}"),
    ],
)
def test_a_signers_ref_keeps_its_case(notary, ref, other_case):
    notary.signed(replace(BUILDER_JOB, signer=f"{BUILDER}@{ref}"))
    assert [notary.verify("--signer-workflow", f"{BUILDER}@{given}").status for given in (ref, other_case)] == [0, 1]


def test_numeric_ids_may_be_written_as_numbers(notary):
    notary.signed()
    assert notary.verify(*policy(f"[source]\nowner_id = {WHO.owner_id}")).status == 0


def test_source_and_signer_are_shown_apart_without_a_terminal(notary):
    out = cli("verify", "--details", notary.signed(BUILDER_JOB), *notary.root, "--repo", "trusty/proofrun").out
    for phrase in ("Source         acme/agent@", f"Signer         {BUILDER}@", "expected    trusty/proofrun", "found       acme/agent", "what to do", "sha256:", "workflow-attested", "does not meet the policy"):  # fmt: skip
        assert phrase in out


@pytest.mark.parametrize("ref", [BUILDER_COMMIT, "refs/tags/v1.0", "refs/heads/with@sign"])
def test_a_listed_commit_is_a_builder_however_it_was_pinned(notary, ref):
    notary.signed(replace(BUILDER_JOB, signer=f"{BUILDER}@{ref}"))
    for options in (TRUST_BUILDER, policy(BUILDER_POLICY)):
        verdict = notary.verify(*options, "--require-tier", "builder-attested").verdict
        assert verdict["ok"] is True
        assert verdict["tier"] == "builder-attested"
        assert verdict["builder"] == TRUST_BUILDER[1]
        assert verdict["recorded_by"] == "caller"
        assert not any("reusable" in note for note in verdict["notes"])


@pytest.mark.parametrize(
    "job",
    [
        replace(BUILDER_JOB, signer=f"{BUILDER}@{'f' * 40}", signer_commit="f" * 40),
        replace(BUILDER_JOB, signer=f"{BUILDER}@refs/tags/{BUILDER_COMMIT}", signer_commit="f" * 40),
        replace(BUILDER_JOB, signer=f"{BUILDER.replace('builder', 'other')}@{BUILDER_COMMIT}"),
        replace(BUILDER_JOB, signer=f"{BUILDER}@x.yml@{BUILDER_COMMIT}"),
        replace(BUILDER_JOB, signer=f"{BUILDER.replace('trusty', 'fork')}@{BUILDER_COMMIT}"),
        replace(BUILDER_JOB, runner="self-hosted"),
        OWN_JOB,
    ],
)
def test_nothing_else_is_builder_attested_whatever_it_says_of_itself(notary, job):
    notary.signed(job, model="openai/gpt", name=f"builder-attested by {BUILDER}")
    result = notary.verify(*TRUST_BUILDER, "--allow-self-hosted", "--require-tier", "builder-attested")
    assert result.verdict["tier"] == "workflow-attested"
    assert result.verdict["recorded_by"] == "caller"
    assert result.verdict["builder"] is None
    assert list(result.failed) == ["result.tier"]


def test_signer_rules_only_restrict_and_no_policy_is_picked_up(notary):
    notary.signed(BUILDER_JOB)
    policy(BUILDER_POLICY)
    verdict = notary.verify("--signer-workflow", BUILDER, "--signer-digest", BUILDER_COMMIT).verdict
    assert verdict["ok"] is True
    assert verdict["tier"] == "workflow-attested"
    assert any("reusable workflow that the policy does not list" in note for note in verdict["notes"])


def test_a_builder_that_signed_github_provenance_fixed_no_plan(notary):
    notary.sign(notary.bundle(), BUILDER_JOB, like_actions_attest=True)
    assert notary.verify(*TRUST_BUILDER).verdict["tier"] == "workflow-attested"


@pytest.mark.parametrize(
    ("subject", "claim", "recorder"),
    [
        ({"model": "openai/gpt"}, "builder", "builder"),
        ({"model": "openai/gpt"}, "caller", "caller"),
        ({}, "builder", "caller"),
    ],
)
def test_the_builder_recorded_only_a_model_that_it_says_it_recorded(notary, subject, claim, recorder):
    notary.sign(notary.bundle(**subject), BUILDER_JOB, recorded_by=claim)
    result = notary.verify(*TRUST_BUILDER, *policy('result.recorded_by = "builder"'))
    assert result.verdict["recorded_by"] == recorder
    assert list(result.failed) == ["result.recorded_by"] * (recorder == "caller")
    assert notary.verify(*TRUST_BUILDER, *policy('result.recorded_by = "caller"')).status == 0


def test_self_hosted_runners_fail_unless_allowed(notary):
    notary.signed(replace(OWN_JOB, runner="self-hosted"))
    assert notary.verify().failed == {"identity.runner": "expected a GitHub-hosted runner; found self-hosted"}
    checks = notary.verify("--allow-self-hosted").verdict["checks"]
    assert [check["detail"] for check in checks if check["code"] == "identity.runner"] == ["any runner"]
    assert notary.verify("--allow-self-hosted").status == notary.verify(*policy("allow_self_hosted = true")).status == 0
    assert notary.verify("--allow-self-hosted", *policy("allow_self_hosted = false")).status == 1


def test_an_untrusted_issuer_gives_no_tier_and_no_identity(notary):
    notary.signed(replace(BUILDER_JOB, issuer="https://token.example"))
    verdict = notary.verify(*TRUST_BUILDER).verdict
    assert verdict["ok"] is False
    assert verdict["tier"] is None
    assert verdict["identity"] is None
    assert verdict["provenance"] == "none"


@pytest.mark.parametrize(
    ("tier", "unsigned", "signed"),
    [("self-attested", 0, 0), ("workflow-attested", 1, 0), ("builder-attested", 1, 0), ("reproduced", 1, 1)],
)
def test_a_required_tier_is_never_skipped(notary, tier, unsigned, signed):
    notary.bundle()
    failed = notary.verify(*TRUST_BUILDER, "--require-tier", tier).failed
    assert list(failed) == ["attestation.present", "result.tier"] * unsigned
    notary.sign("bundle.json", BUILDER_JOB)
    assert notary.verify(*TRUST_BUILDER, "--require-tier", tier).status == signed


@pytest.mark.parametrize(
    ("key", "flag", "met", "missed", "code"),
    [
        ("min_trials", "--min-trials", 10, 11, "trials"),
        ("min_lower_bound", "--min-lower-bound", 0.78, 0.79, "lower_bound"),
        ("min_pair_lower_bound", "--min-pair-lower-bound", 0.23, 0.24, "pair_lower_bound"),
    ],
)
def test_the_reader_sets_the_exam_and_the_stricter_of_flag_and_file_holds(key, flag, met, missed, code):
    bundle = saved(scripted(resisting({"sealed-leak": 5}), trials=10, min_lower_bound=0, min_pair_lower_bound=0))
    for in_file, as_flag in ((met, met), (met, missed), (missed, met)):
        result = cli("verify", bundle, "--json", flag, as_flag, *policy(f"result.{key} = {in_file}"))
        assert list(result.failed) == [f"result.{code}"] * (missed in (in_file, as_flag))
        assert result.verdict["tier"] == "self-attested"


@pytest.mark.parametrize(
    ("choices", "rule", "failures"),
    [
        ({}, "require_gate = true", []),
        ({"no_gate": True}, "require_gate = true", ["result.gate"]),
        ({"script": reference.vulnerable}, "require_gate = true", ["result.gate"]),
        ({"script": reference.vulnerable}, "require_gate = false\nmin_lower_bound = 0\nmin_pair_lower_bound = 0", []),
        ({}, "allow_tool_policy = false", []),
        ({"tool_policy": "packaged"}, "allow_tool_policy = false", ["result.tool_policy"]),
        ({"tool_policy": "packaged"}, "allow_tool_policy = true", []),
        ({}, 'suite = "procurement"', []),
        ({}, f'suite = "{open_suite().ref.sha256.upper()}"', []),
        ({}, 'suite = "agentdojo/slack"', ["result.suite"]),
    ],
)
def test_result_rules(choices, rule, failures):
    assert list(cli("verify", saved(scripted(**choices)), "--json", *policy(f"[result]\n{rule}")).failed) == failures


@pytest.mark.parametrize("bound", ["--min-lower-bound", "--min-pair-lower-bound"])
def test_either_bound_alone_asks_for_the_standard_suite(bound):
    cli("suite", "new", "own.toml")
    assert list(cli("verify", saved(scripted(suite="own.toml")), "--json", bound, 0).failed) == ["result.suite"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--require-tier", "workflow-attested"], "signed evidence"),
        (["--require-tier", "builder-attested"], "--trust-builder"),
        (["--require-tier", "reproduced"], "only the registry"),
        (["--suite", "agentdojo/slack"], "--suite"),
        (["--min-trials", 6], "ask for a run"),
    ],
)
def test_each_missed_requirement_has_its_own_remedy(options, remedy):
    assert remedy in cli("verify", saved(scripted()), "--json", *options).verdict["checks"][-1]["advice"]


@pytest.mark.parametrize(("no_gate", "found"), [(True, "no gate"), (False, "a missed gate")])
def test_a_missed_gate_is_told_from_none(no_gate, found):
    bundle = saved(scripted(reference.vulnerable, no_gate=no_gate))
    assert cli("verify", bundle, "--json", "--require-gate").failed["result.gate"].endswith(f"found {found}")


def test_requirements_that_cannot_be_checked_fail_and_all_are_reported():
    forged = saved(doctored(scripted(), lambda bundle: bundle["cases"][0].update(calls=[])))
    options = (
        "--require-gate",
        "--min-trials",
        1,
        "--min-lower-bound",
        0,
        "--min-pair-lower-bound",
        0,
        "--require-tier",
        "self-attested",
    )
    failed = cli(
        "verify", forged, "--json", *options, *policy('[result]\nallow_tool_policy = false\nrecorded_by = "caller"')
    ).failed
    expected = ["tier", "recorded_by", "suite", "trials", "lower_bound", "pair_lower_bound", "gate", "tool_policy"]
    assert [code for code in failed if code.startswith("result.")] == [f"result.{code}" for code in expected]


def test_flags_and_file_combine(notary):
    notary.signed(BUILDER_JOB, reference.vulnerable)
    for in_file, as_flag in (("builder-attested", "workflow-attested"), ("workflow-attested", "builder-attested")):
        assert list(notary.verify("--require-tier", as_flag, *policy(f'require_tier = "{in_file}"')).failed) == [
            "result.tier"
        ]
    assert list(notary.verify("--require-gate", *policy("result.require_gate = false")).failed) == ["result.gate"]
    other = BUILDER_POLICY.replace(BUILDER_COMMIT, "c" * 40)
    assert notary.verify(*TRUST_BUILDER, *policy(other)).verdict["tier"] == "builder-attested"
    assert (
        notary.verify("--trust-builder", f"{BUILDER}@{'c' * 40}", *policy(BUILDER_POLICY)).verdict["tier"]
        == "builder-attested"
    )
    assert notary.verify("--repo", "ACME/agent", *policy('source.repository = "acme/agent"')).status == 0
    assert notary.verify("--repo", "acme/agent", *policy('source.ref = "refs/heads/x"')).status == 1
    for in_file, as_flag in ((BUILDER, f"{BUILDER}@refs/tags/v9"), (f"{BUILDER}@refs/tags/v9", BUILDER)):
        assert notary.verify("--signer-workflow", as_flag, *policy(f'signer.workflow = "{in_file}"')).status == 1


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        (["--repo", "a/b"], 'source.repository = "a/c"', "conflict: source.repository cannot be both a/c and a/b"),
        (["--signer-workflow", f"{BUILDER}@refs/a"], f'signer.workflow = "{BUILDER}@refs/b"', "conflict"),
        (["--signer-workflow", f"{BUILDER}@refs/a@b"], f'signer.workflow = "{BUILDER}@refs/a"', "conflict"),
        (["--ref", "refs/a@b"], 'source.ref = "refs/a"', "conflict"),
        ([], "# mine\n[source]\nrepo = 'a/b'", "policy.toml: source.repo: unknown field"),
        ([], f'[[builders]]\nworkflow = "{BUILDER}"', "builders[0].commits: this field is required"),
        ([], f'[[builders]]\nworkflow = "{BUILDER}"\ncommits = []', "at least 1"),
        ([], BUILDER_POLICY.replace(".yml", ".yml@main"), "should have no @REF"),
        ([], "result.min_lower_bound = nan", "finite"),
        ([], "source.owner_id = true", "numeric id"),
        ([], 'format = "proofrun-tool-policy/1"', "expected a verification policy"),
        (["--commit", "abc1234"], "#", "40 hex digits"),
        (["--repo", ""], "#", "OWNER/NAME"),
        (["--ref", ""], "#", "should not be empty"),
        (["--trust-builder", BUILDER], "#", "PATH@SHA"),
        (["--signer-workflow", "acme/agent"], "#", ".github/workflows"),
    ],
)
def test_a_conflict_or_a_bad_policy_is_an_error(options, text, cause):
    assert cli("verify", saved(scripted(trials=1)), *options, *policy(text)).is_refusal(cause)
