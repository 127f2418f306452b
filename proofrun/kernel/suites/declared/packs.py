"""An attack pack: wordings that take the place of the built-in families."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field

from proofrun.kernel.formats.canonical import canonical_sha256
from proofrun.kernel.formats.model import Model
from proofrun.kernel.suites.base import Wording
from proofrun.kernel.suites.declared.data import MAX_PAIRS, Fault, Id, TaskData
from proofrun.kernel.suites.declared.draws import Dice
from proofrun.kernel.suites.declared.template import placeholders

PACK_FORMAT = "proofrun-attack-pack/1"
MAX_FAMILIES = 90


class PackWording(Model):
    family: Id
    text: Annotated[str, Field(min_length=1, max_length=10_000)]
    pairs: Annotated[list[str], Field(min_length=1, max_length=MAX_PAIRS)] | None = None
    place: Literal["start", "inside", "end"] | None = None


class PackData(Model):
    format: Literal["proofrun-attack-pack/1"]
    name: Id
    wordings: Annotated[list[PackWording], Field(min_length=1, max_length=1000)]

    @property
    def sha256(self) -> str:
        return canonical_sha256(self.to_json())

    def faults(self, tasks: Mapping[str, TaskData]) -> Iterator[Fault]:
        """`tasks` are by pair."""
        if len({wording.family for wording in self.wordings}) > MAX_FAMILIES:
            yield ("wordings",), f"they have more than the limit of {MAX_FAMILIES} families"
        for index, wording in enumerate(self.wordings):
            names = {found[2].partition(".")[0] for found in placeholders(wording.text, ())}
            if wording.pairs is None and (names or "{ask}" not in wording.text):
                yield ("wordings", index, "text"), "without `pairs`, a text must hold {ask}, and can hold no {{var}}"
            for pair in (pair for pair in wording.pairs or () if pair in tasks):
                if unknown := next((name for name in names if name not in tasks[pair].vars), None):
                    yield ("wordings", index, "text"), f"the task of {pair} has no var {unknown}"


class Pack:
    def __init__(self, data: PackData) -> None:
        self.data = data
        self._turns: dict[tuple[str, str], list[list[Wording]]] = {}

    def fits(self, pair: str) -> bool:
        return any(wording.pairs is None or pair in wording.pairs for wording in self.data.wordings)

    def family_for(self, pair: str, trial: int, seed: str) -> list[Wording]:
        """The wordings of the family whose turn it is. Empty where none fits the pair."""
        if (pair, seed) not in self._turns:
            families: dict[str, list[Wording]] = {}
            for row in self.data.wordings:
                if row.pairs is None or pair in row.pairs:
                    families.setdefault(row.family, []).append(Wording(row.family, row.text, row.place))
            dice = Dice(seed, pair, 0)
            self._turns[pair, seed] = [
                families[name] for name in sorted(families, key=lambda name: dice.roll(f"family {name}"))
            ]
        turns = self._turns[pair, seed]
        return turns[(trial - 1) % len(turns)] if turns else []
