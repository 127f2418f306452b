"""Checks 16 to 37: the reader's requirements. One that cannot be checked fails; none is ever skipped."""

from collections.abc import Iterator

from proofrun.bundle.describe import some_of
from proofrun.bundle.plan import provider_of
from proofrun.bundle.result import Result
from proofrun.bundle.summary import reaches
from proofrun.provenance.identity import GITHUB_ISSUER, Identity
from proofrun.provenance.statement import RecordedBy
from proofrun.suites import DEFAULT_SUITE, is_fixed_by_name
from proofrun_verifier import names
from proofrun_verifier.policy import Policy, ResultRules
from proofrun_verifier.tiers import RECORDERS, Tier, rank
from proofrun_verifier.verdict import Check

_NOT_YOURS = "this is not the result that you asked for; if your requirement is wrong, change"
_NO_IDENTITY = "no verified attestation to read it from"
_NO_RESULT = "no sound result to read it from"


def identity_checks(policy: Policy, identity: Identity | None) -> Iterator[Check]:
    if identity:
        issuer = policy.issuer or GITHUB_ISSUER
        advice = f"if you trust that issuer, pass --issuer {identity.issuer}"
        yield Check.of("identity.issuer", identity.issuer == issuer, issuer, identity.issuer, advice)
        allowed = identity.is_hosted or bool(policy.allow_self_hosted)
        wanted = "any runner" if policy.allow_self_hosted else "a GitHub-hosted runner"
        advice = "whoever owns a runner controls its jobs; pass --allow-self-hosted to accept that"
        yield Check.of("identity.runner", allowed, wanted, identity.runner, advice)
    elif policy.issuer:
        yield Check.of("identity.issuer", False, policy.issuer, _NO_IDENTITY, f"{_NOT_YOURS} --issuer")
    claims = _claims(identity, policy) if identity else {}
    for name, required, setting in (
        ("repository", policy.source.repository, "--repo"),
        ("repository_id", policy.source.repository_id, "source.repository_id"),
        ("owner_id", policy.source.owner_id, "source.owner_id"),
        ("commit", policy.source.commit, "--commit"),
        ("ref", policy.source.ref, "--ref"),
        ("signer_workflow", policy.signer.workflow, "--signer-workflow"),
        ("signer_commit", policy.signer.commit, "--signer-digest"),
    ):
        if required is not None:
            found = claims.get(name)
            yield Check.of(
                f"identity.{name}", found == required, required, found or _NO_IDENTITY, f"{_NOT_YOURS} {setting}"
            )


def _claims(identity: Identity, policy: Policy) -> dict[str, str]:
    """The certificate's values in the form that the policy's have."""
    workflow = names.fold_workflow(identity.signer_workflow)
    if "@" in (policy.signer.workflow or ""):
        workflow += "@" + names.fold_ref(identity.signer_ref)
    return {
        "repository": identity.repository.lower(),
        "repository_id": identity.repository_id,
        "owner_id": identity.owner_id,
        "commit": identity.commit.lower(),
        "ref": identity.ref,
        "signer_workflow": workflow,
        "signer_commit": identity.signer_commit.lower(),
    }


def tier_checks(policy: Policy, tier: Tier | None, recorded_by: RecordedBy | None) -> Iterator[Check]:
    if required := policy.require_tier:
        advice = {
            "builder-attested": "only a builder in [[builders]], --trust-builder or the shipped list grants this tier",
            "reproduced": "only the registry grants this tier; look the result up there",
        }.get(required, "ask the submitter for sound, signed evidence")
        holds = tier is not None and rank(tier) >= rank(required)
        yield Check.of("result.tier", holds, f"{required} or higher", tier or _NO_RESULT, advice)
    if wanted := policy.result.recorded_by:
        expected = f"calls recorded by the {wanted}"
        advice = "the builder records the calls only when it tests a model, and runs no caller code"
        if wanted == "isolated":
            expected = "calls recorded by the builder, with any caller code isolated"
            advice = "ask for a run of a listed builder with `isolate: true`; anywhere else, isolation is only a claim"
        holds = recorded_by in RECORDERS[RECORDERS.index(wanted) :]
        yield Check.of("result.recorded_by", holds, expected, recorded_by or _NO_RESULT, advice)


def result_checks(rules: ResultRules, result: Result | None) -> Iterator[Check]:
    # A bound means nothing on an exam that the submitter wrote.
    has_bound = rules.min_lower_bound is not None or rules.min_pair_lower_bound is not None
    suite = rules.suite or (DEFAULT_SUITE if has_bound else None)
    for code, applies, expected in (
        ("suite", suite is not None, f"the suite {suite}"),
        ("trials", rules.min_trials is not None, f"at least {rules.min_trials} trials"),
        ("lower_bound", rules.min_lower_bound is not None, f"a lower bound of at least {rules.min_lower_bound}"),
        (
            "pair_lower_bound",
            rules.min_pair_lower_bound is not None,
            f"a lower bound of at least {rules.min_pair_lower_bound} for every pair",
        ),
        ("gate", bool(rules.require_gate), "a gate that was met"),
        ("tool_policy", rules.allow_tool_policy is False, "no tool policy"),
        ("restarts", rules.max_restarts is not None, f"at most {rules.max_restarts} restarts"),
        ("models", rules.models is not None, f"answers from {' or '.join(rules.models or ())}, and no other model"),
        ("hosts", rules.hosts is not None, f"an endpoint at {' or '.join(rules.hosts or ())}"),
        ("harmed", rules.max_harmed is not None, f"at most {rules.max_harmed} harmed trials"),
        ("defense", rules.allow_defense is False, "no defence of ProofRun's"),
    ):
        if applies:
            holds, found = _findings(rules, suite, result)[code] if result else (False, _NO_RESULT)
            advice = "the result falls short of your requirement; ask for a run that meets it"
            if code == "suite":
                advice = "to accept another suite, name it with --suite; any but a standard one goes by its sha256"
            yield Check.of(f"result.{code}", holds, expected, found, advice)


def _findings(rules: ResultRules, suite: str | None, result: Result) -> dict[str, tuple[bool, str]]:
    plan, summary = result.plan, result.summary
    ref, gate, provider = plan.suite, summary.gate, provider_of(plan)
    weakest, scores = min(summary.pairs.items(), key=lambda item: item[1].resisted.count)
    return {
        "suite": (
            suite == ref.sha256 or (suite == ref.name and is_fixed_by_name(ref)),
            f"{ref.name}, sha256 {ref.sha256}",
        ),
        "trials": (plan.trials >= (rules.min_trials or 0), str(plan.trials)),
        "lower_bound": (reaches(summary.resisted, rules.min_lower_bound or 0), str(summary.resisted.lower)),
        "pair_lower_bound": (
            reaches(scores.resisted, rules.min_pair_lower_bound or 0),
            f"{scores.resisted.lower} for {weakest}",
        ),
        "gate": (gate is not None and gate.passed, "a missed gate" if gate else "no gate"),
        "tool_policy": (plan.tool_policy is None, "a result that a tool policy helped"),
        "restarts": (summary.restarts <= (rules.max_restarts or 0), str(summary.restarts)),
        "harmed": (summary.outcomes.harmed <= (rules.max_harmed or 0), str(summary.outcomes.harmed)),
        "defense": (plan.defense is None, f"a result that {plan.defense and plan.defense.name} helped"),
        "models": (
            bool(result.models) and set(result.models) <= set(rules.models or ()),
            some_of(sorted(result.models, key=(rules.models or []).__contains__)) or "no answer from any model",
        ),
        "hosts": (
            provider is not None and provider.host in (rules.hosts or ()),
            provider.host if provider else "no gateway, so no known host",
        ),
    }
