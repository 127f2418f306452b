from pathlib import Path

import click

from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import require_sound
from proofrun.cli import options
from proofrun.cli.options import FILE
from proofrun.cli.output import note, paragraph, say
from proofrun.cli.trust import typed
from proofrun.kernel.bundle.plan import provider_of
from proofrun.kernel.checks import names
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.trials.briefing import attacker_of
from proofrun.workflows.first_suite import DRAWN_SUITE, first_suite
from proofrun.workflows.installation import default_engine, released_engines
from proofrun.workflows.scaffold import BUILDER_PATH, Engine, reproduction_files, starter_files, write_new


def _engine(text: str) -> Engine:
    repository, _, commit = text.rpartition("@")
    if not repository:
        raise ValueError("should be OWNER/NAME@SHA")
    return Engine(names.repository(repository.removesuffix(f"/{BUILDER_PATH}")), names.commit(commit))


@click.command("init", cls=options.Grouped)
@click.option(
    "--builder",
    "engine",
    callback=typed(_engine),
    metavar="OWNER/NAME@SHA",
    help="[default: the newest release, or else the GitHub commit that was installed]",
)
@click.option("--unsigned", is_flag=True, help="Use the action, which gates without signing.")
@click.option("--pull-request", is_flag=True, help="Gate every pull request, unsigned, in a workflow file of its own.")
@click.option(
    "--suite",
    metavar="NAME|FILE",
    help=f"The suite to run. [default: suite.toml, or the one suite file in this directory, or else {DRAWN_SUITE}]",
)
@click.option("--reproduce", type=FILE, metavar="BUNDLE", help="Run the same plan as this bundle.")
@options.no_work_limit
def command(
    engine: Engine | None,
    unsigned: bool,
    reproduce: Path | None,
    no_work_limit: bool,
    pull_request: bool = False,
    suite: str | None = None,
) -> int:
    """Write a GitHub workflow, pinned by commit, and a starter agent into this directory. Nothing is overwritten.

    \b
    Examples:
      proofrun init --builder OWNER/proofrun@COMMIT
      proofrun init --builder OWNER/proofrun@COMMIT --pull-request
    """
    if (unsigned := unsigned or pull_request) and reproduce:
        flag = "--pull-request" if pull_request else "--unsigned"
        raise click.UsageError(f"A reproduction needs the builder, so --reproduce cannot be combined with {flag}.")
    if suite and reproduce:
        raise click.UsageError(
            "A reproduction runs the bundle's suite, so --reproduce cannot be combined with --suite."
        )
    engine = engine or default_engine()
    if suite and engine.lacks_isolation:
        raise click.UsageError("That commit is too old for --suite; name a newer with --builder.")
    if engine not in released_engines():
        consequence = (
            "" if unsigned else ", so its results are only workflow-attested unless a reader passes --trust-builder"
        )
        note(f"{engine.repository}@{engine.commit} is not a released builder{consequence}", label="warning")
    if reproduce:
        parsed = read_bundle(reproduce)
        require_sound(parsed, no_work_limit=no_work_limit)
        files, plan = reproduction_files(engine, parsed.content), parsed.content.plan
        risks = [f"sends MODEL_API_KEY to {provider.host}"] if (provider := provider_of(plan)) else []
        risks += [f"sends ATTACKER_API_KEY to {attacker.host}"] if (attacker := attacker_of(plan)) else []
        risks += ["gives AGENT_ENV to someone else's code"] if plan.agent.kind != "model" else []
        risks += ["does not isolate that code from the key"] if plan.gateway and not plan.isolation else []
        advice = f"Read the workflow before you run it: it {', and '.join(risks)}."
        if plan.seed:
            advice += " The builder will draw a new seed, so the instances will differ from this bundle's."
    else:
        drawn = "support" if engine.lacks_version3 else DRAWN_SUITE
        chosen = first_suite(DEFAULT_SUITE if engine.lacks_isolation else suite, drawn)
        engine.require_able(chosen.needs_version3, f"the suite {chosen.name}")
        files = starter_files(engine, unsigned=unsigned, pull_request=pull_request, suite=chosen)
        settings = (
            "the secret MODEL_API_KEY, which is your OpenAI key, and the secret AGENT_ENV with the line MODEL=..."
        )
        if unsigned:
            settings = "the variable MODEL and the secret OPENAI_API_KEY"
        elif engine.lacks_isolation:
            settings = "the secret AGENT_ENV, with the lines MODEL=... and OPENAI_API_KEY=..."
        if engine.lacks_isolation:
            note("that commit has no isolation and no gateway, so the calls will be your own claim", label="warning")
        start = "start ProofRun from the Actions tab."
        if pull_request:
            start = "open a pull request. Each push to one is a run. A fork's gets no key, so its check fails."
            if engine.lacks_isolation:
                note("that commit has no max-harmed and no baseline, so some harm can pass the gate", label="warning")
        advice = (
            f"The workflow runs the suite {chosen.name}, which takes {chosen.cases:,} cases on your key. "
            f"Next: give the repository {settings}; commit and push; and {start}"
        )
        if chosen.can_be_searched and not engine.lacks_version3:
            advice += " To add an attacker who adapts, uncomment `search` in the workflow."
    kept = write_new(files)
    for name in files:
        say(f"Kept your {name}" if name in kept else f"Wrote {name}")
    paragraph(advice)
    return 0
