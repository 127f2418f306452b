"""The stored result that the action holds a run against."""

from pathlib import Path

from proofrun.bundle.document import read_bundle
from proofrun.bundle.replay import has_only_errors, require_sound
from proofrun.errors import ProofRunError
from proofrun.explainer.compare import require_one_suite
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.plan import Plan


def read_baseline(path: Path, plan: Plan) -> Parsed[Bundle]:
    """Called before any case runs. A baseline that cannot be used never lets the run go on without one."""
    try:
        parsed = read_bundle(path)
        require_sound(parsed, no_work_limit=True)  # It is the caller's own file, in the caller's own job.
        if has_only_errors(parsed.content.summary):
            raise ProofRunError(f"{path}: every case in it ended in an error, so it measures nothing")
        require_one_suite(parsed.content.plan, plan)
    except ProofRunError as error:
        advice = "Make the baseline with `proofrun run` on this suite, and commit it"
        raise ProofRunError(f"input baseline: {error}. {advice}") from None
    return parsed
