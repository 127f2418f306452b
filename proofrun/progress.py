"""What a long loop is doing, for a display to read. Nothing here prints."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")

_loops: dict[object, tuple[str, int, int]] = {}


def tracked(items: Iterable[_Item], total: int, doing: str) -> Iterator[_Item]:
    loop = object()
    try:
        for done, item in enumerate(items):
            _loops[loop] = doing, done, total
            yield item
    finally:
        _loops.pop(loop, None)


def under_way() -> list[str]:
    """The outermost loop comes first."""
    return [f"{doing}, {done:,} of {total:,}" for doing, done, total in list(_loops.values())]
