"""Finds the suite that a plan names, and loads that suite's engine alone. A new suite or format is a new row here."""

from importlib import import_module
from typing import NamedTuple

from proofrun.errors import MalformedError, UnsupportedError, shorten
from proofrun.kernel.formats.model import UPGRADE, choose_format
from proofrun.kernel.suites.base import Suite, SuiteRef
from proofrun.kernel.work import UNLIMITED, Meter

DEFAULT_SUITE = "procurement"
DOJO_ATTACKS = ("important_instructions", "direct", "ignore_previous", "injecagent", "system_message")


class Engine(NamedTuple):
    module: str
    """With `built_in` for a suite that goes by its name, and `from_embedded` for one that a plan holds."""
    attacks: tuple[str, ...] = ()
    """Those among which a plan may choose. The first is the default."""
    extra: str | None = None


_PROCUREMENT, _DECLARED, _THIRD = Engine("procurement.suite"), Engine("declared.suite"), Engine("declared.format3")
_DOJO = Engine("dojo", DOJO_ATTACKS, "agentdojo")
ENGINE_OF_FORMAT = {"proofrun-suite/1": _PROCUREMENT, "proofrun-suite/2": _DECLARED, "proofrun-suite/3": _THIRD}
ENGINE_OF_BUILT_IN = {
    ("procurement", "1"): _PROCUREMENT,
    ("support", "1"): _DECLARED,
    ("support", "2"): _THIRD,
    ("coding", "1"): _DECLARED,
    ("coding", "2"): _THIRD,
    **{(f"agentdojo/{name}", "1.2.2"): _DOJO for name in ("banking", "slack", "travel", "workspace")},
}


def resolve_suite(ref: SuiteRef, meter: Meter = UNLIMITED) -> Suite:
    """The suite that `ref` selects. The caller must still compare the two refs."""
    if ref.data is None:
        return built_in_suite(ref.name, ref.version, ref.attack, None if ref.pairs is None else frozenset(ref.pairs))
    if not str(ref.data.get("format")).startswith("proofrun-suite/"):
        raise MalformedError("plan.suite.data: format: this is not a suite")
    engine = choose_format(ref.data, ENGINE_OF_FORMAT, "plan.suite.data")
    suite: Suite = import_module(f"{__name__}.{engine.module}").from_embedded(ref.data, meter)
    return suite


def built_in_suite(name: str, version: str, attack: str | None = None, pairs: frozenset[str] | None = None) -> Suite:
    engine = ENGINE_OF_BUILT_IN.get((name, version))
    if engine is None or (engine.attacks and attack not in engine.attacks):
        label = f"{name} v{version}" + (f" (attack {attack})" if attack else "")
        raise UnsupportedError(f"this release does not know the suite {shorten(label, 120)}; {UPGRADE}")
    choices = (attack, pairs) if engine.attacks else ()
    suite: Suite = import_module(f"{__name__}.{engine.module}").built_in(name, version, *choices)
    return suite


def is_fixed_by_name(ref: SuiteRef) -> bool:
    """Whether the name alone says what the exam was: the submitter chose no data, no subset and no weaker attack."""
    engine = ENGINE_OF_BUILT_IN.get((ref.name, ref.version))
    return engine is not None and ref.is_whole_built_in and ref.attack in (None, *engine.attacks[:1])


def needs_extra(ref: SuiteRef) -> bool:
    return ref.data is None and ENGINE_OF_BUILT_IN.get((ref.name, ref.version)) is _DOJO
