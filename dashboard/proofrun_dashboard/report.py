"""One bundle as one HTML file, which asks nothing of a network and runs no script."""

import base64
import hashlib

from markupsafe import Markup

from proofrun import __version__
from proofrun.errors import EvidenceError, ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.work import Meter
from proofrun_dashboard import views
from proofrun_dashboard.account import Account, exhibits_of
from proofrun_dashboard.suite_pages import page_of
from proofrun_dashboard.templating import STATIC, environment
from proofrun_verifier import Verdict


def render_report(data: bytes, verdict: Verdict, *, no_work_limit: bool = False) -> bytes:
    """`verdict` is the verifier's on the bundle `data`. Raises EvidenceError if the evidence does not hold.

    No path, date or setting of this machine is in the report, so the same input gives the same bytes.
    """
    if verdict.tier is None or verdict.result is None or (glance := verdict.glance()) is None:
        raise EvidenceError(f"{verdict.file}: the evidence does not hold, so it has no report")
    if hashlib.sha256(data).hexdigest() != verdict.sha256:
        raise ProofRunError(f"{verdict.file}: these are not the bytes that were verified")
    is_sandbox = verdict.public_trust_root is False
    account = Account(
        verdict,
        verdict.result,
        exhibits_of(data, verdict.result, verdict.file, no_work_limit=no_work_limit),
        verdict.tier,
        verdict.identity,
        verdict.recorded_by or "caller",
        verdict.seed_from,
        is_sandbox,
        glance,
    )
    plan, meter = verdict.result.plan, Meter.for_file("the suite", len(data), no_work_limit=no_work_limit)
    suite = page_of(Experiment.of(plan, meter).suite, plan.seed, meter)
    style = "".join((STATIC / name).read_text(encoding="utf-8") for name in ("site.css", "result.css"))
    page = (
        environment(is_sandbox=is_sandbox)
        .get_template("report.html")
        .render(
            account=account,
            suite=suite,
            requirements=[
                check for check in verdict.checks if check.failed or check.code.startswith(("identity.", "result."))
            ],
            command=views.command_to_check(verdict, "bundle.json", verdict.tier, needs_root=is_sandbox),
            style=Markup(style),
            style_sha256=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
            version=__version__,
        )
    )
    return page.encode()
