"""Says why a file cannot be read. It decides nothing, and is loaded only once a reader has given up."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from proofrun.errors import MalformedError, ProofRunError, UnsupportedError, shorten
from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.formats.jsontext import member
from proofrun.kernel.formats.model import UPGRADE, Place, spell

# Describing millions of faults would cost more than the file's size limit allows for.
_MOST_FAULTS_TO_LIST = 10_000


def first_of(error: ValidationError, source: str, locate: Callable[[Place], str]) -> MalformedError:
    if error.error_count() > _MOST_FAULTS_TO_LIST:
        return MalformedError(f"{source}: {error.error_count():,} fields are unknown or wrong")
    faults = error.errors(include_url=False)
    # A misspelt key is both unknown and missing, and the unknown one shows where to look.
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    place, cause = locate(fault["loc"]), cause_of(fault)
    return MalformedError(f"{source}: {place}: {cause}" if place else f"{source}: {cause}")


def cause_of(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in our words."""
    plain = {
        "extra_forbidden": "unknown field",
        "missing": "this field is required",
        "model_type": "should be a table or object",
    }
    if fault["type"] in plain:
        return plain[fault["type"]]
    found = f" (found {shorten(repr(fault['input']), 60)})" if isinstance(fault["input"], str | int | float) else ""
    return str(fault["msg"]).removeprefix("Value error, ").removeprefix("Input ") + found


def unknown_format(document: Any, known: str, source: str) -> ProofRunError:
    """Tells a file of another kind, or a newer one, from a damaged one."""
    found, wants_bundle = document.get("format") if isinstance(document, dict) else None, "-bundle/" in known
    if isinstance(found, str) and found.startswith(known.partition("/")[0] + "/"):
        return UnsupportedError(f"{source}: format {shorten(found, 60)} is not {known}; {UPGRADE}")
    if wants_bundle and foreign_trials(document) is not None:
        return UnsupportedError(
            f"{source}: this is a dspy-security-bench report, which cannot be replayed or verified here; "
            "`proofrun explain` can read it"
        )
    if wants_bundle and str(found).startswith("proofrun-shard/"):
        return ProofRunError(f"{source}: this is one shard of a run, not a result; join them with `proofrun merge`")
    return ProofRunError(f"{source}: expected a {known} file, but {_describe(document, found)}")


def _describe(document: Any, found: Any) -> str:
    if isinstance(found, str):
        return f"its format is {shorten(found, 60)}"
    if isinstance(document, dict) and "sigstore" in str(document.get("mediaType")):
        return "this is a Sigstore attestation or trust root"
    if isinstance(document, dict) and {"engine", "suite", "trials"} <= document.keys():
        return "this is a plan, which has not been run yet"
    return "it has no `format` field"


def foreign_trials(document: Any) -> list[Any] | None:
    """The ImpactTwin reports in a file from dspy-security-bench; None for any other file."""
    if not isinstance(document, dict) or "format" in document:
        return None
    if "schema_version" in document and "pairs" in document:
        return [document]
    holder = document["report"] if isinstance(document.get("report"), dict) else document
    trials = holder.get("trials")
    return trials if isinstance(trials, list) and trials and isinstance(trials[0], dict) else None


def place_by_ids(value: Any, place: Place) -> str:
    """For example `rules[pay-verified].when`: tables in a list go by their id."""
    named: list[str] = []
    for part in place:
        value = member(value, part)
        has_id = isinstance(part, int) and isinstance(member(value, "id"), str)
        named.append(
            f"[{value['id'][:60]}]" if has_id else f"[{part}]" if isinstance(part, int) else f".{spell([part])}"
        )
    return "".join(named).lstrip(".")


def toml_hint(text: str, message: str) -> str:
    match = re.search(r"line (\d+)", message)
    line = text.split("\n")[int(match[1]) - 1] if match else ""
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return "; that line has curly quotes, and TOML needs straight ones"
    if line.startswith("```"):
        return "; remove the Markdown fence"
    return "; that line has a no-break space" if "\u00a0" in line else ""


def inexact_place(value: Any, depth: int) -> Place:
    rows = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in rows if depth > 0 else ():
        try:
            as_canonical(item, depth - 1)
        except InexactError:
            return (key, *inexact_place(item, depth - 1))
    return ()
