"""Keeps what a release offered importable under its released name. moved.toml says where each thing is now."""

from collections.abc import Callable
from functools import cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import tomli

from proofrun import left_behind


@cache
def _homes() -> dict[str, dict[str, str]]:
    return tomli.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def find(module: str, name: str) -> Any:
    """A name with no row of its own is in the module that "*" names."""
    homes = _homes().get(module, {})
    if (home := homes.get(name, homes.get("*"))) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return resolve_name(home if ":" in home else f"{home}:{name}")


def spec_for(module: str) -> ModuleSpec | None:
    return ModuleSpec(module, _Loader(), is_package=True) if module in _homes() else None


class _Loader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = left_behind(module.__name__)


def moved(**homes: str) -> Callable[[str], Any]:
    """A module's `__getattr__`. Each home is `module`, or `module:name` for something that was also renamed."""

    def find_named(name: str) -> Any:
        if name not in homes:
            raise AttributeError(name)
        return resolve_name(homes[name] if ":" in homes[name] else f"{homes[name]}:{name}")

    return find_named
