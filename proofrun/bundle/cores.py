"""Gives the kernel more cores for a large bundle. That changes nothing but the time."""

from collections.abc import Sequence

from proofrun.kernel.bundle.document import Parsed, parse_bundle
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case
from proofrun.kernel.bundle.replay import Replayed, Replayer, replay_in_order
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.suites import needs_extra
from proofrun.progress import tracked

# With less, starting a worker costs more than it saves. A wrapped benchmark's cases are far slower than ours.
_FEWEST_BYTES = 4 * MIB
_FEWEST_CASES = 1000
_FEWEST_WRAPPED_CASES = 100


def parse_on_cores(data: bytes, source: str) -> Parsed[Bundle]:
    if len(data) < _FEWEST_BYTES:
        return parse_bundle(data, source)
    from proofrun.bundle.spreading import parse_beside_digest

    return parse_beside_digest(data, source)


def replayer(source: str, cores: int | None = None) -> Replayer:
    """By default, a large bundle gets all the cores that are usable."""

    def replay(experiment: Experiment, cases: Sequence[Case]) -> Replayed:
        if not cores and len(cases) < (_FEWEST_WRAPPED_CASES if needs_extra(experiment.plan.suite) else _FEWEST_CASES):
            return replay_in_order(experiment, tracked(cases, len(cases), "replaying cases"))
        from proofrun.bundle.spreading import replay_on_cores

        return replay_on_cores(experiment, cases, source, cores)

    return replay
