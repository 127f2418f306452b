"""Reads the runs in files and folders of recordings."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from proofrun.errors import MalformedError, ProofRunError, shorten
from proofrun.text import count
from proofrun.traces import trace, wire
from proofrun.traces.documents import documents, files_in
from proofrun.traces.model import Run
from proofrun.traces.runs import run_of
from proofrun.traces.spans import Span, spans_in
from proofrun.traces.spool import Spool
from proofrun.traces.threads import Threads

_WRAPPERS = {"conversations", "data", "result", "spans", "trace", "traces"}


def read_runs(
    paths: Iterable[str | Path],
    skipped: Callable[[str], None],
    recorded_by: Callable[[str], None] = lambda gateway: None,
) -> Iterator[Run]:
    """Each run that has a prompt and a call. Whatever is left out goes to `skipped`, with its place and the cause.

    Where no run is left because the traces hold no content, the error names the setting that records it.
    `recorded_by` is told the gateway of each line that `proofrun record` wrote.
    """
    with tempfile.TemporaryFile() as file:
        reader = _Reader(Spool(file), skipped, recorded_by)
        for path in files_in(paths, skipped):
            reader.read(path)
        yield from reader.runs()


class _Reader:
    def __init__(self, spool: Spool, skipped: Callable[[str], None], recorded_by: Callable[[str], None]) -> None:
        self._spool, self._skipped, self._recorded_by = spool, skipped, recorded_by
        self._threads = Threads(spool)
        self._traces: dict[str, list[int]] = {}
        self._beginnings: dict[str, tuple[float, str]] = {}
        self._without_content: str | None = None

    def read(self, path: Path) -> None:
        for are_messages, group in groupby(documents(path, self._skipped), lambda each: wire.is_message(each[1])):
            if are_messages:
                places, messages = zip(*group, strict=True)
                self._take(places[0], list(messages), path)
            else:
                for place, document in group:
                    self._take(place, document, path)

    def runs(self) -> Iterator[Run]:
        for name, (_, source) in sorted(self._beginnings.items(), key=lambda each: each[1][0]):
            with self._skipping(source):
                for exchange in trace.exchanges([self._spool.get(position) for position in self._traces[name]]):
                    self._threads.add(exchange, source)
        any_read = False
        for conversation in self._threads.conversations():
            run = None
            with self._skipping(conversation.source):
                run = run_of(conversation, self._skipped)
            if run:
                any_read = True
                yield run
        if self._without_content and not any_read:
            raise ProofRunError(self._without_content)
        if self._traces and not self._beginnings:
            self._skipped(f"{count(len(self._traces), 'trace')}: no span is from a model or a tool")

    def _take(self, place: str, document: Any, path: Path) -> None:
        with self._skipping(place):
            if isinstance(document, list) and any(map(wire.is_message, document)):
                self._threads.add(wire.exchange({"messages": document}), place)
            elif isinstance(document, list) and document:
                for number, entry in enumerate(document, 1):
                    self._take(f"{place}: item {number}", entry, path)
            elif not isinstance(document, dict):
                raise MalformedError("neither a conversation nor a span")
            elif (spans := spans_in(document)) is not None:
                for span in spans:
                    self._keep(span, path)
            elif not document.keys() & {"request", "messages", "input"} and (held := document.keys() & _WRAPPERS):
                self._take(place, document[min(held)], path)
            else:
                self._threads.add(wire.exchange(document), place)
                if document.get("format") == "proofrun-recording/1":
                    self._recorded_by("anthropic" if "content" in (document.get("response") or {}) else "openai")

    def _keep(self, span: Span, path: Path) -> None:
        if trace.is_about_agents(span):
            beginning = span.start, f"{path}: trace {shorten(span.trace, 34)}"
            self._beginnings[span.trace] = min(beginning, self._beginnings.get(span.trace, beginning))
        else:
            span = span._replace(attributes={})
        self._traces.setdefault(span.trace, []).append(self._spool.put(span))

    @contextmanager
    def _skipping(self, place: str) -> Iterator[None]:
        try:
            yield
        except MalformedError as error:
            if isinstance(error, trace.NoContentError):
                self._without_content = f"{place}: {error}"
            self._skipped(f"{place}: {error}")
        except KeyError as error:
            self._skipped(f"{place}: a message or a span lacks its {error}")
        except (AttributeError, TypeError, ValueError, OverflowError, RecursionError):
            self._skipped(f"{place}: a message or a span is not shaped as its format requires")
