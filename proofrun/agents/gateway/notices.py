"""Counts what the gateway refused or did not know, over a whole run, for the user to read at its end."""

import re
import threading
from collections import Counter
from collections.abc import Callable

from proofrun.text import count

_MOST_NAMED = 20
_POSITION = re.compile(r"\[\d+\]")


class Notices:
    def __init__(self) -> None:
        self._counts, self._others = Counter[str](), 0
        self._lock = threading.Lock()

    def add(self, notice: str) -> None:
        """For one request. Its text is partly the agent's, so the number of different ones is limited."""
        notice = _POSITION.sub("", notice)
        with self._lock:
            if notice in self._counts or len(self._counts) < _MOST_NAMED:
                self._counts[notice] += 1
            else:
                self._others += 1

    def tell(self, notify: Callable[[str], None]) -> None:
        with self._lock:
            for notice, times in self._counts.most_common():
                notify(f"in {count(times, 'request')}, {notice}")
            if self._others:
                notify(f"the gateway refused or did not know {count(self._others, 'more thing')}; the log names them")
