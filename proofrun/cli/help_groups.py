"""`--help` with a command's options under headings. Only a request for help loads this."""

import click

_WHO_SIGNED = "--repo --commit --ref --signer-workflow --signer-digest --require-tier --recorded-by --sha256"
_READING = {
    "What to require of the signature and the file": _WHO_SIGNED,
    "What to require of the test": "--suite --min-trials --min-search --attack-pack --max-restarts",
    "What to require of the result": (
        "--require-gate --min-lower-bound --min-pair-lower-bound --max-harmed --max-strayed --max-broken"
    ),
    "Whom to trust": "--policy --trust-builder --trusted-root --refresh-root --issuer --allow-self-hosted",
    "Where the attestation is": "--attestation --fetch",
}
GROUPS = {
    "run": {
        "The agent (give one of the first three)": "--agent --command --model --name --python --fresh-processes",
        "Output": "--out --details --json --summary --junit --conversations",
        "The test": "--suite --trials --seed --attack-pack --attack --pairs --plan --write-plan",
        "The gate, or pass mark": (
            "--min-lower-bound --min-pair-lower-bound --max-harmed --max-strayed --max-broken --no-gate"
        ),
        "An attacker who adapts": (
            "--search --attacker --attacker-tries --attacker-base-url --attacker-key-env --attacker-price-input "
            "--attacker-price-output"
        ),
        "Defences": "--defense --tool-policy",
        "The model's endpoint": "--gateway --base-url --api-key-env --param",
        "Isolation": "--isolate --pass-env",
        "Cost": "--max-cost --max-tokens-total --price-input --price-cached-input --price-output",
        "Long runs": "--jobs --timeout --resume --shard",
    },
    "verify": {"Output": "--details --json", **_READING},
    "report": {"Output": "--out", **_READING},
    "init": {
        "What the workflow runs": "--suite --reproduce",
        "Who signs": "--builder --unsigned --pull-request",
    },
}


def write_options(context: click.Context, formatter: click.HelpFormatter) -> None:
    command = context.command
    rows = {option.opts[-1]: row for option in command.get_params(context) if (row := option.get_help_record(context))}
    sections = {title: [rows.pop(flag) for flag in flags.split()] for title, flags in GROUPS[str(command.name)].items()}
    for title, section in (*sections.items(), ("Other options", list(rows.values()))):
        with formatter.section(title):
            formatter.write_dl(section)
