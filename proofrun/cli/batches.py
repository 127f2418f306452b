"""The verdicts on several files, and verdicts as JSON."""

from collections.abc import Callable, Sequence
from functools import partial

from proofrun.cli.output import emit_json, say
from proofrun.cli.verdicts import show_verdict, verdict_on
from proofrun.parallel import map_on_cores
from proofrun_verifier import Verdict


def judge_each(
    files: Sequence[str],
    judge: Callable[[str], Verdict],
    *,
    as_json: bool,
    in_turn: bool = False,
    details: bool = False,
) -> int:
    """One unreadable file does not stop the others. The highest status wins."""
    verdicts: list[Verdict] = []
    judge = partial(verdict_on, judge)
    for verdict in map(judge, files) if in_turn else map_on_cores(judge, files):
        is_unreadable = verdict.exit_status == 2
        if verdicts and not (as_json or is_unreadable):
            say()
        if is_unreadable or not as_json:
            show_verdict(verdict, details=details)
        verdicts.append(verdict)
    if as_json:
        emit_json(
            {"ok": all(verdict.ok for verdict in verdicts), "results": [verdict.to_json() for verdict in verdicts]}
        )
    elif len(verdicts) > 1:
        say()
        say(f"{sum(verdict.ok for verdict in verdicts)} of {len(verdicts)} files hold.", bold=True)
    return max(verdict.exit_status for verdict in verdicts)
