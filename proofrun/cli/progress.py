"""A run's progress on stderr: a bar in a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from proofrun.cli import heartbeat
from proofrun.cli.output import note
from proofrun.text import count, dollars
from proofrun.trials.scheduler import Progress

_SECONDS_BETWEEN_LINES = 15


def _tally(progress: Progress) -> str:
    parts = [f"{progress.harmful} harmful", f"{progress.errors} errors"]
    if progress.broken is not None:
        parts.append(f"{count(progress.broken, 'pair')} broken")
    if progress.tokens:
        parts.append(
            f"{progress.tokens:,} tokens" + f" ({progress.cached_tokens:,} cached)" * bool(progress.cached_tokens)
        )
    if progress.cost_usd is not None:
        parts.append(dollars(progress.cost_usd))
    if likely := progress.likely_cost_usd:
        parts.append(f"likely {dollars(likely)} in all")
    return ", ".join(parts)


class _PlainLines:
    def __init__(self) -> None:
        self._began = self._last_line = time.monotonic()
        self._resumed_at: int | None = None
        self._has_shown_cost = False

    def __call__(self, progress: Progress) -> None:
        now, left = time.monotonic(), progress.total - progress.finished
        has_first_cost = progress.likely_cost_usd is not None and not self._has_shown_cost
        if self._resumed_at is None:
            self._began, self._resumed_at = now, progress.finished
        elif (left or progress.may_grow) and now - self._last_line < _SECONDS_BETWEEN_LINES and not has_first_cost:
            return
        self._has_shown_cost |= has_first_cost
        self._last_line, done_here = now, progress.finished - self._resumed_at
        estimate = f", about {(now - self._began) / done_here * left:.0f} s left" if done_here and left else ""
        unit = "cases (the search may change this total)" if progress.may_grow else "cases"
        note(f"{progress.finished}/{progress.total} {unit}, {_tally(progress)}{estimate}", label="progress")


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """It has stderr to itself from its first report until the last case has finished."""
    is_terminal = sys.stderr.isatty() and not os.environ.get("CI")
    show: Callable[[Progress], None] | None = None
    with ExitStack() as showing:

        def report(state: Progress) -> None:
            nonlocal show
            if show is None:
                showing.callback(heartbeat.tick_every, heartbeat.tick_every(0))
                show = showing.enter_context(_bar()) if is_terminal else _PlainLines()
            show(state)
            if state.finished == state.total and not state.may_grow:
                showing.close()

        yield report


@contextmanager
def _bar() -> Iterator[Callable[[Progress], None]]:
    from rich import console, progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), "cases,", progress.TimeRemainingColumn(), "left,")
    with progress.Progress(*columns, "{task.description}", console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda state: bar.update(task, total=state.total, completed=state.finished, description=_tally(state))
