"""Spreads independent pieces of replay over the machine's cores.

ProcessPoolExecutor is not used: before Python 3.12 it can hang when a worker is killed, and its workers outlive a
killed parent.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_FEWEST_ITEMS = 8
# Each worker may hold a bundle of the largest size.
_MOST_WORKERS = 4


def usable_cores() -> int:
    # Forking is safe only on Linux, and only while no other thread could hold a lock.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    import multiprocessing

    # A worker, ours or a caller's, starts none of its own.
    return 1 if multiprocessing.parent_process() else min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def map_on_cores(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Like `map`, and in its order. Results must pickle, and `function` must be safe to repeat."""
    if len(items) < _FEWEST_ITEMS or (cores := usable_cores()) == 1:
        yield from map(function, items)
    else:
        yield function(items[0])  # The workers inherit whatever this loads.
        with in_workers(function, items[1:], cores) as results:
            yield from results


@contextlib.contextmanager
def in_workers(function: Callable[[_Item], _Result], items: Sequence[_Item], count: int) -> Iterator[Iterator[_Result]]:
    """Starts `count` workers at once, so that the caller can do something else before it takes their results."""
    if count == 0:
        yield map(function, items)
        return
    import multiprocessing

    context = multiprocessing.get_context("fork")
    receivers: list[Connection] = []

    def work(share: Sequence[_Item], sender: Connection) -> None:
        with contextlib.suppress(BaseException):
            threading.Thread(target=_end_with_parent, daemon=True).start()
            for item in share:
                sender.send(function(item))

    def result_for(item: _Item, receiver: Connection) -> _Result:
        with contextlib.suppress(EOFError, OSError):
            result: _Result = receiver.recv()
            return result
        # Whatever stopped a worker, its items are done here, where an error is raised as usual.
        return function(item)

    with contextlib.ExitStack() as cleanup:
        for number in range(count):
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(cleanup.enter_context(receiver))
            with sender, contextlib.suppress(OSError):  # The system may have no process to spare.
                worker = context.Process(target=work, args=(items[number::count], sender), daemon=True)
                worker.start()
                cleanup.callback(worker.join)
                cleanup.callback(worker.kill)
        yield map(result_for, items, cycle(receivers))


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
