"""Checkable prompt-injection results for AI agents."""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.3.0"


def left_behind(module: str) -> Any:
    """A `__getattr__` for a module from which released names have moved."""

    def find(name: str) -> Any:
        if name.startswith("_"):  # Importing from any module asks it for __path__.
            raise AttributeError(name)
        return import_module("proofrun.moved").find(module, name)

    return find


class _MovedModules:
    """Python asks this last, so only an import that would otherwise fail loads `moved`."""

    def find_spec(self, name: str, *_: Any) -> Any:
        return import_module("proofrun.moved").spec_for(name) if name.startswith(("proofrun.", "proofrun_")) else None


sys.meta_path.append(_MovedModules())
