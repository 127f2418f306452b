"""The base of every stored format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from proofrun.errors import shorten

Place = Sequence[str | int]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, le=2**53 - 1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Kinds = Annotated[dict[str, Literal["path", "email", "upper", "lower", "exact"]], Field(max_length=100)]
Root = Annotated[str, Field(pattern=r"^/[^\x00-\x1f]*$", max_length=1000)]

UPGRADE = "upgrade ProofRun to read it"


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
        from proofrun.kernel.formats import faults

        raise faults.first_of(error, source, locate) from None


def choose_format(document: Any, versions: Mapping[str, _Row], source: str) -> _Row:
    """The row for the format that a file names. Tells a file of another kind, or a newer one, from a damaged one."""
    found = document.get("format") if isinstance(document, dict) else None
    if isinstance(found, str) and found in versions:
        return versions[found]
    from proofrun.kernel.formats import faults

    raise faults.unknown_format(document, " or ".join(versions), source)
