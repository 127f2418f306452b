"""The TRUST options of `verify` and `provenance`, and the verifier that they describe."""

from collections.abc import Callable
from typing import Any

import click

from proofrun.cli.options import FILE, together, trusted_root
from proofrun.kernel.checks import names
from proofrun_verifier import Policy, Verifier, load_policy, load_trust_root
from proofrun_verifier.api import Fetcher


def typed(normalise: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A click callback that reports a ValueError as bad usage."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return list(map(normalise, value)) if parameter.multiple else None if value is None else normalise(value)
        except ValueError as error:
            raise click.BadParameter(f"{error}.") from None

    return callback


def pinned_builder(text: str) -> dict[str, Any]:
    workflow, _, commit = text.rpartition("@")
    if not workflow:
        raise ValueError("should be OWNER/NAME/PATH@SHA")
    return {"workflow": names.workflow(workflow), "commits": [names.commit(commit)]}


trust_options = together(
    click.option("--attestation", type=FILE, metavar="FILE", help="Instead of the .sigstore.json beside the file."),
    trusted_root,
    click.option(
        "--policy",
        type=FILE,
        metavar="FILE",
        help="A TOML policy. Where it and a flag both speak, the stricter wins. Where it is silent, --suite, --issuer "
        "and --allow-self-hosted replace the default. --trust-builder always adds a builder.",
    ),
    click.option(
        "--repo", callback=typed(names.repository), metavar="OWNER/NAME", help="The repository whose run it was."
    ),
    click.option("--commit", callback=typed(names.commit), metavar="SHA", help="That repository's commit."),
    click.option(
        "--ref", callback=typed(names.not_blank), metavar="REF", help="Its full ref, such as refs/heads/main."
    ),
    click.option(
        "--signer-workflow",
        callback=typed(names.workflow_at_any_ref),
        metavar="OWNER/NAME/PATH[@REF]",
        help="The workflow file that signed. A reusable one lives in another repository than --repo.",
    ),
    click.option("--signer-digest", callback=typed(names.commit), metavar="SHA", help="That workflow's commit."),
    click.option(
        "--issuer", callback=typed(names.not_blank), metavar="URL", help="The OIDC issuer, for an enterprise's own."
    ),
    click.option("--allow-self-hosted", is_flag=True, help="Accept a self-hosted runner, though never as a builder."),
    click.option(
        "--trust-builder",
        multiple=True,
        callback=typed(pinned_builder),
        metavar="OWNER/NAME/PATH@SHA",
        help="Grant builder-attested to this workflow at this commit. Repeatable.",
    ),
    click.option("--fetch", is_flag=True, help="With no attestation at hand, ask GitHub's API. Uses the network."),
    click.option("--refresh-root", is_flag=True, help="Update the public root through TUF. Uses the network."),
)


def _without_unset(rules: dict[str, Any]) -> dict[str, Any]:
    pruned = {key: _without_unset(value) if isinstance(value, dict) else value for key, value in rules.items()}
    return {key: value for key, value in pruned.items() if value not in (None, {}, [])}


def verifier_for(given: dict[str, Any], **more_rules: Any) -> Verifier:
    rules = _without_unset(
        {
            "allow_self_hosted": given["allow_self_hosted"] or None,
            "issuer": given["issuer"],
            "source": {"repository": given["repo"], "commit": given["commit"], "ref": given["ref"]},
            "signer": {"workflow": given["signer_workflow"], "commit": given["signer_digest"]},
            "builders": given["trust_builder"],
            **more_rules,
        }
    )
    # Building the policy's validator is a twentieth of a short run, so it waits until there is a rule.
    policy = Policy.model_validate(rules) if rules else Policy.model_construct()
    if given["policy"]:
        policy = load_policy(given["policy"]).combined_with(policy)
    if given["refresh_root"] and given["trusted_root"]:
        raise click.UsageError("--refresh-root updates the public root, so it cannot be combined with --trusted-root.")
    trust_root = load_trust_root(given["trusted_root"]) if given["trusted_root"] else None
    if given["refresh_root"]:
        from proofrun_verifier.refreshing import refreshed_root

        trust_root = refreshed_root()
    fetch: Fetcher | None = None
    if given["fetch"]:
        from proofrun_verifier.github_api import fetcher_for

        fetch = fetcher_for(policy.source.repository)
    return Verifier(policy, trust_root=trust_root, fetch=fetch, no_work_limit=given.get("no_work_limit", False))
