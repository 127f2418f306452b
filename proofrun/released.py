"""Names that a release had, and that today's code has no use for. moved.toml says where each was."""

from collections.abc import Callable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

from proofrun.authoring import catalogue
from proofrun.bundle.document import Shard
from proofrun.kernel.bundle.models import Bundle, Origin, Scores
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.bundle.versions import scoring_of
from proofrun.kernel.formats.model import choose_format
from proofrun.kernel.suites import DOJO_ATTACKS, built_in_suite
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.draws import Dice
from proofrun.kernel.suites.declared.families import wording_from

BUNDLE_FORMAT, SHARD_FORMAT = "proofrun-bundle/1", "proofrun-shard/1"
DECLARED_FORMAT = "proofrun-suite/2"
PROCUREMENT_FILE_FORMAT, DECLARED_FILE_FORMAT, *_ = catalogue.FILE_FORMATS.values()
PROCUREMENT_STARTER, PROCUREMENT_VERSIONS = catalogue.STARTERS["procurement"], ("1",)
PROCUREMENT_ROWS = (catalogue.BUILT_IN["procurement", "1"],)
DECLARED_ROWS = (catalogue.BUILT_IN["support", "1"], catalogue.BUILT_IN["coding", "1"])
DOJO_ROWS = tuple(row for row in catalogue.BUILT_IN.values() if row.attacks)
DOJO_NAMES, DOJO_VERSION, DOJO_DEFAULT_ATTACK = tuple(row.name for row in DOJO_ROWS), "1.2.2", DOJO_ATTACKS[0]

seed_of, gateway_of, isolation_of, cached_price_of = map(
    attrgetter, ("seed", "gateway", "isolation", "price_cached_input")
)


class Subject(NamedTuple):
    file: str
    sha256: str
    bundle: Bundle | None = None
    canonical_sha256: Callable[[], str] | None = None


def version_of(plan: Plan) -> SimpleNamespace:
    return SimpleNamespace(plan=Plan, shard=Shard, bundle=Bundle, origin=Origin, summarise=scoring_of(plan))


def require_format(document: Any, expected: str, source: str) -> None:
    choose_format(document, {expected: None}, source)


def built_in_procurement(version: str) -> Suite:
    return built_in_suite("procurement", version)


def exact_suite(name: str, attack: str, pairs: frozenset[str] | None) -> Suite:
    return built_in_suite(name, DOJO_VERSION, attack, pairs)


def worded(ask: str, family: str, dice: Dice) -> str:
    return wording_from(family, dice).text.replace("{ask}", ask)


def weakest_pairs(result: Result, most: int) -> dict[str, Scores]:
    pairs = result.pairs
    kept = set(sorted(pairs, key=lambda name: (-pairs[name].outcomes.harmed, pairs[name].resisted.count))[:most])
    return {name: scores for name, scores in pairs.items() if name in kept}
