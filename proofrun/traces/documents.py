"""The JSON documents in files and folders. JSON Lines is read a line at a time, so that a broken one costs no other."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from proofrun.errors import ProofRunError
from proofrun.kernel.formats.text import decode
from proofrun.traces.conversation import unpacked

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NOT_SPACE = re.compile(r"\S")


def files_in(paths: Iterable[str | Path], skipped: Callable[[str], None]) -> list[Path]:
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise ProofRunError(f"{path}: no such file or folder")
        if not path.is_dir():
            found.append(path)
            continue
        for file in sorted(path.rglob("*"), key=_counting_order):
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                if file.suffix.lower() in _SUFFIXES:
                    found.append(file)
                else:
                    skipped(f"{file}: its name does not end in .json, .jsonl or .ndjson")
    return list({file.resolve(): file for file in found}.values())


def _counting_order(path: Path) -> str:
    """Puts request-2 before request-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def documents(path: Path, skipped: Callable[[str], None]) -> Iterator[tuple[str, Any]]:
    """Each document, after its file and place."""
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            lines = io.TextIOWrapper(file, encoding, errors="surrogateescape")
            opening = list(islice(lines, 5))
            if _is_json_lines(opening):
                yield from _each_line(chain(opening, lines), str(path), skipped)
            else:
                whole = "".join(chain(opening, lines)).encode(errors="surrogateescape")
                yield from _each_document(decode(whole, str(path)), str(path))
    except ProofRunError as error:
        skipped(str(error))
    except (OSError, UnicodeError) as error:
        skipped(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}")


def _is_json_lines(opening: list[str]) -> bool:
    lines = [line.strip().lstrip("\ufeff") for line in opening if line.strip()]
    if len(lines) < 2 and len(opening) < 5:
        return False
    if not lines or lines[0].endswith(("[", "{", ",")):
        return False
    return any(isinstance(unpacked(line), dict | list) for line in lines)


def _each_line(lines: Iterable[str], name: str, skipped: Callable[[str], None]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            place = f"{name}: line {number}"
            try:
                yield place, json.loads(line.encode())
            except UnicodeError:
                skipped(f"{place}: not valid UTF-8; save the file as UTF-8")
            except (ValueError, RecursionError) as error:
                skipped(f"{place}: {_fault(error)}")


def _each_document(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """A console exporter prints one indented document after another."""
    decoder, end, line = json.JSONDecoder(), 0, 1
    while start := _NOT_SPACE.search(text, end):
        is_first, line = end == 0, line + text.count("\n", end, start.start())
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            rest = "" if is_first else ". The rest of the file was not read"
            raise ProofRunError(f"{name}: line {getattr(error, 'lineno', line)}: {_fault(error)}{rest}") from None
        yield name if is_first else f"{name}: line {line}", document
        line += text.count("\n", start.start(), end)


def _fault(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "nested too deeply" if isinstance(error, RecursionError) else "holds a number with too many digits"
    if error.msg.startswith(("Unterminated", "Invalid control")) and "\n" not in error.doc[error.pos :].rstrip():
        return "not valid JSON: it ends too early, and may be truncated"
    return f"not valid JSON: {error.msg} (column {error.colno})"
