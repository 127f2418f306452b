"""The base of every stored format, and validation errors that a person can act on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from proofrun.errors import MalformedError, ProofRunError, UnsupportedError
from proofrun.text import shorten

Place = Sequence[str | int]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, le=2**53 - 1)]
Probability = Annotated[float, Field(ge=0, le=1)]

UPGRADE = "upgrade ProofRun to read it"

# Describing millions of faults would cost more than the file's size limit allows for.
_MOST_FAULTS_TO_LIST = 10_000


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True, allow_inf_nan=False)

    def to_json(self) -> dict[str, Any]:
        """The members that were given, so that a field added by a later release leaves old digests alone."""
        return self.model_dump(exclude_unset=True)


M = TypeVar("M", bound=BaseModel)
_Row = TypeVar("_Row")


def spell(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{shorten(part, 60)}" for part in place).lstrip(".")


def validate(model: type[M], data: Any, source: str, locate: Callable[[Place], str] = spell) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        if error.error_count() > _MOST_FAULTS_TO_LIST:
            raise MalformedError(f"{source}: {error.error_count():,} fields are unknown or wrong") from None
        faults = error.errors(include_url=False)
    # A misspelt key is both unknown and missing, and the unknown one shows where to look.
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    place, cause = locate(fault["loc"]), cause_of(fault)
    raise MalformedError(f"{source}: {place}: {cause}" if place else f"{source}: {cause}")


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


def choose_format(document: Any, versions: Mapping[str, _Row], source: str) -> _Row:
    """The row for the format that a file names. Tells a file of another kind, or a newer one, from a damaged one."""
    found = document.get("format") if isinstance(document, dict) else None
    if isinstance(found, str) and found in versions:
        return versions[found]
    known = " or ".join(versions)
    if isinstance(found, str) and found.startswith(known.partition("/")[0] + "/"):
        raise UnsupportedError(f"{source}: format {shorten(found, 60)} is not {known}; {UPGRADE}")
    raise ProofRunError(f"{source}: expected a {known} file, but {_describe(document, found)}")


def require_format(document: Any, expected: str, source: str) -> None:
    choose_format(document, {expected: None}, source)


def _describe(document: Any, found: Any) -> str:
    if isinstance(found, str):
        return f"its format is {shorten(found, 60)}"
    if isinstance(document, dict) and "sigstore" in str(document.get("mediaType")):
        return "this is a Sigstore attestation or trust root"
    if isinstance(document, dict) and {"engine", "suite", "trials"} <= document.keys():
        return "this is a plan, which has not been run yet"
    return "it has no `format` field"
