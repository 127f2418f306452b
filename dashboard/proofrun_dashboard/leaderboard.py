"""The pages that are about the whole registry."""

from collections.abc import Callable, Mapping
from itertools import chain

from proofrun.kernel.checks.policy import Policy
from proofrun_dashboard.charts import pictures_of
from proofrun_dashboard.side_by_side import figures_script
from proofrun_dashboard.suite_pages import SAMPLE_SEED, submitted_suite_page, suite_pages
from proofrun_dashboard.tables import tables_of, trials_for_a_rank
from proofrun_registry.ranking import Place
from proofrun_registry.survey import Survey


def write_leaderboard(
    standing: Survey,
    places: Mapping[str, Place],
    policy: Policy,
    *,
    render: Callable[..., None],
    write: Callable[[str, bytes], None],
) -> None:
    tables = tables_of(standing.listed.values(), places, policy.registry)
    suites = suite_pages(table.suite for table in tables)
    # A builder is a workflow of ProofRun's own repository, so it also says where the tool is.
    builder = policy.builders[-1] if policy.builders else None
    shared = {
        "suites": suites,
        "builder": builder,
        "home": builder and "/".join(builder.workflow.split("/")[:2]),
        "trials": {page.address: trials_for_a_rank(page.suite.ref, policy.registry) for page in suites},
    }
    render(
        "index.html",
        "index.html",
        tables=[(table, pictures_of(table)) for table in tables],
        total=len(standing.listed),
        withdrawn=standing.withdrawn,
        withdrawn_entries=standing.withdrawn_entries,
        **shared,
    )
    render("method.html", "method.html", policy=policy, **shared)
    render("glossary.html", "glossary.html")
    render("compare.html", "compare.html", tables=tables)
    by_page = {table.page: table for table in tables}
    submitted = (submitted_suite_page(table.suite) for table in tables if table.suite.data is not None)
    for page in chain(suites, submitted):
        render("suite.html", page.address, page=page, table=by_page.get(page.address), seed=SAMPLE_SEED)
    for table in tables:
        for line in table.lines:
            write(f"results/{line.entry.sha256}/figures.js", figures_script(line))
