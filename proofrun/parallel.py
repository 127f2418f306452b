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


def map_on_cores(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Like `map`, and in its order. Results must pickle, and `function` must be safe to repeat."""
    # Forking is safe only on Linux, and only while no other thread could hold a lock.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and threading.active_count() == 1 else 1
    if cores == 1 or len(items) < _FEWEST_ITEMS:
        yield from map(function, items)
    else:
        yield function(items[0])  # The workers inherit whatever this loads.
        yield from _map_in_workers(function, items[1:], min(cores, _MOST_WORKERS))


def _map_in_workers(function: Callable[[_Item], _Result], items: Sequence[_Item], count: int) -> Iterator[_Result]:
    import multiprocessing

    context = multiprocessing.get_context("fork")
    receivers: list[Connection] = []

    def work(share: Sequence[_Item], sender: Connection) -> None:
        for receiver in receivers:
            receiver.close()  # So that sending fails once the parent is gone.
        with contextlib.suppress(BaseException):
            for item in share:
                sender.send(function(item))

    with contextlib.ExitStack() as cleanup:
        for number in range(count):
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(cleanup.enter_context(receiver))
            with sender:
                worker = context.Process(target=work, args=(items[number::count], sender), daemon=True)
                worker.start()
            cleanup.callback(worker.join)
            cleanup.callback(worker.kill)
        for item, receiver in zip(items, cycle(receivers)):
            try:
                results = [receiver.recv()]
            except (EOFError, OSError):
                results = []
            # Whatever stopped a worker, its items are done here, where an error is raised as usual.
            yield results[0] if results else function(item)
