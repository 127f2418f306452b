"""What the registry stores beside the evidence."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.checks import names
from proofrun.kernel.formats.model import Model, Sha256
from proofrun_verifier import Tier

ENTRY_FORMAT = "proofrun-entry/1"
REVIEW_FORMAT = "proofrun-review/1"

_Digest = Annotated[Sha256, BeforeValidator(lambda value: names.sha256(str(value)) or value)]
_Date = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
_Name = Annotated[str, Field(max_length=200), AfterValidator(names.not_blank)]
_Notes = Annotated[str, Field(max_length=4000)]
_HEADING = re.compile(
    r"^Reviewed as ([a-z-]+) on ([0-9-]{10})(?:, as a reproduction of ([0-9a-f]{64}),)? by (.+):$\n?", re.MULTILINE
)


class Opinion(NamedTuple):
    """What one reviewer recorded, on one occasion."""

    tier: str
    date: str
    reproduces: str | None
    reviewer: str
    notes: str


def as_notes(opinions: Sequence[Opinion]) -> str:
    """Format 1 has one reviewer and no room for more, so several reviews share `notes`, each under a heading."""
    if len(opinions) == 1 and not _HEADING.match(opinions[0].notes):
        return opinions[0].notes
    blocks = []
    for tier, date, reproduces, reviewer, notes in opinions:
        link = f", as a reproduction of {reproduces}," if reproduces else ""
        indented = "".join(f"\n  {line}" for line in notes.split("\n")) if notes else ""
        blocks.append(f"Reviewed as {tier} on {date}{link} by {' '.join(reviewer.split())}:{indented}")
    return "\n".join(blocks)


class Record(Model):
    def to_toml(self) -> bytes:
        return to_toml({key: value for key, value in self.to_json().items() if value}).encode()


class Claims(Record):
    """The submitter's own words. Nothing checks them."""

    format: Literal["proofrun-entry/1"]
    submitter: _Name | None = None
    notes: _Notes = ""


class Review(Record):
    format: Literal["proofrun-review/1"]
    bundle_sha256: _Digest
    attestation_sha256: _Digest | None = None
    tier: Tier | None = None
    reviewer: _Name | None = None
    date: _Date | None = None
    notes: _Notes = ""
    reproduces: Annotated[list[_Digest], Field(max_length=100)] = []
    withdrawn: Annotated[_Notes, Field(min_length=1)] | None = None
    """The reason."""
    withdrawn_date: _Date | None = None

    @property
    def opinions(self) -> list[Opinion]:
        """Oldest first. `reviewer`, `date` and `tier` are those of the last."""
        if not (self.tier and self.date and self.reviewer):
            return []
        if not _HEADING.match(self.notes):
            return [Opinion(self.tier, self.date, next(iter(self.reproduces), None), self.reviewer, self.notes)]
        parts = _HEADING.split(self.notes)[1:]
        return [
            Opinion(tier, date, reproduces, reviewer, re.sub(r"(?m)^  ", "", notes).rstrip("\n"))
            for tier, date, reproduces, reviewer, notes in zip(*(parts[start::5] for start in range(5)), strict=True)
        ]

    def why_unrelated(self, other: str) -> str:
        """The notes of the review that made the link to `other`."""
        opinions = self.opinions
        return next((one for one in reversed(opinions) if one.reproduces == other), opinions[0]).notes

    @model_validator(mode="after")
    def _is_whole(self) -> "Review":
        missing = [name for name in ("tier", "reviewer", "date") if getattr(self, name) is None]
        if missing and not (self.withdrawn and len(missing) == 3):
            raise ValueError(f"a review needs {' and '.join(missing)}")
        if self.reproduces and not self.notes.strip():
            raise ValueError("a reproduction needs notes that say why the two owners are unrelated")
        return self
